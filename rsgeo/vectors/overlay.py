"""Labelled geometries laid over a map's pixels."""

import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize
from rasterio.windows import Window

from rsgeo.core.legend import NO_CLASS


class Overlay:
    """Geometries in (column, row) coordinates, each with a label that is zero or more: by default its row.

    A polygon covers the pixels whose centres it holds. One smaller than a pixel takes the pixel it is in.
    """

    def __init__(self, geometries: np.ndarray, labels: np.ndarray | None = None) -> None:
        labels = np.arange(len(geometries)) if labels is None else labels
        tiny = (shapely.get_dimensions(geometries) == 2) & (shapely.area(geometries) < 1)
        geometries = geometries.copy()
        geometries[tiny] = shapely.point_on_surface(geometries[tiny])
        order = np.argsort(labels, kind="stable")
        self._geometries, self._labels = geometries[order], labels[order]
        self._tree = shapely.STRtree(self._geometries)

    def burn(self, window: Window, *, lowest: bool = False) -> np.ndarray:
        """The highest (or lowest) label on each pixel, or NO_CLASS."""
        left, top, width, height = window.flatten()
        burnt = np.full((height, width), NO_CLASS, np.int32)
        bounds = left - 1, top - 1, left + width + 1, top + height + 1
        near = np.sort(self._tree.query(shapely.box(*bounds)))[:: -1 if lowest else 1]
        pairs = zip(shapely.clip_by_rect(self._geometries[near], *bounds), self._labels[near], strict=True)
        if visible := [(shape, int(label)) for shape, label in pairs if not shape.is_empty]:
            rasterize(visible, out=burnt, transform=Affine.translation(left, top))
        return burnt

    def covers(self, window: Window) -> np.ndarray:
        """Whether each pixel has a label."""
        return self.burn(window) != NO_CLASS

    def touches(self, points: np.ndarray) -> np.ndarray:
        """Whether each (column, row) lies in or on a geometry, give or take a reprojection's rounding."""
        touching = self._tree.query(shapely.points(points), "dwithin", 1e-3)[0]
        return np.isin(np.arange(len(points)), touching)

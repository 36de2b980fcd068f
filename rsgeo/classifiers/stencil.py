"""Polygons whose classes are painted over those of the pixels."""

import geopandas as gpd
import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize
from rasterio.windows import Window

from rsgeo.classifiers.units import Painted
from rsgeo.core.grid import Grid, thinned_shape
from rsgeo.vectors import in_pixels


class Stencil:
    """`shapes` are in a site's pixels, and have probabilities [N, K]. The later lies on top."""

    def __init__(self, shapes: np.ndarray, odds: np.ndarray) -> None:
        self._tree, self._odds = shapely.STRtree(shapes), odds

    def over(self, part: Painted, step: int) -> Painted:
        rows = near(self._tree, part.window)
        if len(rows):
            burnt, odds = burn(self._tree.geometries[rows], part.window, step), self._odds[rows]
            inside = burnt >= 0
            which = burnt[inside]
            part.classes[inside], part.confidence[inside] = odds.argmax(1)[which], odds.max(1)[which]
            if part.probabilities is not None:
                part.probabilities[:, inside] = np.rint(100 * odds).astype(np.uint8)[which].T
        return part


def near(tree: shapely.STRtree, window: Window) -> np.ndarray:
    """The shapes that reach into a window, in their order."""
    (top, bottom), (left, right) = window.toranges()
    return np.sort(
        tree.query(shapely.box(left + 1e-6, top + 1e-6, right - 1e-6, bottom - 1e-6), "intersects")
    )


def burn(shapes: np.ndarray, window: Window, step: int = 1) -> np.ndarray:
    """The number of the last shape on every `step`-th pixel of a window, or -1."""
    shift = Affine.translation(window.col_off + (1 - step) / 2, window.row_off + (1 - step) / 2)
    numbered, size = zip(shapes, range(len(shapes)), strict=True), thinned_shape(window, step)
    return rasterize(numbered, size, -1, transform=shift @ Affine.scale(step), dtype="int32")


def on_grid(geometries: gpd.GeoSeries, grid: Grid) -> np.ndarray:
    """The geometries in pixels, cut at the grid's edge."""
    shapes, frame = in_pixels(geometries, grid), shapely.box(0, 0, grid.width, grid.height)
    crossing = ~shapely.covers(frame, shapes)
    cut = shapely.intersection(shapes[crossing], frame)
    # Where a polygon only touches the edge, or also does, the line that is left marks nothing.
    areal = shapely.get_dimensions(shapes[crossing]) == 2
    cut[areal] = shapely.buffer(cut[areal], 0)
    shapes[crossing] = np.where(shapely.is_empty(cut), None, cut)
    return shapes

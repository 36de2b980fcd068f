"""SAM on a scene: encodes squares of it, and traces masks as polygons in the scene's pixels."""

from dataclasses import dataclass
from typing import Any

import cv2
import geopandas as gpd
import numpy as np
import shapely
from rasterio.windows import Window

from rsgeo.core.grid import Grid
from rsgeo.core.windows import fill_gaps
from rsgeo.encoders import FeatureCache
from rsgeo.encoders.readout import Features
from rsgeo.encoders.sam import MASK_STEP, TOKEN, Masks, Sam
from rsgeo.scene import Scene

TOLERANCE = 0.15
"""How far an outline may stray from its mask, in the mask's pixels."""
LEAST_HOLE = 0.05
"""A hole under this share of an outline is a chimney or a shadow, and is filled."""


@dataclass(frozen=True, eq=False)
class EncodedSquare:
    """A square window of a scene that SAM has seen, `zoom` times enlarged."""

    sam: Sam
    window: Window
    zoom: float
    features: Features
    valid: np.ndarray  # at the masks' resolution

    @property
    def corner(self) -> np.ndarray:
        return np.array([self.window.col_off, self.window.row_off])

    def masks(self, points: np.ndarray, kinds: np.ndarray, reach: int | None = None) -> Masks:
        """As `Sam.decode`, for points in the scene's pixels. No mask covers nodata."""
        reach = reach or len(self.valid) * MASK_STEP // TOKEN
        masks = self.sam.decode(self.features, (points - self.corner) * self.zoom, kinds, reach)
        side = masks.logits.shape[-1]
        for logits, (x, y) in zip(masks.logits, masks.corners // MASK_STEP, strict=True):
            np.copyto(logits, -np.abs(logits), where=~self.valid[y : y + side, x : x + side])
        return masks

    def trace(self, logits: np.ndarray, corner: np.ndarray) -> np.ndarray:
        """The separate polygons of one mask, which starts at `corner` of the enlarged picture."""
        import contourpy

        pixels = np.arange(-1, len(logits) + 1) + 0.5
        closed = np.pad(logits, 1, mode="edge")
        closed[[0, -1]], closed[:, [0, -1]] = -np.abs(closed[[0, -1]]), -np.abs(closed[:, [0, -1]])
        contours = contourpy.contour_generator(pixels, pixels, closed, fill_type="OuterOffset")
        parts = []
        for vertices, starts in zip(*contours.filled(0, np.inf), strict=True):
            placed = self.corner + (corner + MASK_STEP * vertices) / self.zoom
            shell, *holes = map(shapely.Polygon, np.split(placed, starts[1:-1]))
            kept = [hole.exterior for hole in holes if hole.area > LEAST_HOLE * shell.area]
            parts.append(shapely.Polygon(shell.exterior, kept))
        simple = shapely.simplify(parts, TOLERANCE * MASK_STEP / self.zoom)
        return shapely.get_parts(shapely.make_valid(simple, method="structure", keep_collapsed=False))


@dataclass(frozen=True, eq=False)
class Segmenter:
    scene: Scene
    sam: Sam
    cache: FeatureCache

    def encode(self, window: Window, side: int) -> EncodedSquare:
        """Show SAM a square window as a picture of `side` pixels, unless the cache has its features."""
        block = self.scene.read(window, max(1, int(window.width) // side))

        def encode() -> Features:
            rgb = fill_gaps(block.rgb, block.valid) if block.valid.any() else block.rgb
            how = cv2.INTER_CUBIC if side > len(rgb) else cv2.INTER_AREA
            return self.sam.encode(cv2.resize(rgb, (side, side), interpolation=how))

        features = self.cache.fetch((self.sam.key, str(side), block.rgb, block.valid), encode)
        shape = (side // MASK_STEP,) * 2
        valid = cv2.resize(block.valid.astype(np.float32), shape, interpolation=cv2.INTER_AREA) >= 0.5
        return EncodedSquare(self.sam, window, side / window.width, features, valid)


def on_ground(shapes: Any, grid: Grid) -> gpd.GeoSeries:
    """Shapes in a grid's pixels, in its CRS."""
    return gpd.GeoSeries(shapes, crs=grid.crs).affine_transform(grid.transform.to_shapely())

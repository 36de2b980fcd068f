"""A raster's pixel grid and its size on the ground."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyproj
from affine import Affine
from numpy.typing import ArrayLike
from rasterio.crs import CRS
from rasterio.windows import Window

# Where GIS programs draw a picture that has no georeferencing: x is the column, and y is minus the row.
PICTURE = Affine(1, 0, 0, 0, -1, 0)


@dataclass(frozen=True)
class Grid:
    """Where each pixel lies. `crs` is None for an image that does not say."""

    crs: CRS | None
    transform: Affine
    width: int
    height: int

    @classmethod
    def around(cls, crs: CRS | None, bounds: Sequence[float], sides: tuple[float, float]) -> Grid:
        """The north-up grid from the top left of `bounds`, with pixels of these sides in x and y."""
        left, bottom, right, top = bounds
        width, height = max(round((right - left) / sides[0]), 1), max(round((top - bottom) / sides[1]), 1)
        return cls(crs, Affine(sides[0], 0, left, 0, -sides[1], top), width, height)

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def window(self) -> Window:
        """The window of every pixel."""
        return Window(0, 0, self.width, self.height)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """Left, bottom, right and top around the grid, however it is turned."""
        xs, ys = np.transpose([self.transform @ (x, y) for x in (0, self.width) for y in (0, self.height)])
        return xs.min(), ys.min(), xs.max(), ys.max()

    @cached_property
    def resolution(self) -> float | None:
        """Side in metres of a square as large as the central pixel, or None without a CRS."""
        area = self.pixel_area(self.height // 2, self.width // 2)
        return float(np.sqrt(area)) if np.isfinite(area) else None

    @property
    def is_picture(self) -> bool:
        """Whether the image has no georeferencing at all."""
        return self.crs is None and self.transform == PICTURE

    def windows(self, size: int) -> list[Window]:
        """Squares that cover every pixel once, row by row, cut short at the far edges."""
        return [
            Window(col, row, min(size, self.width - col), min(size, self.height - row))
            for row in range(0, self.height, size)
            for col in range(0, self.width, size)
        ]

    def crop(self, window: Window) -> Grid:
        transform = self.transform @ Affine.translation(window.col_off, window.row_off)
        return replace(self, transform=transform, width=int(window.width), height=int(window.height))

    def xy(self, rows: ArrayLike, cols: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Map coordinates of pixel centres."""
        centres = np.asarray(cols) + 0.5, np.asarray(rows) + 0.5
        return self.transform @ centres  # type: ignore[return-value]  # Affine takes arrays too

    def pixel_area(self, rows: ArrayLike, cols: ArrayLike) -> np.ndarray:
        """Square metres on the ellipsoid covered by the given pixels; NaN where that is unknown."""
        rows, cols = np.broadcast_arrays(np.asarray(rows, float), np.asarray(cols, float))
        crs = pyproj.CRS.from_user_input(self.crs) if self.crs else None
        if crs is None or crs.geodetic_crs is None:
            return np.full(rows.shape, np.nan)
        to_degrees = pyproj.Transformer.from_crs(crs, crs.geodetic_crs, always_xy=True).transform
        geod = crs.get_geod() or pyproj.Geod(ellps="WGS84")
        centre = to_degrees(*self.xy(rows, cols))
        east_bearing, _, east = geod.inv(*centre, *to_degrees(*self.xy(rows, cols + 0.5)))
        south_bearing, _, south = geod.inv(*centre, *to_degrees(*self.xy(rows + 0.5, cols)))
        return np.abs(4 * east * south * np.sin(np.radians(east_bearing - south_bearing)))


def thinned_shape(window: Window, step: int) -> tuple[int, int]:
    """Rows and columns left when every `step`-th pixel of a window is taken."""
    return -(-int(window.height) // step), -(-int(window.width) // step)


def overlap(window: Window, area: Window, step: int = 1) -> tuple[Window, tuple[slice, slice]] | None:
    """The part of `window` in `area`, counted from the area's corner, and its place in the window's array.

    With a `step`, both refer to every `step`-th pixel of `window`. None if no such pixel is in the area.
    """
    ranges, places = [], []
    for (start, stop), (low, high) in zip(window.toranges(), area.toranges(), strict=True):
        start, stop, low, high = int(start), int(stop), int(low), int(high)
        skipped = max(-((start - low) // step), 0)
        pixels = range(start + skipped * step, min(stop, high), step)
        if not pixels:
            return None
        ranges.append((pixels.start - low, pixels.stop - low))
        places.append(slice(skipped, skipped + len(pixels)))
    (top, bottom), (left, right) = ranges
    return Window(left, top, right - left, bottom - top), (places[0], places[1])

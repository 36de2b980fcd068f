"""The map of what is on a screen: at once as an estimate if need be, and then piece by piece in full."""

import math
from collections.abc import Sequence

import numpy as np
from rasterio.warp import transform_bounds
from rasterio.windows import Window

from rsgeo.core.grid import Grid
from rsgeo.core.windows import coarsened, moved
from rsgeo.mapper import Mapper

EXACT_PIXELS, OVERVIEW_PIXELS = 2_000_000, 1_000_000
"""A window larger than the first is thinned to at most the second."""
PIECE_SIDE = 1024


class ProgressiveView:
    """The `view` of a window. Where that is an estimate, each `refine` replaces one of its `pieces`."""

    def __init__(self, mapper: Mapper, window: Window) -> None:
        self.mapper, self.window, self.done = mapper, window, 0
        pixels = window.width * window.height
        self.step = 1 if pixels <= EXACT_PIXELS else math.ceil(math.sqrt(pixels / OVERVIEW_PIXELS))
        self.view = mapper.predict(window, self.step)
        side = math.ceil(PIECE_SIDE / self.step) * self.step
        pieces = (
            mapper.grid.crop(window).windows(side)
            if self.step > 1 and mapper.classifier().units.estimates
            else []
        )
        centre = (window.width - side) / 2, (window.height - side) / 2
        self.pieces = sorted(pieces, key=lambda piece: math.dist((piece.col_off, piece.row_off), centre))

    def refine(self) -> None:
        """Put the real map in the next piece. They go from the centre outwards, and stop after the last."""
        for piece in self.pieces[self.done : self.done + 1]:
            real = self.mapper.predict(moved(piece, self.window.row_off, self.window.col_off))
            place = coarsened(piece, self.step).toslices()
            self.view.classes[place] = real.classes[:: self.step, :: self.step]
            self.view.confidence[place] = real.confidence[:: self.step, :: self.step]
            self.done += 1


def window_over(grid: Grid, bounds: Sequence[float], crs: str | None = None) -> Window | None:
    """The pixels of a grid that cover a rectangle, or None if it misses them all."""
    left, bottom, right, top = transform_bounds(crs, grid.crs, *bounds) if crs and grid.crs else bounds
    xs, ys = np.array([left, right, right, left]), np.array([top, top, bottom, bottom])
    corners = ~grid.transform @ (xs, ys)  # type: ignore[operator]  # Affine takes arrays too
    first = np.floor(np.min(corners, axis=1)).clip(0, (grid.width, grid.height))
    last = np.ceil(np.max(corners, axis=1)).clip(0, (grid.width, grid.height))
    return Window(*map(int, first), *map(int, last - first)) if (last > first).all() else None

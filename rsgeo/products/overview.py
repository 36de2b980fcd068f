"""A raster small enough to show, gathered from blocks as they pass."""

import base64
import io
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from rsgeo.core.grid import Grid
from rsgeo.core.legend import Legend

LONGEST_SIDE = 1600
NOTHING = np.array([238, 238, 238], np.uint8)
"""The colour of places without data."""


class Overview:
    """Every n-th pixel of a grid. `blank` is the value, and gives the type, of a pixel without data."""

    def __init__(self, grid: Grid, blank: ArrayLike) -> None:
        self.grid, self._blank = grid, np.asarray(blank)
        self.step = math.ceil(max(grid.shape) / LONGEST_SIDE)
        shape = [math.ceil(size / self.step) for size in grid.shape]
        self.unflipped = np.full((*shape, *self._blank.shape), self._blank)

    def add(self, block: np.ndarray, top: int, left: int = 0, valid: np.ndarray | None = None) -> None:
        taken = tuple(slice(-start % self.step, None, self.step) for start in (top, left))
        kept = block[taken]
        row, col = math.ceil(top / self.step), math.ceil(left / self.step)
        place = self.unflipped[row : row + kept.shape[0], col : col + kept.shape[1]]
        place[:] = kept
        if valid is not None:
            place[~valid[taken]] = self._blank

    @property
    def pixels(self) -> np.ndarray:
        return upright(self.unflipped, self.grid)

    @property
    def aspect(self) -> float:
        """Width over height on the ground."""
        grid, t = self.grid, self.grid.transform
        squeeze = 1.0
        if grid.crs and grid.crs.is_geographic:
            squeeze = abs(math.cos(math.radians(float(grid.xy(grid.height // 2, grid.width // 2)[1]))))
        return grid.width * math.hypot(t.a * squeeze, t.d) / (grid.height * math.hypot(t.b * squeeze, t.e))


def upright(pixels: np.ndarray, grid: Grid) -> np.ndarray:
    """Pixels of the grid, flipped if it is stored south up."""
    return pixels[::-1] if grid.crs and grid.transform.determinant > 0 else pixels


def paint(codes: np.ndarray, legend: Legend) -> np.ndarray:
    """The RGB picture of an array of codes."""
    palette = np.tile(NOTHING, (max(c.code for c in legend) + 2, 1))
    palette[[c.code for c in legend]] = [c.colour for c in legend]
    return palette.take(codes, axis=0, mode="clip")


def data_url(pixels: np.ndarray, kind: str, **options: Any) -> str:
    """A picture as the address of an HTML image."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"

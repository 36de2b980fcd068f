"""The pixels of a stack that show the ground: without its collar, its clouds and what is masked."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from rasterio.windows import Window

from rsgeo.core.grid import Grid, thinned_shape
from rsgeo.core.windows import coarsened
from rsgeo.scene.collar import Collar
from rsgeo.scene.resampling import Warp
from rsgeo.scene.stack import Stack
from rsgeo.scene.zeros import Zeros

TILE = 256

Reading = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Stored values [B,H,W], where each is present [B,H,W], and which pixels are valid [H,W]."""


class Cover(Protocol):
    def covers(self, window: Window, step: int = 1) -> np.ndarray:
        """Which of every `step`-th pixel of a window are hidden."""


@dataclass(frozen=True)
class Ground:
    stack: Stack
    collars: tuple[Collar, ...]
    masks: tuple[Cover, ...]
    clouds: tuple[Cover, ...]
    zeros: Zeros | None = None
    empty_tiles: np.ndarray | None = None  # true for the squares of `TILE` pixels known to hold nothing

    @property
    def grid(self) -> Grid:
        return self.stack.grid

    def read(self, window: Window, step: int = 1) -> Reading | None:
        """Every `step`-th pixel of a window inside the grid, or None if none is valid."""
        if self.is_empty(window):
            return None
        values, present = self.stack.read(window, step)
        if self.zeros and not values.all():
            present &= ~self.zeros.missing(values)
        valid = self.stack.covered(present)
        for collar in self.collars:
            valid &= ~collar.covers(window, values, step)
        for cover in self.masks + self.clouds:
            if valid.any():
                valid &= ~cover.covers(window, step)
        return (values, present, valid) if valid.any() else None

    def is_empty(self, window: Window) -> bool:
        """Whether the window is known to hold no valid pixel, without decoding any."""
        if self.empty_tiles is not None and self.empty_tiles[coarsened(window, TILE).toslices()].all():
            return True
        black = any(one.fill == 0 and one.spans(window) for one in self.collars)
        unwritten = (self.stack.fills_are_gaps or black) and self.stack.is_unwritten(window)
        return unwritten or not self.stack.reaches(window)


@dataclass(frozen=True)
class WarpedGround:
    """The ground on another grid. Only valid pixels are blended, so clouds and gaps do not bleed."""

    ground: Ground
    warp: Warp
    grid: Grid  # the warp's target, but for any shift

    @property
    def stack(self) -> Stack:
        return self.ground.stack

    def read(self, window: Window, step: int = 1) -> Reading | None:
        values = self.warp.blended(self._with_nan, len(self.stack.channels), window, step)
        present = ~np.isnan(values)
        valid = present.any(axis=0)
        return (values, present, valid) if valid.any() else None

    def _with_nan(self, window: Window, step: int) -> np.ndarray:
        if not (reading := self.ground.read(window, step)):
            return np.full((len(self.stack.channels), *thinned_shape(window, step)), np.nan, np.float32)
        values, present, valid = reading
        return np.where(present & valid, values, np.float32(np.nan))

    def is_empty(self, window: Window) -> bool:
        area = self.warp.reach(window)
        return area is None or self.ground.is_empty(area)

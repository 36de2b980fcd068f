"""A scene, read window by window."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from affine import Affine
from rasterio.windows import Window

from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid, overlap, thinned_shape
from rsgeo.scene.delivery import Part
from rsgeo.scene.ground import Ground, WarpedGround
from rsgeo.scene.radiometry import Radiometry, Stretch
from rsgeo.scene.resampling import Warp
from rsgeo.scene.stack import Stack


@dataclass(frozen=True)
class Block:
    """The pixels of a window. `bands` and `rgb` are 0 wherever `valid` is false."""

    bands: np.ndarray  # float32 [B,H,W]: about 0 to 1 but not clipped, or an embedding's standardised values
    rgb: np.ndarray  # uint8 [H,W,3]
    valid: np.ndarray  # bool [H,W]


@dataclass(frozen=True, eq=False, repr=False)
class Scene:
    """One image to map. Made by `open_scenes`; picklable, and safe to read from several threads."""

    name: str
    source: str  # for messages
    locations: tuple[str, ...]  # absolute paths, or URLs without credentials, that open it again
    folder: Path | None
    files: tuple[Path, ...]
    sensor: tuple  # equal for scenes whose bands measure the same things in the same unit
    date: datetime.date | None
    parts: tuple[Part, ...]
    cloud_share: float  # of the scene's pixels, left out by a quality band
    _ground: Ground | WarpedGround
    _radiometry: Radiometry
    stacked: bool = False  # one of several dates that were stored as the bands of one raster
    _arranged: tuple[list[int], Stack] | None = None  # the ground's bands in another order, and their stack

    def __repr__(self) -> str:
        return f"Scene({self.source!r})"

    @property
    def grid(self) -> Grid:
        return self._ground.grid

    @property
    def _stack(self) -> Stack:
        return self._arranged[1] if self._arranged else self._ground.stack

    @property
    def kind(self) -> str:
        """Either "reflectance" or "embedding"."""
        return self._ground.stack.kind

    @property
    def guessed(self) -> bool:
        """Whether the file leaves open which bands are red, green and blue."""
        return self._ground.stack.guessed

    @property
    def layout(self) -> dict[str, Any]:
        """What the `bands` measure, the names they are `stored` under, those `shown`, and the `sensor`."""
        stack = self._stack
        bands = [(one.raster.header.bands[one.index], one.index) for one in stack.channels]
        stored = [band.name or f"{band.interpretation} {index + 1}" for band, index in bands]
        return {"bands": self.band_names, "stored": stored, "shown": stack.rgb, "sensor": stack.sensor}

    @property
    def band_names(self) -> tuple[str, ...]:
        return tuple(band.name for band in self._stack.bands)

    @property
    def settings(self) -> dict[str, Any]:
        """The bands shown as red, green and blue, and the stored values that become 0 and 255."""
        stack, radiometry = self._stack, self._radiometry
        shown = radiometry.stored(radiometry.stretch.shown.T, list(stack.rgb)).T
        return {"rgb": list(stack.rgb_numbers), "stretch": shown.tolist()}

    @property
    def stretch(self) -> dict[str, Any]:
        """The `unit`, each band's `low` and `high` in it, and the range `shown` of red, green and blue."""
        return self._radiometry.stretch.to_dict()

    def stretched(self, stretch: Mapping[str, Any]) -> Scene:
        """This scene read with the `stretch` of another that has the same bands.

        A stretch in another unit says nothing about this scene's values, so the scene then keeps its own.
        """
        try:
            other = Stretch.from_dict(stretch)
        except KeyError, TypeError, ValueError:
            other = None
        if other is None or not other.fits(len(self.band_names)):
            raise InputError(f"The stretch is not one for the {len(self.band_names)} bands of {self.source}.")
        if other.unit != self._radiometry.stretch.unit:
            return self
        return replace(self, _radiometry=self._radiometry.restretched(other))

    def arranged(self, order: Sequence[int], shown: Sequence[int] | None = None) -> Scene:
        """With its bands in another `order`, of which those at `shown` are red, green and blue."""
        stack, order = self._stack, list(order)
        own = tuple(order.index(band) for band in stack.rgb)
        rgb, channels = tuple(shown or own), tuple(stack.channels[band] for band in order)
        if (channels, rgb) == (stack.channels, stack.rgb):
            return self
        numbers = stack.rgb_numbers if rgb == own else tuple(channels[band].index + 1 for band in rgb)
        stack = replace(stack, channels=channels, rgb=rgb, rgb_numbers=numbers)
        radiometry = self._radiometry.arranged(order, None if rgb == own else list(rgb))
        order = [self._arranged[0][band] for band in order] if self._arranged else order
        return replace(self, _radiometry=radiometry, _arranged=(order, stack))

    def onto(self, grid: Grid, shift: tuple[float, float] = (0, 0)) -> Scene:
        """The same scene on another grid, bilinear or averaged, with its clouds, masks and stretch.

        Each pixel shows the ground that lies `shift` pixels to its right and below it.
        """
        if grid == self.grid and not any(shift):
            return self
        ground = self._ground.ground if isinstance(self._ground, WarpedGround) else self._ground
        part = Part(self.name, self.source, self.folder, self.locations, grid.window)
        shifted = replace(grid, transform=grid.transform @ Affine.translation(*shift))
        warped = WarpedGround(ground, Warp(ground.grid, shifted, self.source), grid)
        return replace(self, parts=(part,), _ground=warped)

    def is_empty(self, window: Window) -> bool:
        """True if the window is known to hold no valid pixel. Decodes nothing, so False promises nothing."""
        found = overlap(window, self.grid.window)
        return found is None or self._ground.is_empty(found[0])

    def windows(self, size: int) -> list[Window]:
        """Squares that cover every valid pixel once, cut off at the far edges."""
        return [window for window in self.grid.windows(size) if not self.is_empty(window)]

    def read(self, window: Window, step: int = 1) -> Block:
        """Every `step`-th pixel of a window of `grid`. Any part that overhangs the grid is invalid.

        With a `step` above 1, the values come from the file's overviews if it has any.
        """
        shape = thinned_shape(window, step)
        block = Block(
            np.zeros((len(self.band_names), *shape), np.float32),
            np.zeros((*shape, 3), np.uint8),
            np.zeros(shape, bool),
        )
        found = overlap(window, self.grid.window, step)
        if found and (reading := self._ground.read(found[0], step)):
            at, (values, present, valid) = found[1], reading
            if self._arranged:
                values, present = values[self._arranged[0]], present[self._arranged[0]]
            self._scale(values, present, valid, out=block.bands[:, *at])
            self._paint(block.bands[:, *at], valid, out=block.rgb[at])
            block.valid[at] = valid
        return block

    def _scale(self, values: np.ndarray, present: np.ndarray, valid: np.ndarray, out: np.ndarray) -> None:
        radiometry = self._radiometry
        low, high = radiometry.stored(np.array([radiometry.stretch.low, radiometry.stretch.high]))
        with np.errstate(over="ignore", invalid="ignore"):  # in gaps, which are overwritten
            for band, scaled, start, gain in zip(values, out, low, 1 / (high - low), strict=True):
                np.subtract(band, np.float32(start), out=scaled, casting="unsafe")
                scaled *= np.float32(gain)
        if not present.all() and (partial := valid & ~present.all(axis=0)).any():
            out[:, partial] = radiometry.imputer.fill(out[:, partial], present[:, partial])
        if not valid.all():
            np.copyto(out, 0, where=~valid)

    def _paint(self, bands: np.ndarray, valid: np.ndarray, out: np.ndarray) -> None:
        stretch = self._radiometry.stretch
        for channel, i in enumerate(self._stack.rgb):
            black, white = stretch.shown[channel]
            if stretch.axes is None:
                band, low, high = bands[i], stretch.low[i], stretch.high[i]
            else:
                band, low, high = np.tensordot(stretch.axes[channel].astype(np.float32), bands, 1), 0, 1
            gain = 255 / (white - black)
            shown = band * np.float32((high - low) * gain)
            shown += np.float32((low - black) * gain + 0.5)
            out[..., channel] = shown.clip(0, 255, out=shown).astype(np.uint8) * valid

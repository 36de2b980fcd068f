"""The measurements of a scene on one grid, wherever they are stored and however gaps are marked."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
from rasterio.windows import Window

from rsgeo.core.grid import Grid
from rsgeo.scene.raster import Band, Raster, is_number


@dataclass(frozen=True)
class Channel:
    """Where a band is stored. `alpha` is the band of the same raster that hides pixels."""

    band: Band
    raster: Raster
    index: int
    alpha: int | None = None


@dataclass(frozen=True)
class Stack:
    """Bands in canonical order. `sensor` is the satellite whose numbering names them, if any."""

    grid: Grid
    channels: tuple[Channel, ...]
    rgb: tuple[int, ...] = (0, 0, 0)  # positions in `channels`
    rgb_numbers: tuple[int, ...] = ()  # the same bands as `rgb` would give them
    sensor: str | None = None
    photo: bool = False  # 8-bit colours, not the bands of a known satellite
    kind: str = "reflectance"
    guessed: bool = False  # the file does not say which bands are red, green and blue

    @property
    def bands(self) -> list[Band]:
        return [channel.band for channel in self.channels]

    @property
    def lossy(self) -> bool:
        return any(channel.raster.header.lossy for channel in self.channels)

    @property
    def fills_are_gaps(self) -> bool:
        """Whether what an empty part of the file reads as is nodata."""
        return self.channels[0].band.nodata is not None or self.channels[0].alpha is not None

    @property
    def tagged(self) -> bool:
        """Whether the file has its own way to mark gaps."""
        return self.fills_are_gaps or self.channels[0].raster.header.masked

    @property
    def calibration(self) -> np.ndarray:
        """The scale and the offset [2,B] of the stored values."""
        return np.array([(band.scale, band.offset) for band in self.bands], float).T

    def read(self, window: Window, step: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Stored values [B,H,W] of every `step`-th pixel inside the grid, and where each is present."""
        parts = []
        for raster, members in groupby(self.channels, key=lambda channel: channel.raster):
            channels = list(members)
            alpha = [] if channels[0].alpha is None else [channels[0].alpha]
            stored, inside = raster.read([channel.index for channel in channels] + alpha, window, step)
            values = stored[: len(channels)]
            present = np.ones(values.shape, bool)
            if any(channel.band.nodata is not None for channel in channels):
                gaps = np.array([c.band.is_nodata(layer) for c, layer in zip(channels, values, strict=True)])
                # In a photo one channel at 0 or 255 is just a strong colour.
                present &= ~(gaps.all(axis=0) if self.photo else gaps)
            for known in (is_number(values), inside, stored[-1] > 0 if alpha else None):
                if isinstance(known, np.ndarray):
                    present &= known
            parts.append((values, present))
        if len(parts) == 1:
            return parts[0]
        return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])

    def is_unwritten(self, window: Window) -> bool:
        return all(raster.is_unwritten(window) for raster in {channel.raster for channel in self.channels})

    def reaches(self, window: Window) -> bool:
        return self.channels[self.rgb[0]].raster.reaches(window)

    def covered(self, present: np.ndarray) -> np.ndarray:
        """Where there is enough to see: two of red, green and blue, or most of all bands."""
        red, green, blue = (present[i] for i in self.rgb)
        seen = (red & green) | (blue & (red | green))
        return seen if seen.all() else seen | (2 * present.sum(axis=0, dtype=np.uint16) > len(present))

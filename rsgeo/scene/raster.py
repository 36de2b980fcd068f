"""A raster as the rest of the package sees it, whether it is a file, an array or a mosaic."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from affine import Affine
from rasterio.windows import Window

from rsgeo.core.grid import Grid, thinned_shape
from rsgeo.core.redact import redact

# No image measures -9999 or 1e30, so such values are gaps whether or not a tag says so.
_LOWEST, _HIGHEST = -9999, 1e30

Pixels = tuple[np.ndarray, np.ndarray | None]
"""Stored values [B,H,W], and where the raster has any [H,W], or None if it has them everywhere."""


@dataclass(frozen=True)
class Band:
    """All that a raster says about one of its bands."""

    name: str
    dtype: str
    nodata: float | None = None
    scale: float = 1.0
    offset: float = 0.0
    interpretation: str = "undefined"
    nanometres: float | None = None
    bad: bool = False  # on the product's list of unusable bands

    def is_nodata(self, values: np.ndarray) -> np.ndarray:
        if self.nodata is None:
            return np.zeros(values.shape, bool)
        # Compared with a float, whole numbers would first be converted.
        with np.errstate(over="ignore"):
            return values == (int(self.nodata) if float(self.nodata).is_integer() else self.nodata)


def is_number(values: np.ndarray) -> np.ndarray | bool:
    """Where values could be measurements, unlike NaN and the usual untagged fills."""
    return values.dtype.kind == "u" or values.itemsize == 1 or (values > _LOWEST) & (values < _HIGHEST)


def thinned_grid(grid: Grid, window: Window, step: int) -> Grid:
    """The grid whose pixels are centred on every `step`-th pixel of a window."""
    height, width = thinned_shape(window, step)
    shift = Affine.translation((1 - step) / 2, (1 - step) / 2) @ Affine.scale(step)
    return Grid(grid.crs, grid.crop(window).transform @ shift, width, height)


@dataclass(frozen=True)
class Header:
    """What is known of a raster without reading its pixels. The keys of `tags` are in lower case."""

    grid: Grid
    bands: tuple[Band, ...]
    tags: dict[str, str] = field(default_factory=dict)
    lossy: bool = False
    masked: bool = False  # it comes with a mask of its gaps
    palette: tuple[tuple[int, ...], ...] = ()  # red, green, blue and alpha for each value


class Raster(ABC):
    """Picklable, and safe to read from several threads."""

    location: str  # may hold credentials, so messages show `str(raster)`
    header: Header
    files: tuple[Path, ...] = ()

    def __repr__(self) -> str:
        return redact(self.location)

    @abstractmethod
    def read(self, indexes: Sequence[int], window: Window, step: int = 1) -> Pixels:
        """Every `step`-th pixel of a window inside the grid. Bands count from 0."""

    def is_unwritten(self, window: Window) -> bool:
        """Whether an index shows that nothing is stored in the window."""
        return False

    def reaches(self, window: Window) -> bool:
        """False if the window lies between the tiles of a mosaic."""
        return True


def finest(rasters: Iterable[Raster]) -> Grid:
    """The grid with the smallest pixels."""
    return min((one.header.grid for one in rasters), key=lambda grid: abs(grid.transform.determinant))


class View(Raster):
    """Another raster under a changed header."""

    def __init__(self, raster: Raster, header: Header) -> None:
        self.raster, self.header, self.location, self.files = raster, header, raster.location, raster.files

    def read(self, indexes: Sequence[int], window: Window, step: int = 1) -> Pixels:
        return self.raster.read(indexes, window, step)

    def is_unwritten(self, window: Window) -> bool:
        return self.raster.is_unwritten(window)

    def reaches(self, window: Window) -> bool:
        return self.raster.reaches(window)


class Subset(View):
    """Some bands of a raster, such as those of one date. `names` gives the index and new name of each."""

    def __init__(self, raster: Raster, names: Mapping[int, str]) -> None:
        bands = tuple(replace(raster.header.bands[i], name=name) for i, name in names.items())
        super().__init__(raster, replace(raster.header, bands=bands))
        self.indexes = list(names)

    def read(self, indexes: Sequence[int], window: Window, step: int = 1) -> Pixels:
        return self.raster.read([self.indexes[i] for i in indexes], window, step)


class Coloured(View):
    """The red, green and blue of a raster with a palette."""

    def __init__(self, raster: Raster) -> None:
        bands = tuple(Band(colour, "uint8") for colour in ("red", "green", "blue"))
        masked = raster.header.masked or raster.header.bands[0].nodata is not None
        super().__init__(raster, replace(raster.header, bands=bands, palette=(), masked=masked))
        self.table = np.array(raster.header.palette, np.uint8).T

    def read(self, indexes: Sequence[int], window: Window, step: int = 1) -> Pixels:
        bands = self.raster.header.bands
        (codes, *alpha), inside = self.raster.read(range(len(bands)), window, step)
        colours = self.table.take(codes, axis=1, mode="clip")
        shown = np.all([colours[3], *alpha], axis=0) & ~bands[0].is_nodata(codes)
        return colours[list(indexes)], shown if inside is None else shown & inside

"""Reads a class map: one of ours, or any raster of class numbers."""

import colorsys
import json
import logging
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.windows import Window

from rsgeo.core.errors import InputError, hiding_credentials
from rsgeo.core.grid import Grid
from rsgeo.core.legend import NO_CLASS, LandClass, Legend
from rsgeo.core.palettes import Swatch, read_palette
from rsgeo.core.plane import GDAL_CACHE_BYTES, STRIP_PIXELS
from rsgeo.core.tags import FORMAT, tagged_legend
from rsgeo.core.textfile import check_name

if TYPE_CHECKING:
    import geopandas as gpd

log = logging.getLogger(__name__)

ENDINGS = {
    "confidence": ".confidence.tif",
    "probabilities": ".probabilities.tif",
    "geopackage": ".gpkg",
    "picture": ".png",
    "classifier": ".rsgeo",
}
"""How the names end of the files that are written beside a map's GeoTIFF."""
CONFIDENCE_BAND = "confidence"
MOST_CLASSES = 2000
MARGIN_SHARE = 0.99
"""Zeros are a margin if so many of them lie at the ends of their rows."""
GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class MapFile:
    """Pixels whose value is not a code in `legend` are unclassified.

    `version` is that of the rsgeo that made the map, and None for another program's. `versions` adds its
    libraries. `zeros` is the share of pixels in a class 0 that has no name, and so may be unlabelled ground.
    `has_gaps` says that the raster marks such ground in another way.
    """

    path: Path
    grid: Grid
    legend: Legend
    settings: dict[str, Any] = field(default_factory=dict)
    version: str | None = None
    versions: dict[str, str] = field(default_factory=dict)
    zeros: float = 0
    has_gaps: bool = False

    @property
    def files(self) -> tuple[Path, ...]:
        """The map and the files that were written with it."""
        return (self.path, *map(self.path.with_suffix, ENDINGS.values() if self.version else ()))

    @cached_property
    def confidence(self) -> Path | None:
        """The confidence raster beside the map, unless it is missing or belongs to another map."""
        path = self.path.with_suffix(ENDINGS["confidence"])
        if not (self.version and path.is_file()):
            return None
        with open_raster(path) as percent, open_raster(self.path) as classes:
            return path if (percent.shape, percent.tags()) == (classes.shape, classes.tags()) else None

    def check_placeable(self, table: gpd.GeoDataFrame | gpd.GeoSeries, name: object) -> None:
        if table.crs and not self.grid.crs:
            raise InputError(
                f"{self.path} has no coordinate system, so {name} cannot be placed on it. Georeference the "
                "image, or give the features in the map's own coordinates, without a CRS."
            )


@hiding_credentials
def read_map(path: str | Path, *, codes: Collection[int] = ()) -> MapFile:
    """The grid, legend and settings of a map's GeoTIFF, or of another program's raster of class numbers.

    In such a raster, `codes` are classes even if they look like fill values, as 0 and 255 do.
    """
    if not isinstance(path, str | Path):
        raise InputError(f"The map is a {type(path).__name__}. Give the path of its GeoTIFF.")
    if not (file := Path(path).expanduser()).exists():
        raise InputError(f"{path} does not exist. Give the path of a file on this computer.")
    with open_raster(file) as source:
        if source.count != 1:
            raise InputError(
                f"{path} has {source.count} bands, so it is not a class map. Pass the .tif that "
                "`rsgeo map` wrote, or another raster with one band of class numbers."
            )
        grid = Grid(source.crs or None, source.transform, source.width, source.height)
        ours = "RSGEO_FORMAT" in source.tags()
        return _our_map(file, grid, source) if ours else _other_map(file, grid, source, codes)


def maps_in(folder: Path) -> list[Path]:
    """The maps that a batch wrote into a folder or, if it has none, its other GeoTIFFs of one band."""
    rasters = sorted(
        p for p in folder.iterdir() if p.suffix.lower() in (".tif", ".tiff") and p.name[0] != "."
    )
    if batch := [path for path in rasters if path.name.endswith(".classes.tif")]:
        return batch
    maps = []
    for path in (path for path in rasters if not path.name.endswith(tuple(ENDINGS.values()))):
        with open_raster(path) as source:
            maps += [path] * (source.count == 1)
    if not maps:
        raise InputError(f"{folder} holds no maps. Give a map's GeoTIFF, or the folder that has them.")
    return maps


@contextmanager
def open_raster(path: Path) -> Iterator[DatasetReader]:
    check_name(path)
    try:
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            source = rasterio.open(path)
        with source, rasterio.Env(GDAL_CACHEMAX=GDAL_CACHE_BYTES):
            yield source
    except RasterioError as error:
        raise InputError(
            f"{path} cannot be read as a raster. Pass the map's .tif, and check that it was copied whole."
        ) from error


def strips(grid: Grid) -> list[Window]:
    """Windows of whole rows that cover a grid, each small enough to hold in memory."""
    rows = max(1, STRIP_PIXELS // grid.width)
    return [Window(0, top, grid.width, min(rows, grid.height - top)) for top in range(0, grid.height, rows)]


def class_indices(values: np.ndarray, legend: Legend) -> np.ndarray:
    """The legend index of each value of a masked array, or NO_CLASS."""
    codes, plain = pd.Index([c.code for c in legend]), np.ma.getdata(values)
    if plain.dtype in (np.uint8, np.uint16):  # a look-up table is several times quicker
        indices = codes.get_indexer(np.arange(256**plain.itemsize)).astype(np.int32)[plain]
    else:
        indices = codes.get_indexer(plain.ravel()).astype(np.int32).reshape(plain.shape)
    indices[np.ma.getmaskarray(values)] = NO_CLASS
    return indices


def _our_map(path: Path, grid: Grid, source: DatasetReader) -> MapFile:
    tags = source.tags()
    try:
        if int(tags["RSGEO_FORMAT"]) > FORMAT:
            raise InputError(
                f"{path} has map format {tags['RSGEO_FORMAT']}, and this rsgeo reads up to {FORMAT}. "
                "Upgrade rsgeo."
            )
        if source.descriptions[0] == CONFIDENCE_BAND:
            raise InputError(f"{path} holds a map's confidence, not its classes. Pass the map beside it.")
        settings, versions = json.loads(tags["RSGEO_SETTINGS"]), json.loads(tags["RSGEO_VERSIONS"])
        return MapFile(path, grid, tagged_legend(tags), settings, versions["rsgeo"], versions)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"The RSGEO_ tags of {path} are damaged. Make the map again.") from error


def _other_map(path: Path, grid: Grid, source: DatasetReader, known: Collection[int]) -> MapFile:
    palette, found = read_palette(path, source), set[int]()
    gaps, zeros, outer_zeros = False, 0, 0
    for window in strips(grid):
        strip = source.read(1, window=window, masked=True)
        values = pd.unique(strip.compressed())
        gaps |= np.ma.is_masked(strip) or not np.isfinite(values).all()
        values = values[np.isfinite(values)]
        found.update(map(int, values[: MOST_CLASSES + 1]))
        if len(found) > MOST_CLASSES or (values != np.round(values)).any():
            raise InputError(
                f"{path} holds fractions or more than {MOST_CLASSES} different values, so it is not a class "
                "map. Pass a raster of class numbers."
            )
        if 0 in values:
            is_zero = strip.filled(1) == 0
            ends = is_zero.argmin(axis=1) + is_zero[:, ::-1].argmin(axis=1)
            zeros += int(np.count_nonzero(is_zero))
            outer_zeros += np.where(is_zero.all(axis=1), grid.width, ends).sum()
    named = {code for code in found if palette.get(code, Swatch()).name}
    fills = _fill_values(found) - {*named, *known}
    gaps |= bool(fills)
    # An untagged 0 is a class, unless it is only a margin around several, or alone has no name.
    is_margin = not gaps and len(found) > 2 and outer_zeros > MARGIN_SHARE * zeros
    if zeros and 0 not in {*named, *known} and (is_margin or len(named) == len(found - fills) - 1 > 1):
        fills.add(0)
    if fills:
        listed = ", ".join(map("{:g}".format, fills))
        log.info("%s does not name the value %s, which is taken as nodata.", path, listed)
    if not (codes := sorted(found - fills)) or (codes == [0] and 0 not in {*named, *known}):
        raise InputError(f"{path} holds nothing but nodata. Pass a class map.")
    legend = []
    for index, code in enumerate(codes):
        name, colour = palette.get(code, Swatch())
        chosen = () if colour else ("colour",)
        legend.append(LandClass(name or str(code), code, colour or _colour(index), defaults=chosen))
    share = 0 if 0 in named | fills else zeros / (grid.width * grid.height)
    return MapFile(path, grid, tuple(legend), zeros=share, has_gaps=gaps)


def _fill_values(values: set[int]) -> set[int]:
    """The values that programs fill empty ground with, often without saying so."""
    fills = {v for v in values if v <= -99 or v >= 2**31 - 1 or v in (999, 9999, 99999, 32767, 65535)}
    rest = values - fills - {-1, 255}
    # These two are classes in a mask of 0 and 255, a picture in shades of grey, or a trend of -1, 0 and 1.
    if len(rest) > 1 and max(rest) < 127:
        fills.add(255)
    if len(rest) > 1 and min(rest) >= 0 and max(rest) > 1:
        fills.add(-1)
    return fills & values


def _colour(index: int) -> tuple[int, int, int]:
    red, green, blue = (round(255 * v) for v in colorsys.hsv_to_rgb(index * GOLDEN_RATIO % 1, 0.6, 0.85))
    return red, green, blue

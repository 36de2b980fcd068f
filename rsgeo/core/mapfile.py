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
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import rasterio
import rasterio.shutil
from rasterio.enums import ColorInterp
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader, MemoryFile

from rsgeo.core.errors import InputError, in_python_terms
from rsgeo.core.grid import Grid
from rsgeo.core.legend import NO_CLASS, LandClass, Legend
from rsgeo.core.plane import GDAL_CACHE_BYTES
from rsgeo.core.tags import FORMAT, tagged_legend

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
GOLDEN_RATIO = 0.618034


@dataclass(frozen=True)
class MapFile:
    """Pixels whose value is not a code in `legend` are unclassified.

    `version` is that of the rsgeo that made the map, and None for another program's. `versions` adds its
    libraries.
    """

    path: Path
    grid: Grid
    legend: Legend
    settings: dict[str, Any] = field(default_factory=dict)
    version: str | None = None
    versions: dict[str, str] = field(default_factory=dict)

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

    def check_placeable(self, table: gpd.GeoDataFrame, name: object) -> None:
        if table.crs and not self.grid.crs:
            raise InputError(
                f"{self.path} has no coordinate system, so {name} cannot be placed on it. Georeference the "
                "image, or give the features in the map's own coordinates, without a CRS."
            )


@in_python_terms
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


@contextmanager
def open_raster(path: Path) -> Iterator[DatasetReader]:
    try:
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            source = rasterio.open(path)
        with source, rasterio.Env(GDAL_CACHEMAX=GDAL_CACHE_BYTES):
            yield source
    except RasterioError as error:
        raise InputError(
            f"{path} cannot be read as a raster. Pass the map's .tif, and check that it was copied whole."
        ) from error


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
    names, found = _names(source), set[int]()
    for window in grid.windows(2048):
        values = pd.unique(source.read(1, window=window, masked=True).compressed())
        values = values[np.isfinite(values)]
        found.update(map(int, values[: MOST_CLASSES + 1]))
        if len(found) > MOST_CLASSES or (values != np.round(values)).any():
            raise InputError(
                f"{path} holds fractions or more than {MOST_CLASSES} different values, so it is not a class "
                "map. Pass a raster of class numbers."
            )
    if fills := _fill_values(found) - {*names, *known}:
        log.info(
            "%s does not name the value %s, which is taken as nodata.",
            path,
            ", ".join(map("{:g}".format, fills)),
        )
    if source.nodata is None and 0 not in {*names, *known}:  # as in our maps
        fills.add(0)
    if not (codes := sorted(found - fills)):
        raise InputError(f"{path} holds nothing but nodata. Pass a class map.")
    colours = source.colormap(1) if source.colorinterp[0] == ColorInterp.palette else {}
    legend = tuple(
        LandClass(names.get(code, str(code)), code, colours[code][:3] if code in colours else _colour(i))
        for i, code in enumerate(codes)
    )
    return MapFile(path, grid, legend)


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


def _names(source: DatasetReader) -> dict[int, str]:
    """From an attribute table or category names. rasterio shows neither, but a VRT copy lists both."""
    with MemoryFile(ext=".vrt") as vrt:
        rasterio.shutil.copy(source, vrt.name, "VRT")
        tree = ElementTree.fromstring(vrt.read().decode(errors="replace"))
    names = {code: item.text for code, item in enumerate(tree.iter("Category"))}
    columns = list(tree.iter("FieldDefn"))
    titles = [column.findtext("Name", "").casefold() for column in columns]
    usages = [column.findtext("Usage") for column in columns]
    texts = [i for i, column in enumerate(columns) if column.findtext("Type") == "2"]
    if texts:
        # GDAL's usage 2 marks the name and 5 the value. Without a value, the row's number is the value.
        name = usages.index("2") if "2" in usages else texts[0]
        value = usages.index("5") if "5" in usages else titles.index("value") if "value" in titles else None
        for number, row in enumerate(tree.iter("Row")):
            names[number if value is None else int(float(row[value].text or 0))] = row[name].text
    return {code: name.strip() for code, name in names.items() if name and name.strip()}


def _colour(index: int) -> tuple[int, int, int]:
    red, green, blue = (round(255 * v) for v in colorsys.hsv_to_rgb(index * GOLDEN_RATIO % 1, 0.6, 0.85))
    return red, green, blue

"""Labels painted as a raster of class codes."""

import itertools
import logging
import warnings
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from rasterio.errors import NotGeoreferencedWarning
from rasterio.features import shapes

from rsgeo.core.errors import InputError
from rsgeo.core.legend import Legend
from rsgeo.core.mapfile import read_map
from rsgeo.labels.entries import Entry
from rsgeo.vectors.source import MAX_FEATURES

log = logging.getLogger(__name__)

RASTER_SUFFIXES = {".tif", ".tiff", ".vrt", ".img", ".bsq", ".dat", ".asc", ".png", ".jp2"}
MAX_PIXELS = 500_000_000


def raster_entries(path: Path) -> list[Entry]:
    """The classes of a raster of codes, with the names and colours that the file holds."""
    found = read_map(path)
    with (
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
        rasterio.open(path) as file,
    ):
        coloured = found.version or file.colorinterp[0].name == "palette"
    return [
        Entry(c.name, c.code, c.colour if coloured else None, c.descriptions, c.group) for c in found.legend
    ]


def read_raster_labels(path: Path, legend: Legend | None) -> gpd.GeoDataFrame:
    """A point for each lone labelled pixel, and a polygon for each patch."""
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        entries = {entry.code or 0: entry for entry in raster_entries(path)}
        with rasterio.open(path) as file:
            if file.width * file.height > MAX_PIXELS:
                raise InputError(
                    f"{path} has over {MAX_PIXELS // 10**6} million pixels. Clip it to the image."
                )
            values, transform, crs, nodata = file.read(1), file.transform, file.crs, file.nodata
    if nodata != 0 and entries.get(0, Entry("0")).name == "0":
        # Rasterising leaves 0 between the labels, whatever nodata says.
        is_class = any(entry.code == 0 for entry in legend) if legend else 0 in entries
        if is_class and 2 * np.count_nonzero(values) > values.size:
            entries.setdefault(0, Entry("0", 0))
        else:
            entries.pop(0, None)
            if is_class:
                log.warning("Most of %s is 0, so 0 is taken as unlabelled and not as a class.", path)
    labelled = np.isin(values, list(entries), kind="sort")
    if values.dtype not in (np.uint8, np.uint16, np.int16):
        values = np.where(labelled, values, 0).astype(np.int32)
    patches = list(itertools.islice(shapes(values, labelled, transform=transform), MAX_FEATURES + 1))
    if len(patches) > MAX_FEATURES:
        raise InputError(f"{path} has over {MAX_FEATURES:,} patches. Clip it, or sieve out the smallest.")
    outlines = np.array([shapely.geometry.shape(outline) for outline, _ in patches], object)
    lone = shapely.area(outlines) < 1.5 * abs(transform.determinant)
    outlines[lone] = shapely.centroid(outlines[lone])
    classes = [entries[int(code)] for _, code in patches]
    columns = {"class": [c.name for c in classes]}
    if any(c.name != str(c.code) for c in entries.values()):
        columns["code"] = [str(c.code) for c in classes]
    if all(c.colour for c in entries.values()):
        columns["colour"] = ["#" + bytes(c.colour or ()).hex() for c in classes]
    return gpd.GeoDataFrame(columns, geometry=outlines, crs=crs or None)

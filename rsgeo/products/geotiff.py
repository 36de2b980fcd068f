"""The rasters of classes, confidence and probabilities, as cloud-optimised GeoTIFFs."""

import errno
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError
from rasterio.windows import Window

from rsgeo.core.legend import Legend
from rsgeo.core.mapfile import CONFIDENCE_BAND
from rsgeo.core.plane import Plane
from rsgeo.core.staging import sidecar
from rsgeo.products.styles import colour_table, legible, raster_legend

CONFIDENCE_NODATA = 255


def write_classes(path: Path, codes: Plane, legend: Legend, tags: Mapping[str, str]) -> None:
    dataset, (band,) = _describe(codes, ["class"], tags)
    _add_tags(band, {f"CLASS_{c.code}": legible(c.name) for c in legend})
    SubElement(band, "ColorInterp").text = "Palette"
    band.append(colour_table(legend))
    _write(path, dataset, codes, overview_resampling="MODE")
    # GeoTIFF has no field for class names that QGIS reads; GDAL keeps them in this sidecar.
    ElementTree(raster_legend(legend)).write(sidecar(path, ".aux.xml"), encoding="utf-8")


def write_percent(
    path: Path, percent: Plane, tags: Mapping[str, str], names: Sequence[str] = (CONFIDENCE_BAND,)
) -> None:
    """The confidence or, with the classes' `names`, their probabilities."""
    dataset, bands = _describe(percent, names, tags)
    for band in bands:
        SubElement(band, "UnitType").text = "%"
    _write(path, dataset, percent, overview_resampling="NEAREST", predictor="YES", interleave="BAND")


def _describe(plane: Plane, names: Sequence[str], tags: Mapping[str, str]) -> tuple[Element, list[Element]]:
    """A georeferenced VRT over the plane, and its bands. GDAL makes a COG only as a copy of a dataset."""
    grid, dataset = plane.grid, plane.vrt()
    bands = list(dataset)
    for band, name in zip(bands, names, strict=True):
        SubElement(band, "Description").text = legible(name)
    if grid.crs:
        SubElement(dataset, "SRS").text = grid.crs.to_wkt(version="WKT2_2019")
    if grid.crs or not grid.transform.is_identity:
        SubElement(dataset, "GeoTransform").text = ",".join(repr(float(v)) for v in grid.transform.to_gdal())
    _add_tags(dataset, tags)
    return dataset, bands


def _add_tags(parent: Element, tags: Mapping[str, str]) -> None:
    metadata = SubElement(parent, "Metadata")
    for key, value in tags.items():
        SubElement(metadata, "MDI", key=key).text = value


def _write(path: Path, dataset: Element, plane: Plane, **options: str) -> None:
    vrt = plane.path.with_suffix(".vrt")
    ElementTree(dataset).write(vrt, encoding="utf-8")
    try:
        with rasterio.Env(COG_TMP_COMPRESSION="NONE"):
            rasterio.shutil.copy(vrt, path, "COG", compress="DEFLATE", level=3, bigtiff="IF_SAFER", **options)
            whole = _reads_back(path, plane)
    except (CPLE_BaseError, RasterioError) as error:
        raise OSError(errno.EIO, f"GDAL could not finish {path.name}") from error
    if not whole:
        raise OSError(errno.EIO, f"{path.name} does not hold what was written to it")


def _reads_back(path: Path, plane: Plane) -> bool:
    """GDAL can lose a write without an error. A COG's full-size tiles are the last thing it writes."""
    with rasterio.open(path) as written:
        return all(
            np.array_equal(written.read(band + 1, window=Window(0, top, plane.grid.width, len(strip))), strip)
            for band in range(plane.bands)
            for top, strip in plane.strips(band)
        )

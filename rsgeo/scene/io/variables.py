"""NetCDF, Zarr and HDF5 files, which hold a variable for each band and may hold several dates."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from pathlib import Path
from xml.etree import ElementTree

from rasterio.crs import CRS

from rsgeo.core.errors import InputError
from rsgeo.scene.delivery import Delivery
from rsgeo.scene.io.gdal import RasterFile
from rsgeo.scene.locations import is_zarr, subdataset
from rsgeo.scene.raster import Raster, Subset, View
from rsgeo.scene.sensors.clouds import Clouds, is_ancillary
from rsgeo.scene.sensors.dates import counted_date

_COORDINATES = re.compile(r"(?i)lat(itude)?|lon(gitude)?|x|y|time|band|crs|spatial_ref|.*_(bnds|bounds)")


def split_variables(delivery: Delivery) -> list[Delivery]:
    """A file of variables as a delivery for each date. Any other delivery comes back as it is."""
    file = delivery.rasters[0]
    if (
        not isinstance(file, RasterFile)
        or delivery.bands
        or (file.header.bands and file.driver not in ("netCDF", "Zarr"))
    ):
        return [delivery]
    if _is_zarr_3(Path(file.location)):
        from rsgeo.scene.io.xarray import open_zarr  # slow to import

        return open_zarr(delivery)
    if file.header.bands:
        variables: dict[str, RasterFile] = {"": file}
    else:
        named = {(subdataset(name) or ("", name))[1].rsplit("/")[-1]: name for name in file.variables}
        order = sorted(named, key=_natural) if is_zarr(file.location) else named
        variables = {name: RasterFile(named[name]) for name in order if not _COORDINATES.fullmatch(name)}
    images = {name: one for name, one in variables.items() if one.header.bands}
    if any(not one.header.grid.is_picture for one in images.values()):
        images = {name: one for name, one in images.items() if not one.header.grid.is_picture}
    if not images:
        raise InputError(f"{delivery.source} holds no variable with rows and columns. Pass an image.")
    dates = {name: _dates(one) for name, one in images.items()}
    crs = _zarr_crs(Path((subdataset(file.location) or [file.location])[0]))
    rasters = {name: _placed(one, file, crs) for name, one in images.items()}
    series = max(dates.values(), key=len)
    if not series:
        return [from_variables(delivery, rasters)]
    return [
        from_variables(
            replace(
                delivery, date=day, name=f"{delivery.name}_{day or i + 1}" if series[1:] else delivery.name
            ),
            {name: Subset(one, {i: name}) for name, one in rasters.items() if dates[name] == series},
        )
        for i, day in enumerate(series)
    ]


def from_variables(delivery: Delivery, variables: dict[str, Raster]) -> Delivery:
    """A delivery whose bands are the variables, except those that hold quality flags."""
    found = (Clouds.in_file(raster, name) for name, raster in variables.items() if is_ancillary(name))
    clouds = tuple(filter(None, found))[:1]
    images = {name: raster for name, raster in variables.items() if not is_ancillary(name)}
    cubes = [name for name, raster in images.items() if len(raster.header.bands) > 1]
    if not images:
        raise InputError(f"{delivery.source} holds only quality bands. Pass the image itself.")
    if len(cubes) > 1:
        choices = ", ".join(str(images[name]) for name in cubes)
        raise InputError(f"{delivery.source} holds several images. Pass one of them: {choices}.")
    if cubes or len(images) == 1:
        return replace(delivery, rasters=(images[(cubes or list(images))[0]],), clouds=clouds)
    return replace(delivery, rasters=tuple(images.values()), bands=tuple(images), clouds=clouds)


def _is_zarr_3(store: Path) -> bool:
    """Whether a store has the final form of Zarr 3. GDAL 3.10 reads and writes only a draft of it."""
    return any(b'"bytes"' in path.read_bytes() for path in store.glob("*/zarr.json"))


def _natural(name: str) -> list[str]:
    return [part.zfill(9) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def _dates(variable: RasterFile) -> Sequence[date | None]:
    """The date of each band, if the bands of a variable are steps in time."""
    with variable.dataset() as dataset:
        steps = [{key.lower(): value for key, value in dataset.tags(i).items()} for i in dataset.indexes]
    values = [step.get("netcdf_dim_time") or step.get("dim_time_value", "") for step in steps]
    units = variable.header.tags.get("time#units") or steps[0].get("dim_time_unit", "")
    distinct = all(values) and len(set(values)) == len(values)
    return [counted_date(value, units) for value in values] if distinct else []


def _zarr_crs(store: Path) -> CRS | None:
    """GDAL misses the coordinate system that xarray writes, and its own in a store of several bands."""
    for path in store.glob("*/.zattrs"):
        with suppress(ValueError, KeyError):
            return CRS.from_wkt(json.loads(path.read_bytes())["crs_wkt"])
    with suppress(OSError, ValueError, ElementTree.ParseError):
        return CRS.from_wkt(ElementTree.parse(store / "pam.aux.xml").findtext(".//SRS", ""))
    return None


def _placed(variable: RasterFile, file: RasterFile, crs: CRS | None) -> Raster:
    """The variable with its file's tags and coordinate system."""
    header = variable.header
    grid = replace(header.grid, crs=header.grid.crs or crs)
    if grid.crs is None and "degree" in header.tags.get("lon#units", header.tags.get("longitude#units", "")):
        grid = replace(grid, crs=CRS.from_epsg(4326))
    if variable is file and grid == header.grid:
        return variable
    return View(variable, replace(header, grid=grid, tags=file.header.tags | header.tags))

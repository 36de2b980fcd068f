"""NetCDF, HDF5 and remote Zarr, which hold a variable for each band and may hold several dates."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date

from rasterio.crs import CRS

from rsgeo.core.errors import InputError
from rsgeo.scene.delivery import Delivery
from rsgeo.scene.io.gdal import RasterFile
from rsgeo.scene.locations import subdataset
from rsgeo.scene.raster import Raster, Subset, View
from rsgeo.scene.sensors.clouds import best_of, clouds_in, is_ancillary
from rsgeo.scene.sensors.dates import counted_date

_COORDINATES = re.compile(r"(?i)lat(itude)?|lon(gitude)?|x|y|time|band|crs|spatial_ref|.*_(bnds|bounds)")


def split_variables(delivery: Delivery) -> list[Delivery]:
    """A file of variables as a delivery for each date. Any other delivery comes back as it is."""
    file = delivery.rasters[0]
    if not isinstance(file, RasterFile) or delivery.bands:
        return [delivery]
    if file.header.bands and file.driver not in ("netCDF", "Zarr"):
        return [delivery]
    if file.header.bands:
        variables: dict[str, RasterFile] = {"": file}
    else:
        named = {(subdataset(name) or ("", name))[1].rsplit("/")[-1]: name for name in file.variables}
        variables = {name: RasterFile(one) for name, one in named.items() if not _COORDINATES.fullmatch(name)}
    images = {name: one for name, one in variables.items() if one.header.bands}
    if any(not one.header.grid.is_picture for one in images.values()):
        images = {name: one for name, one in images.items() if not one.header.grid.is_picture}
    if not images:
        raise InputError(f"{delivery.source} holds no variable with rows and columns. Pass an image.")
    dates = {name: _dates(one) for name, one in images.items()}
    rasters = {name: _placed(one, file) for name, one in images.items()}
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


def from_variables(delivery: Delivery, variables: Mapping[str, Raster]) -> Delivery:
    """A delivery whose bands are the variables, except those that hold quality flags."""
    clouds = best_of(
        one for name, raster in variables.items() if is_ancillary(name) for one in clouds_in(raster, name)
    )
    images = {name: raster for name, raster in variables.items() if not is_ancillary(name)}
    cubes = [name for name, raster in images.items() if len(raster.header.bands) > 1]
    if not images:
        raise InputError(f"{delivery.source} holds only quality bands. Pass the image itself.")
    if len(cubes) > 1:
        choices = ", ".join(f"{name} ({images[name]})" for name in cubes)
        raise InputError(f"{delivery.source} holds several images. Pass one of them: {choices}.")
    if cubes or len(images) == 1:
        return replace(delivery, rasters=(images[(cubes or list(images))[0]],), clouds=clouds)
    return replace(delivery, rasters=tuple(images.values()), bands=tuple(images), clouds=clouds)


def _dates(variable: RasterFile) -> Sequence[date | None]:
    """The date of each band, if the bands of a variable are steps in time."""
    with variable.dataset() as dataset:
        steps = [{key.lower(): value for key, value in dataset.tags(i).items()} for i in dataset.indexes]
    time = "t" if "t#units" in variable.header.tags else "time"  # as openEO calls it
    values = [step.get(f"netcdf_dim_{time}") or step.get("dim_time_value", "") for step in steps]
    units = variable.header.tags.get(f"{time}#units") or steps[0].get("dim_time_unit", "")
    distinct = all(values) and len(set(values)) == len(values)
    return [counted_date(value, units) for value in values] if distinct else []


def _placed(variable: RasterFile, file: RasterFile) -> Raster:
    """The variable with its file's tags and coordinate system."""
    header, grid = variable.header, variable.header.grid
    if grid.crs is None and "degree" in header.tags.get("lon#units", header.tags.get("longitude#units", "")):
        grid = replace(grid, crs=CRS.from_epsg(4326))
    if variable is file and grid == header.grid:
        return variable
    return View(variable, replace(header, grid=grid, tags=file.header.tags | header.tags))

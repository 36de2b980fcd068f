"""An xarray DataArray or Dataset, or a Zarr store, as scenes, read lazily."""

import re
import warnings
from collections import ChainMap, defaultdict
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import rioxarray.exceptions
import xarray as xr
from affine import Affine
from zarr.errors import ZarrUserWarning

from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.scene.delivery import Delivery
from rsgeo.scene.io.embeddings import Scaled
from rsgeo.scene.io.headers import nanometres, placed
from rsgeo.scene.io.variables import from_variables
from rsgeo.scene.locations import public_path
from rsgeo.scene.memory import ArrayRaster, number_type, parsed_crs
from rsgeo.scene.raster import Band, Header, Raster
from rsgeo.scene.sensors.catalog import product_text
from rsgeo.scene.sensors.clouds import quality_in
from rsgeo.scene.sensors.dates import date_in, tagged_date

_ROWS, _COLUMNS, _TIMES = ("y", "latitude", "lat"), ("x", "longitude", "lon"), ("time", "t", "date")
# The attributes in which rioxarray, stackstac, GeoZarr, GDAL and ESA keep what is not in a coordinate.
_CRS_KEYS = ("crs", "proj:code", "proj:epsg", "proj:wkt2", "crs_wkt", "epsg", "_crs", "horizontal_crs_code")
_AS_STORED: dict[str, Any] = {"consolidated": False, "mask_and_scale": False, "decode_coords": "all"}
_TRANSFORM_KEYS = ("transform", "spatial:transform", "proj:transform")


def from_xarray(given: xr.DataArray | xr.Dataset) -> list[Delivery]:
    """One delivery for each step in time. A Dataset's variables are its bands."""
    origin = Path(given.encoding.get("source") or "")
    name = public_path(str(origin)).stem or str(getattr(given, "name", None) or "array")
    bare = Delivery(name, name, (), metadata=(origin.absolute(),) if origin.is_file() else ())
    return _dates(bare, {"": given} if isinstance(given, xr.DataArray) else _variables(given, {}))


def open_zarr(bare: Delivery, path: Path, variable: str) -> list[Delivery]:
    """The scenes in a store on disk, or in one `variable` of it. A repeated band is read at its finest."""
    try:
        with warnings.catch_warnings(action="ignore", category=ZarrUserWarning):  # about GDAL's side file
            tree = xr.open_datatree(path, engine="zarr", **_AS_STORED)
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"Cannot read {path} ({error}). Write it again with xarray.") from None
    with suppress(OSError, ElementTree.ParseError):  # where GDAL keeps it for a store of several bands
        tree.attrs.setdefault("crs", ElementTree.parse(path / "pam.aux.xml").findtext(".//SRS"))
    found = defaultdict(list)
    for group in tree.subtree:
        above = {key: value for one in (*group.parents[::-1], group) for key, value in one.attrs.items()}
        # ESA keeps masks and angles under the bands' own names, outside the group "measurements".
        measured = "measurements" not in tree.children or group.path.startswith("/measurements")
        for name, array in _variables(group.to_dataset(), above).items():
            if (measured or quality_in(name)) and variable in ("", f"{group.path}/{name}".strip("/")):
                found[name].append(array)
    arrays = {}
    for name in sorted(found, key=lambda name: re.sub(r"\d+", lambda number: number[0].zfill(9), name)):
        firsts = (one.isel({_time(one): 0}, missing_dims="ignore") for one in found[name])
        sides = [abs(_raster(one, name).header.grid.transform.a) for one in firsts]
        if sides.count(min(sides)) > 1:
            raise InputError(f"{path} holds {name} in several groups. Pass the folder of each group instead.")
        arrays[name] = found[name][sides.index(min(sides))]
    return _dates(replace(bare, metadata=(path.absolute(),)), arrays)


def _variables(dataset: xr.Dataset, above: dict) -> dict[str, xr.DataArray]:
    """Those with rows and columns, each with the attributes of the groups above it too."""
    images = {str(name): array for name, array in dataset.data_vars.items() if array.ndim >= 2}
    images = {name: one for name, one in images.items() if _dim(one, _ROWS) and _dim(one, _COLUMNS)} or images
    return {name: array.assign_attrs(above | dataset.attrs | array.attrs) for name, array in images.items()}


def _dim(array: xr.DataArray, names: tuple[str, ...]) -> Hashable | None:
    return next((dim for dim in array.dims if str(dim).lower() in names), None)


def _time(array: xr.DataArray) -> Hashable | None:
    return _dim(array, _TIMES) or next((dim for dim in array.dims if array[dim].dtype.kind == "M"), None)


def _dates(bare: Delivery, arrays: dict[str, xr.DataArray]) -> list[Delivery]:
    if not arrays:
        raise InputError(f"{bare.source} has no variable with rows and columns.")
    first = max(arrays.values(), key=lambda array: array.ndim)
    time = _time(first)
    steps, deliveries = first.sizes[time] if time else 1, []
    for i in range(steps):
        now = {name: array.isel({time: i}) if time in array.dims else array for name, array in arrays.items()}
        rasters = {name: _raster(array, name or bare.name, bare.source) for name, array in now.items()}
        if {"embeddings", "scales"} <= rasters.keys():
            rasters = {"embeddings": Scaled(rasters["embeddings"], rasters["scales"])}
        tags = next(iter(rasters.values())).header.tags
        day = date_in(tags.get(str(time or "time").lower(), ""))
        day = day or (None if steps > 1 else tagged_date(tags) or date_in(bare.name))
        one = replace(bare, date=day, product=product_text(tags, bare.name))
        if steps > 1:
            one = replace(one, name=f"{bare.name}_{day or i + 1}", source=f"{bare.source} ({day or i + 1})")
        deliveries.append(from_variables(one, rasters))
    return deliveries


def _grid(array: xr.DataArray, y: Hashable, x: Hashable, tags: dict[str, Any]) -> Grid:
    place = array.rio.set_spatial_dims(x, y).rio
    degrees = "EPSG:4326" if "degree" in array[x].attrs.get("units", "") else None
    crs = place.crs or next((tags[key] for key in _CRS_KEYS if tags.get(key)), degrees)
    given = next((Affine(*tags[key][:6]) for key in _TRANSFORM_KEYS if key in tags), None)
    # The stored transform is exact, but is out of date after slicing with a step.
    stored, measured = place.transform(), place.transform(recalc=True)
    transform = stored if stored.almost_equals(measured, 1e-6 * abs(stored.a)) else measured
    if given and (x not in array.coords or not given.is_rectilinear):
        transform = given
    elif given:  # stackstac's coordinates are the pixels' corners, not their centres
        corners = ~given @ transform @ Affine.translation(0.5, 0.5)
        if corners.almost_equals(Affine.translation(round(corners.c), round(corners.f)), 1e-3):
            transform @= Affine.translation(0.5, 0.5)
    crs = parsed_crs(crs.get("wkt") if isinstance(crs, dict) and "wkt" in crs else crs)
    return placed(Grid(crs, transform, array.sizes[x], array.sizes[y]))


def _raster(array: xr.DataArray, name: str, source: str = "") -> Raster:
    try:
        y, x = _dim(array, _ROWS) or array.rio.y_dim, _dim(array, _COLUMNS) or array.rio.x_dim
    except rioxarray.exceptions.MissingSpatialDimensionError:
        raise InputError(
            f"{name} has the dimensions {array.dims}. Name its rows y and its columns x."
        ) from None
    others = [dim for dim in array.dims if dim not in (y, x)]
    layered = [dim for dim in others if array.sizes[dim] > 1] or others[:1]
    if len(layered) > 1 or not array.size:
        raise InputError(
            f"{name} has the sizes {dict(array.sizes)}. Select one image: bands, rows and columns."
        )
    array = array.squeeze([dim for dim in others if dim not in layered])
    scalars = {key: coord.values[()] for key, coord in array.coords.items() if not coord.ndim}
    nested = ChainMap(*(one for one in array.attrs.values() if isinstance(one, dict)))
    tags = {str(key).lower(): value for key, value in {**nested, **array.attrs, **scalars}.items()}
    values = array.variable.transpose(*layered, y, x)
    count = array.sizes[layered[0]] if layered else 1

    def each(key: str, default: object) -> list:
        """A value for each band, from a coordinate along the bands or from an attribute."""
        found = np.atleast_1d(array[key].values if key in array.coords else array.attrs.get(key, default))
        return found.repeat(count // len(found)).tolist() if len(found) in (1, count) else [default] * count

    names = each(str(layered[0]), "") if layered else [name]
    if not all(isinstance(one, str) and one for one in names):
        described_as = np.atleast_1d(array.attrs.get("long_name", ())).tolist()
        numbers = [one - 1 for one in names if isinstance(one, int)]
        # rioxarray keeps the names of all the file's bands after some are selected or reordered.
        if len(numbers) == count and 0 <= min(numbers) <= max(numbers) < len(described_as):
            described_as = [described_as[number] for number in numbers]
        names = described_as if len(described_as) == count else [""] * count
    dtype = number_type(array.dtype, name)
    nodata = None if array.rio.nodata is None else float(array.rio.nodata)
    columns = names, each("scale_factor", 1), each("add_offset", 0), each("wavelength", None)
    bands = tuple(
        Band(label or "", dtype, nodata, scale or 1, offset, nanometres=nanometres(length))
        for label, scale, offset, length in zip(*columns, strict=True)
    )
    header = Header(_grid(array, y, x, tags), bands, {key: str(value) for key, value in tags.items()})
    return ArrayRaster(values if layered else _OneLayer(values), header, source or name)


class _OneLayer:
    """A variable [H,W] sliced as [1,H,W]. Adding the dimension in xarray would load all of it."""

    def __init__(self, values: xr.Variable) -> None:
        self.values = values

    def __getitem__(self, key: tuple[slice, ...]) -> np.ndarray:
        return self.values[key[1:]].values[None]

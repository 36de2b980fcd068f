"""An xarray DataArray or Dataset as scenes, read lazily."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import rioxarray.exceptions
import xarray as xr

from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.scene.delivery import Delivery
from rsgeo.scene.io.headers import nanometres, placed
from rsgeo.scene.io.variables import from_variables
from rsgeo.scene.locations import public_path
from rsgeo.scene.memory import ArrayRaster, described, number_type
from rsgeo.scene.raster import Band, Header, Raster
from rsgeo.scene.sensors.dates import date_in

_AXES = (("y", "x"), ("latitude", "longitude"), ("lat", "lon"))


def from_xarray(given: xr.DataArray | xr.Dataset) -> list[Delivery]:
    """One delivery for each step in time. A Dataset's variables are its bands."""
    origin = given.encoding.get("source")
    name = public_path(origin).stem if origin else str(getattr(given, "name", None) or "array")
    if "time" not in given.dims:
        return [_delivery(given, name)]
    steps = [_delivery(given.isel(time=i), name) for i in range(given.sizes["time"])]
    names = [f"{name}_{step.date or i + 1}" if steps[1:] else name for i, step in enumerate(steps)]
    return [replace(step, name=name, source=name) for step, name in zip(steps, names, strict=True)]


def open_zarr(store: Delivery) -> list[Delivery]:
    """The scenes in a Zarr store on disk."""
    path = Path(store.rasters[0].location)
    try:
        dataset = xr.open_zarr(
            path, chunks=None, consolidated=False, mask_and_scale=False, decode_coords="all"
        )
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"Cannot read {path} ({error}). Write it again with xarray.") from None
    dataset.encoding["source"] = str(path)
    store = replace(store, metadata=(path,))
    return [
        replace(store, name=one.name, rasters=one.rasters, bands=one.bands, date=one.date, clouds=one.clouds)
        for one in from_xarray(dataset)
    ]


def _delivery(given: xr.DataArray | xr.Dataset, name: str) -> Delivery:
    if isinstance(given, xr.DataArray):
        delivery = described(_raster(given, name, given.attrs), name)
    else:
        if {"embeddings", "scales"} <= set(given.data_vars):  # TESSERA's 8-bit values and their scales
            given = (given["embeddings"] * given["scales"]).to_dataset(name="embeddings")
        arrays = {str(key): array for key, array in given.data_vars.items() if array.ndim >= 2}
        if not arrays:
            raise InputError("The Dataset has no variable with rows and columns.")
        rasters = {key: _raster(array, key, given.attrs | array.attrs) for key, array in arrays.items()}
        delivery = from_variables(described(next(iter(rasters.values())), name), rasters)
    day = date_in(str(given["time"].values)) if "time" in given.coords else None
    origin = Path(given.encoding.get("source") or "")
    return replace(
        delivery, date=day or delivery.date, metadata=(origin.absolute(),) if origin.is_file() else ()
    )


def _raster(array: xr.DataArray, name: str, attributes: dict) -> Raster:
    try:
        axes = next((pair for pair in _AXES if set(pair) <= set(array.dims)), None)
        y, x = axes or (array.rio.y_dim, array.rio.x_dim)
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
    place = array.rio.set_spatial_dims(x, y).rio
    # The stored transform is exact, but is out of date after slicing with a step.
    stored, measured = place.transform(), place.transform(recalc=True)
    transform = stored if stored.almost_equals(measured, 1e-6 * abs(stored.a)) else measured
    grid = placed(Grid(place.crs, transform, array.sizes[x], array.sizes[y]))
    values = array.variable.transpose(*layered, y, x)
    count = array.sizes[layered[0]] if layered else 1

    def each(key: str, default: object) -> list:
        """A value for each band, from a coordinate along the bands or from an attribute."""
        found = np.atleast_1d(array[key].values if key in array.coords else array.attrs.get(key, default))
        return (
            found.tolist() if len(found) == count else [found.item() if len(found) == 1 else default] * count
        )

    names = each(str(layered[0]), "") if layered else [name]
    if not all(isinstance(one, str) and one for one in names):
        described_as = np.atleast_1d(array.attrs.get("long_name", ())).tolist()
        numbers = [one - 1 for one in names if isinstance(one, int)]
        # rioxarray keeps the names of all the file's bands after some are selected or reordered.
        if len(numbers) == count and 0 <= min(numbers) <= max(numbers) < len(described_as):
            described_as = [described_as[number] for number in numbers]
        names = described_as if len(described_as) == count else [""] * count
    dtype = number_type(array.dtype, name)
    nodata = None if place.nodata is None else float(place.nodata)
    columns = names, each("scale_factor", 1), each("add_offset", 0), each("wavelength", None)
    bands = tuple(
        Band(label or "", dtype, nodata, scale or 1, offset, nanometres=nanometres(length))
        for label, scale, offset, length in zip(*columns, strict=True)
    )
    tags = {str(key).lower(): str(value) for key, value in attributes.items()}
    return ArrayRaster(values if layered else _OneLayer(values), Header(grid, bands, tags), name)


class _OneLayer:
    """A variable [H,W] sliced as [1,H,W]. Adding the dimension in xarray would load all of it."""

    def __init__(self, values: xr.Variable) -> None:
        self.values = values

    def __getitem__(self, key: tuple[slice, ...]) -> np.ndarray:
        return self.values[key[1:]].values[None]

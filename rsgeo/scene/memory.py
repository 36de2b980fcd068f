"""Rasters that a Python caller holds: rasterio datasets, xarray objects, arrays and TorchGeo datasets."""

import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from affine import Affine
from rasterio.crs import CRS
from rasterio.errors import CRSError, RasterioError
from rasterio.io import DatasetReader, DatasetWriter, MemoryFile
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.core.redact import redact
from rsgeo.scene.delivery import Delivery
from rsgeo.scene.io.gdal import GdalRaster, rectified
from rsgeo.scene.io.headers import check_limits, placed, read_header
from rsgeo.scene.io.stac import from_stac, is_stac
from rsgeo.scene.locations import public_path
from rsgeo.scene.raster import Band, Header, Pixels, Raster
from rsgeo.scene.sensors.catalog import product_text
from rsgeo.scene.sensors.dates import date_in, tagged_date

_DATASETS = DatasetReader | DatasetWriter | WarpedVRT


class ArrayRaster(Raster):
    """An array [B,H,W], or anything that is sliced like one. It is read only where a window asks."""

    def __init__(self, array: Any, header: Header, location: str) -> None:
        check_limits(header.grid, len(header.bands), header.bands[0].dtype, location)
        self.array, self.header, self.location = array, header, location

    def read(self, indexes: Sequence[int], window: Window, step: int = 1) -> Pixels:
        rows, cols = (slice(start, stop, step) for start, stop in window.toranges())
        part = self.array[:, rows, cols][list(indexes)]
        values = np.asarray(part).astype(self.header.bands[indexes[0]].dtype, copy=False)
        if not self.header.masked:
            return values, None
        hidden = np.ma.getmaskarray(part)
        gapped = np.where(hidden, np.nan, values) if values.dtype.kind == "f" else values
        return gapped, ~np.logical_and.reduce(hidden)


class _OpenDataset(GdalRaster):
    """A dataset that the caller opened, and must keep open."""

    def __init__(self, dataset: DatasetReader, owner: object = None) -> None:
        self.location, self._lock, self._owner = redact(dataset.name), threading.RLock(), owner
        self._given = self._dataset = dataset
        with self.dataset():
            self._dataset = rectified(dataset, self.location)
            self.header = read_header(self._dataset, self.location)
            self.files = tuple(Path(name) for name in dataset.files if Path(name).is_file())

    @contextmanager
    def dataset(self) -> Iterator[DatasetReader]:
        if self._given.closed or getattr(self._given, "src_dataset", self._given).closed:
            raise InputError(f"The dataset {self} is closed. Keep it open while it is being mapped.")
        try:
            with self._lock:
                yield self._dataset
        except RasterioError as error:
            raise InputError(f"Cannot read the dataset {self} ({error.__cause__ or error}).") from None

    def __reduce__(self) -> tuple:
        """Another process cannot reach the dataset, so it gets the pixels."""
        values, inside = self.read(range(len(self.header.bands)), self.header.grid.window)
        array = values if inside is None else np.ma.array(values, mask=np.broadcast_to(~inside, values.shape))
        return ArrayRaster, (array, self.header, self.location)


def _is_a(given: object, module: str, *names: str) -> bool:
    """Like isinstance, without importing a slow library that the caller has not."""
    return module in sys.modules and isinstance(given, tuple(getattr(sys.modules[module], n) for n in names))


def is_in_memory(given: object) -> bool:
    return (
        isinstance(given, _DATASETS | MemoryFile)
        or (isinstance(given, tuple | list) and len(given) > 1 and isinstance(given[1], Grid | Affine))
        or is_stac(given)
        or _is_a(given, "xarray", "DataArray", "Dataset")
        or _is_a(given, "torchgeo.datasets", "GeoDataset")
    )


def listed(inputs: Any) -> list[Any]:
    """One input or several as a list, with each dataset that only wraps a file or a scene unwrapped."""
    several = isinstance(inputs, list | tuple | Iterator) and not is_in_memory(inputs)
    return [_unwrapped(one) for one in (inputs if several else [] if inputs is None else [inputs])]


def _unwrapped(given: Any) -> Any:
    if isinstance(given, os.PathLike):
        return os.fspath(given)
    if _is_a(given, "rsgeo.scene.torchgeo", "SceneDataset"):
        return given.scene
    plain = type(given) is DatasetReader and not given.options and Path(given.name).is_file()
    return given.name if plain else given


def in_memory(given: Any, role: str) -> list[Delivery]:
    """The images in an object, one for each date. `role` names what it was given as, for messages."""
    if not is_in_memory(given):
        hint = " Give an array with its grid, as (array, transform, crs)." if hasattr(given, "shape") else ""
        raise InputError(
            f"{role} must be a path, a rasterio dataset, an xarray DataArray or Dataset, an array with its "
            f"grid, STAC items or a TorchGeo GeoDataset, not {type(given).__name__}.{hint}"
        )
    if isinstance(given, tuple | list):
        return [_described(_array(*given), "array")]
    if isinstance(given, MemoryFile):
        if given.closed or not given.exists():
            raise InputError("The MemoryFile is closed or empty. Keep it open while it is being mapped.")
        try:
            return [_described(_OpenDataset(given.open(), given), "dataset")]
        except RasterioError:
            raise InputError("The MemoryFile does not hold an image that GDAL can read.") from None
    if isinstance(given, _DATASETS):
        name = getattr(given, "src_dataset", given).name
        name = "dataset" if name.startswith("/vsimem") else public_path(name).stem
        return [_described(_OpenDataset(given), name)]
    if is_stac(given):
        return from_stac(given)
    if _is_a(given, "xarray", "DataArray", "Dataset"):
        from rsgeo.scene.io.xarray import from_xarray

        return from_xarray(given)
    from rsgeo.scene.io.geodatasets import from_geodataset

    return from_geodataset(given)


def _described(raster: Raster, name: str) -> Delivery:
    """A raster in memory as a delivery, with what its name and tags tell."""
    if not raster.header.bands:
        raise InputError(f"{raster} holds several variables and no bands. Pass its path instead.")
    tags = raster.header.tags
    return Delivery(
        name, name, (raster,), product=product_text(tags, name), date=tagged_date(tags) or date_in(name)
    )


def number_type(dtype: Any, name: str) -> str:
    """The type that an array's values are read as."""
    dtype = np.dtype(dtype)
    if dtype.kind not in "biufc":
        raise InputError(f"{name} holds {dtype} values, not numbers.")
    return {"bool": "uint8", "float16": "float32"}.get(dtype.name, dtype.name)


def parsed_crs(crs: Any) -> CRS | None:
    try:
        return None if crs is None else CRS.from_user_input(crs)
    except CRSError:
        raise InputError(f"The array's crs, {crs!r}, is not a coordinate system.") from None


def _array(array: Any, place: Grid | Affine, crs: Any = None, *rest: object) -> Raster:
    array = array if isinstance(array, np.ndarray) else np.asarray(array)
    if rest or array.ndim not in (2, 3) or not array.size:
        raise InputError(
            "Give an array as (array, grid) or (array, transform, crs), with the shape "
            f"(bands, rows, columns), not {array.shape}."
        )
    array = array[None] if array.ndim == 2 else array
    if isinstance(place, Grid):
        bands_last = array.shape[1:] != place.shape and array.shape[:2] == place.shape
    else:
        bands_last = array.shape[2] < min(array.shape[:2]) and array.shape[2] <= 16 < array.shape[0]
    array = np.moveaxis(array, 2, 0) if bands_last else array
    grid = place if isinstance(place, Grid) else Grid(parsed_crs(crs), place, array.shape[2], array.shape[1])
    if array.shape[1:] != grid.shape:
        raise InputError(f"The array has the shape {array.shape}, but its grid has {grid.shape} pixels.")
    band, masked = Band("", number_type(array.dtype, "The array")), np.ma.is_masked(array)
    if masked and array.dtype.kind != "f" and (array.data[array.mask] == array.fill_value).all():
        # As rasterio reads a file with a nodata value, which one band may hold where another does not.
        band, masked = replace(band, nodata=float(array.fill_value)), False
    return ArrayRaster(array, Header(placed(grid), (band,) * len(array), masked=masked), "array")

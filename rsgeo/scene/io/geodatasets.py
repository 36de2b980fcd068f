"""Any TorchGeo dataset as a scene, read through its own queries."""

import threading
from collections.abc import Sequence
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import torch
from rasterio.crs import CRS
from rasterio.errors import RasterioError
from rasterio.windows import Window
from torchgeo.datasets import GeoDataset, IntersectionDataset, RasterDataset, UnionDataset

from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.scene.delivery import Delivery
from rsgeo.scene.io.discovery import Finder
from rsgeo.scene.io.headers import check_limits
from rsgeo.scene.raster import Band, Header, Pixels, Raster, thinned_grid
from rsgeo.scene.regions import Polygons
from rsgeo.scene.sensors.catalog import COLOURS

_ALWAYS = slice(pd.Timestamp.min, pd.Timestamp.max)
_QUERYING = threading.RLock()  # TorchGeo shares its open files between threads


def grid_of(dataset: GeoDataset) -> Grid:
    """The grid that covers a dataset at its resolution, on the pixels of its first part."""
    x_res, y_res = dataset.res
    if not (x_res > 0 and y_res > 0):
        raise InputError(f"{type(dataset).__name__} has no resolution. Set its res.")
    first = _leaves(dataset)[0].index.total_bounds
    corner, steps = first[[0, 3, 0, 3]], np.array([x_res, y_res] * 2)
    bounds = corner + np.rint((dataset.index.total_bounds - corner) / steps) * steps
    return Grid.around(dataset.crs and CRS.from_user_input(dataset.crs), bounds.tolist(), (x_res, y_res))


def query_of(grid: Grid, time: slice = _ALWAYS) -> tuple[slice, slice, slice]:
    """The query for the pixels of a grid that is not rotated."""
    left, bottom, right, top = grid.bounds
    return slice(left, right, abs(grid.transform.a)), slice(bottom, top, abs(grid.transform.e)), time


def footprint(index: gpd.GeoDataFrame, grid: Grid) -> Polygons:
    return Polygons.on(grid, index.geometry.reset_index(drop=True))


def _leaves(dataset: GeoDataset, *, stacked: bool = False) -> list[GeoDataset]:
    """The datasets that `&` and `|` combined, or with `stacked` only those whose bands are stacked."""
    if not isinstance(dataset, IntersectionDataset | UnionDataset):
        return [dataset]
    parts = [_leaves(part, stacked=stacked) for part in dataset.datasets]
    if stacked and isinstance(dataset, UnionDataset):
        return next((part for part in parts if any(map(_has_image, part))), [])
    return [leaf for part in parts for leaf in part]


def _has_image(dataset: GeoDataset) -> bool:
    return hasattr(dataset, "scene") or getattr(dataset, "is_image", False)


def _is_transformed(dataset: GeoDataset) -> bool:
    """Whether the values that a dataset gives may differ from those in its files."""
    if isinstance(dataset, IntersectionDataset | UnionDataset):
        return dataset.transforms is not None or any(map(_is_transformed, dataset.datasets))
    plain = type(dataset).__getitem__ is RasterDataset.__getitem__ and not vars(dataset).get("transforms")
    return _has_image(dataset) and not plain


class _Queried(Raster):
    """A dataset's images within a span of time, on one grid."""

    def __init__(self, dataset: GeoDataset, index: gpd.GeoDataFrame, time: slice) -> None:
        self.dataset, self.time, self.location = dataset, time, type(dataset).__name__
        self.grid = grid_of(dataset)
        self.covered = footprint(index, self.grid)
        images = [leaf for leaf in _leaves(dataset) if _has_image(leaf)]
        # A SceneDataset's image is only its red, green and blue.
        self.key = "bands" if images and all(hasattr(leaf, "scene") for leaf in images) else "image"

    def sample(self, grid: Grid) -> tuple[np.ndarray, np.ndarray | bool]:
        """The bands [B,H,W] on a grid, and where the dataset says that they are valid."""
        try:
            with _QUERYING:
                sample = self.dataset[query_of(grid, self.time)]
        except (RasterioError, IndexError) as error:
            raise InputError(
                f"Cannot read the {self} dataset ({error}). Check its paths and bands."
            ) from None
        if not isinstance(sample.get(self.key), torch.Tensor) or sample[self.key].ndim not in (2, 3, 4):
            raise InputError(f"The {self} dataset gives no image of bands, rows and columns.")
        image = sample[self.key].detach().cpu().numpy()
        if image.ndim == 4:  # with `time_series`, each file of the date is a step, and is 0 beyond its edge
            image = np.take_along_axis(image, image.any(axis=1, keepdims=True).argmax(axis=0)[None], 0)[0]
        image = image.reshape(-1, *image.shape[-2:])
        if image.shape[1:] != grid.shape:
            raise InputError(
                f"The {self} dataset gave {image.shape[1:]} pixels for a query of {grid.shape}. "
                "Remove any transform that crops or resizes."
            )
        return image, sample["valid"].numpy() if "valid" in sample else True

    def read(self, indexes: Sequence[int], window: Window, step: int = 1) -> Pixels:
        inside, dtype = self.covered.covers(window, step), np.dtype(self.header.bands[0].dtype)
        if not inside.any():
            return np.zeros((len(indexes), *inside.shape), dtype), inside
        image, valid = self.sample(thinned_grid(self.grid, window, step))
        values = image[list(indexes)]
        return (values if dtype.kind == "f" else np.rint(values)).astype(dtype), inside & valid

    def reaches(self, window: Window) -> bool:
        return bool(len(self.covered.touching(window)))


def from_geodataset(dataset: GeoDataset) -> list[Delivery]:
    """One delivery, or one for each date if the dataset shows the same ground on several."""
    index = dataset.index
    if not len(index):
        raise InputError(f"The {type(dataset).__name__} dataset is empty.")
    days = (
        dict(list(index.groupby(index.index.left.date))) if isinstance(index.index, pd.IntervalIndex) else {}
    )
    if len(days) < 2 or not _repeats(gpd.GeoSeries([rows.union_all() for rows in days.values()])):
        return [_delivery(dataset, index, _ALWAYS, "")]
    return [
        _delivery(dataset, rows, slice(rows.index.left.min(), rows.index.right.max()), f"_{day}")
        for day, rows in days.items()
    ]


def _repeats(footprints: gpd.GeoSeries) -> bool:
    """Whether images show much of the same ground, as dates do and tiles do not."""
    return shapely.area(footprints.to_numpy()).sum() >= 1.5 * footprints.union_all().area


def _delivery(dataset: GeoDataset, index: gpd.GeoDataFrame, time: slice, suffix: str) -> Delivery:
    raster, name = _Queried(dataset, index, time), f"{type(dataset).__name__}{suffix}"
    inner = index.geometry.iloc[0].representative_point()
    col, row = (int(place) for place in ~raster.grid.transform @ (inner.x, inner.y))
    count = len(raster.sample(raster.grid.crop(Window(col, row, 1, 1)))[0])
    check_limits(raster.grid, count, "float32", name)
    # TorchGeo drops what the files say about their bands, their dates and their clouds.
    files = {leaf: _files(leaf, time) for leaf in _leaves(dataset) if _has_image(leaf)}
    stacked = [leaf for leaf in _leaves(dataset, stacked=True) if leaf in files]
    bands = [band for leaf in stacked for band in _bands(leaf, files[leaf], raster.key)]
    if len(bands) != count:
        bands = [Band("", "float32")] * count
    elif _is_transformed(dataset):
        bands = [Band(band.name, "float32", nanometres=band.nanometres) for band in bands]
    elif len({band.dtype for band in bands}) > 1:
        bands = [replace(band, dtype="float32") for band in bands]
    found = [one for ones in files.values() for one in ones]
    stored = found[0].rasters[0].header if found else Header(raster.grid, ())
    raster.header = replace(stored, grid=raster.grid, bands=tuple(bands))
    raster.files = tuple(file for one in found for file in one.files)
    dates = {one.date for one in found}
    if isinstance(dataset, RasterDataset) and (
        _repeats(index.geometry) if len(dates) > 1 else dates == {None} and index.geometry.duplicated().any()
    ):
        raise InputError(
            f"The {name} dataset lays several images of the same ground over each other. "
            "Pass its folder instead, or give it a filename_regex with a date."
        )
    return Delivery(
        name,
        name,
        (raster,),
        product="/".join([*(one.product for one in found[:1]), *(type(leaf).__name__ for leaf in stacked)]),
        date=dates.pop() if len(dates) == 1 else None,
        clouds=tuple(replace(clouds, alone=len(found) == 1) for one in found for clouds in one.clouds),
        numbered=any(getattr(leaf, "separate_files", False) for leaf in stacked),
    )


def _files(leaf: GeoDataset, time: slice) -> list[Delivery]:
    """The files that a dataset lists for a span of time, as rsgeo itself would open them."""
    if "filepath" not in leaf.index:
        return []
    rows = leaf.index[leaf.index.index.overlaps(pd.Interval(time.start, time.stop, "both"))]
    found = Finder([str(path) for path in rows["filepath"]], bands=False).deliveries()
    return [one for _, one in found if isinstance(one, Delivery)]


def _bands(leaf: GeoDataset, files: Sequence[Delivery], key: str) -> list[Band]:
    if hasattr(leaf, "scene"):
        return [Band(name, "float32") for name in (leaf.scene.band_names if key == "bands" else COLOURS)]
    names = getattr(leaf, "bands", None) or ()
    stored = files[0].rasters[0].header.bands if files else [Band("", "float32")] * len(names)
    if getattr(leaf, "separate_files", False):
        return [replace(stored[0], name=name) for name in names]
    if not names:
        return list(stored)
    numbers = getattr(leaf, "band_indexes", None) or range(1, len(names) + 1)
    return [replace(stored[number - 1], name=name) for number, name in zip(numbers, names, strict=True)]

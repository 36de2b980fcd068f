"""Scenes and maps as TorchGeo datasets, sampled in whole pixels."""

import copy
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import torch
from affine import Affine
from rasterio.crs import CRS
from rasterio.windows import Window
from torch.utils.data import DataLoader
from torchgeo.datasets import GeoDataset, IntersectionDataset, RasterDataset, UnionDataset, concat_samples
from torchgeo.datasets.utils import GeoSlice
from torchgeo.samplers import SpatialSampler

from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.core.mapfile import read_map
from rsgeo.scene.io.geodatasets import footprint, grid_of, query_of
from rsgeo.scene.opening import open_scenes
from rsgeo.scene.reader import Scene

Sample = dict[str, Any]


class _Composable(GeoDataset):
    """TorchGeo's own `&` and `|` would stack the rows of `valid`, and take the brighter of two pixels."""

    def __and__(self, other: GeoDataset) -> IntersectionDataset:
        return _Intersection(_operand(self), _operand(other), collate_fn=_stacked)

    def __or__(self, other: GeoDataset) -> UnionDataset:
        return _Union(_operand(self), _operand(other), collate_fn=_first_valid)


class _Intersection(_Composable, IntersectionDataset):
    pass


class _Union(_Composable, UnionDataset):
    pass


def _operand(dataset: GeoDataset) -> GeoDataset:
    """A scene as a north-up copy, since TorchGeo changes the datasets that it combines."""
    if not isinstance(dataset, SceneDataset):
        return dataset
    grid = dataset.scene.grid
    if grid.transform.b == grid.transform.d == 0 and grid.transform.a > 0 > grid.transform.e:
        return SceneDataset(dataset.scene)
    side = abs(grid.transform.determinant) ** 0.5
    return SceneDataset(dataset.scene.onto(Grid.around(grid.crs, grid.bounds, (side, side))))


def _stacked(samples: Sequence[Sample]) -> Sample:
    """The bands of all samples, valid where all are."""
    first = {key: sample[key] for sample in samples[::-1] for key in ("window", "transform") if key in sample}
    valid = torch.stack([sample["valid"] for sample in samples if "valid" in sample]).all(dim=0)
    rest = [{key: value for key, value in one.items() if key not in (*first, "valid")} for one in samples]
    return concat_samples(rest) | first | {"valid": valid}


def _first_valid(samples: Sequence[Sample]) -> Sample:
    """Each pixel from the first sample in which it is valid."""
    merged = copy.copy(samples[0])
    for sample in samples[1:]:
        for key in {"image", "bands", "valid"} & merged.keys() & sample.keys():
            if merged[key].shape != sample[key].shape:
                raise InputError("Scenes joined with | must have the same bands. Use & to stack others.")
        if "valid" in merged and "image" in sample:
            seen = merged["valid"]
            merged |= {
                key: torch.where(seen, merged[key], sample[key])
                for key in ("image", "bands")
                if key in sample
            }
            merged["valid"] = seen | sample.get("valid", True)
        merged = sample | merged
    return merged


class SceneDataset(_Composable):
    """A scene, or any one input of `open_scenes`. Queries are in its CRS and snap to its pixels.

    A box in map coordinates cannot name a window of a rotated grid, so those are queried in pixels.
    The scene is warped only if its `crs` or `res` is changed, as combining it with another may do.
    """

    def __init__(self, scene: Any) -> None:
        super().__init__()
        scenes = [scene] if isinstance(scene, Scene) else open_scenes(scene)[0]
        if len(scenes) > 1:
            raise InputError(f"A SceneDataset holds one scene, not {len(scenes)}. Join several with | or &.")
        self.scene, grid = scenes[0], scenes[0].grid
        upright = grid.transform.b == grid.transform.d == 0
        self.grid = grid if upright else Grid(None, Affine.identity(), grid.width, grid.height)
        self._res = abs(self.grid.transform.a), abs(self.grid.transform.e)
        self.paths = list(self.scene.files)
        always = pd.IntervalIndex.from_tuples([(pd.Timestamp.min, pd.Timestamp.max)], "both", "datetime")
        self.index = gpd.GeoDataFrame(
            index=always, geometry=[shapely.box(*self.grid.bounds)], crs=self.grid.crs
        )
        self._native = self.crs, self._res

    def query(self, window: Window) -> GeoSlice:
        """The query that gives exactly this window of the scene's grid."""
        return query_of(self.grid.crop(window))

    def __getitem__(self, query: GeoSlice) -> Sample:
        """`image` uint8 [3,H,W], `bands` float32 [B,H,W], `valid` bool [H,W], and where they lie."""
        x, y, _ = self._disambiguate_slice(query)
        box = shapely.box(x.start, y.start, x.stop, y.stop)
        if not shapely.intersection(self.index.geometry.iloc[0], box).area:
            raise IndexError(f"{query} holds no pixel of {self.scene.source}, which spans {self.bounds}")
        crs = self.crs and CRS.from_user_input(self.crs)
        wanted = Grid.around(crs, box.bounds, (x.step, y.step))
        if (self.crs, (x.step, y.step)) == self._native:
            corners = [~self.grid.transform @ corner for corner in ((x.start, y.start), (x.stop, y.stop))]
            left, top = (round(min(pair)) for pair in zip(*corners, strict=True))
            scene, window = self.scene, Window(left, top, wanted.width, wanted.height)
        else:
            scene, window = self.scene.onto(wanted), wanted.window
        block = scene.read(window)
        return {
            "image": torch.from_numpy(block.rgb).permute(2, 0, 1),
            "bands": torch.from_numpy(block.bands),
            "valid": torch.from_numpy(block.valid),
            "window": torch.tensor(window.flatten()),
            "transform": torch.tensor(scene.grid.crop(window).transform[:6], dtype=torch.float64),
        }


class MapDataset(RasterDataset):
    """A map's GeoTIFF as masks to train on. `mask` counts the legend's classes from 1, and 0 is nodata."""

    is_image = False

    def __init__(self, path: str | Path) -> None:
        file = read_map(path)
        if file.grid.crs is None:
            raise InputError(
                f"{path} has no coordinate system, which TorchGeo needs. Georeference the image."
            )
        super().__init__(file.path)
        self.classes = ["nodata", *(land.name for land in file.legend)]
        self._codes = pd.Index([land.code for land in file.legend])

    def __getitem__(self, query: GeoSlice) -> Sample:
        codes = super().__getitem__(query)["mask"]
        places = self._codes.get_indexer(codes.numpy().ravel()) + 1
        return {"mask": torch.from_numpy(places).long().reshape(codes.shape)}


class PixelGridSampler(SpatialSampler):
    """Chips of `size` pixels that cover every valid pixel once. Those at the far edges overhang, to stack."""

    strategy = "sequential"

    def __init__(self, dataset: GeoDataset, size: int, windows: Sequence[Window] | None = None) -> None:
        """`windows` of the dataset's grid choose the chips instead, each by its top left corner."""
        super().__init__(dataset)
        self.grid = dataset.grid if isinstance(dataset, SceneDataset) else grid_of(dataset)
        if windows is None and isinstance(dataset, SceneDataset):
            windows = dataset.scene.windows(size)
        elif windows is None:
            covered = footprint(dataset.index, self.grid)
            windows = [one for one in self.grid.windows(size) if covered.covers(one).any()]
        self.windows = [Window(one.col_off, one.row_off, size, size) for one in windows]

    def __iter__(self) -> Iterator[tuple[slice, slice]]:
        return (query_of(self.grid.crop(window))[:2] for window in self.windows)

    def __len__(self) -> int:
        return len(self.windows)


def load_chips(
    scene: Scene, size: int, batch: int, windows: Sequence[Window] | None = None
) -> Iterator[tuple[list[Window], np.ndarray, np.ndarray]]:
    """Batches of a scene's chips, as their windows, rgb uint8 [N,H,W,3] and valid [N,H,W]."""
    dataset = SceneDataset(scene)
    for chips in DataLoader(dataset, batch, sampler=PixelGridSampler(dataset, size, windows)):
        places = [Window(*window) for window in chips["window"].tolist()]
        yield places, chips["image"].permute(0, 2, 3, 1).contiguous().numpy(), chips["valid"].numpy()

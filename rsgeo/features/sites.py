"""What features are read from: the dates and layers of one place, or an example picture."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from affine import Affine
from rasterio.windows import Window

from rsgeo.core.grid import Grid
from rsgeo.scene import Block, Layer, Scene


@dataclass(frozen=True, eq=False)
class Picture:
    """An example image, read like a scene."""

    rgb: np.ndarray

    def read(self, window: Window, step: int = 1) -> Block:
        rows, cols = (np.arange(start, stop, step) for start, stop in window.toranges())
        height, width = self.rgb.shape[:2]
        valid = ((rows >= 0) & (rows < height))[:, None] & (cols >= 0) & (cols < width)
        rgb = self.rgb[rows.clip(0, height - 1)[:, None], cols.clip(0, width - 1)] * valid[..., None]
        return Block(colours(rgb), rgb, valid)


Image = Scene | Picture


@dataclass(frozen=True, eq=False)
class Site:
    """Images of one place, each under its number in the stack, and further layers, all on one grid.

    `key` names its pixels in memory, also on a cluster's workers.
    """

    grid: Grid
    dates: dict[int, Image]
    layers: tuple[Layer, ...] = ()
    key: str = field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def of_picture(cls, rgb: np.ndarray) -> Site:
        return cls(Grid(None, Affine.identity(), rgb.shape[1], rgb.shape[0]), {0: Picture(rgb)})

    @property
    def scenes(self) -> list[Scene]:
        return [image for image in self.dates.values() if isinstance(image, Scene)]

    def on_dates(self, numbers: Sequence[int]) -> Site:
        """The same place with the other dates left out."""
        return Site(self.grid, {number: self.dates[number] for number in numbers}, self.layers, self.key)

    def is_empty(self, window: Window) -> bool:
        return all(scene.is_empty(window) for scene in self.scenes)


class Marked(NamedTuple):
    """The rows and columns [n, 2] of some pixels of one site."""

    site: Site
    places: np.ndarray


class Cells(NamedTuple):
    """Some cells' features [N, D], a valid pixel [N, 2] of each, and how unlike its neighbours each is."""

    features: np.ndarray
    places: np.ndarray
    contrast: np.ndarray

    def at(self, rows: np.ndarray | slice) -> Cells:
        return Cells(*(values[rows] for values in self))

    def shuffled(self, seed: int, most: int | None = None) -> Cells:
        return self.at(np.random.default_rng(seed).permutation(len(self.places))[:most])


def place_keys(places: np.ndarray) -> np.ndarray:
    """One number for each row and column [N, 2]."""
    return places.astype(np.int64) @ (2**24, 1)


def colours(rgb: np.ndarray) -> np.ndarray:
    """uint8 [H, W, 3] as bands [3, H, W] from 0 to 1."""
    return np.moveaxis(rgb, 2, 0) * np.float32(1 / 255)


def gather(marked: Sequence[Marked], side: int, offset: int = 0) -> list[tuple[Marked, np.ndarray]]:
    """Regroup pixels by site and by squares of `side` pixels that start at `-offset`.

    Each group comes with the positions of its pixels among all that were marked, end to end.
    """
    if not sum(len(item.places) for item in marked):
        return []
    sites = list(dict.fromkeys(item.site for item in marked))
    numbers = {site: number for number, site in enumerate(sites)}
    site = np.repeat([numbers[item.site] for item in marked], [len(item.places) for item in marked])
    places = np.concatenate([item.places for item in marked]).astype(int)
    squares = np.vstack([(places.T[::-1] + offset) // side, site])
    order = np.lexsort(squares)
    groups = np.split(order, np.flatnonzero(np.diff(squares[:, order]).any(0)) + 1)
    return [(Marked(sites[site[group[0]]], places[group]), group) for group in groups]

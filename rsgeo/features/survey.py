"""A bounded, even sample of a site's tiles, and the describer that is learnt from it."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window

from rsgeo.core.arrays import spread_order
from rsgeo.core.errors import InputError
from rsgeo.core.windows import coarsened, grown, scaled
from rsgeo.core.workers import Workers
from rsgeo.features import fusion
from rsgeo.features.cells import CELLS, Describer, spectra_of
from rsgeo.features.layers import LayerAxes, read_cells
from rsgeo.features.sites import Site
from rsgeo.features.tiles import MARGIN, STRIDE, TileReader
from rsgeo.scene import Block, Layer
from rsgeo.solvers.axes import Axes, spectral_axes, token_axes

MOST_TILES = 96
PIXELS = 8000
LOOKED_AT = 3000
"""Pixels from which the axes of the descriptors are learnt."""


class Look(NamedTuple):
    """A sampled window of tokens, its number of valid pixels, and some of those [n, 2] in random order.

    For each date, `dates` has their spectra, their differences from nearby pixels, and their tokens.
    """

    window: Window
    ground: int
    places: np.ndarray
    dates: list[tuple[np.ndarray, ...]]


@dataclass(frozen=True)
class Survey:
    """`windows` are the sampled windows of tokens, which are `whole` if they cover all the ground."""

    windows: list[Window]
    whole: bool
    places: list[np.ndarray]
    """For each window, pixels in proportion to its ground."""

    def holds(self, tokens: np.ndarray) -> np.ndarray:
        """Whether each token [N, 2] is in a sampled window."""
        low, high = np.array([window.toranges() for window in self.windows]).transpose(2, 0, 1)
        return ((tokens[:, None] >= low) & (tokens[:, None] < high)).all(2).any(1)


def survey(
    site: Site, area: Window, tiles: TileReader, bands: str, workers: Workers, most: int = MOST_TILES
) -> tuple[Survey, list[tuple[np.ndarray, ...]]]:
    """Encode at most about `most` tiles of an area. Also returns, for each date, what `Look.dates` holds."""
    cores = (core for core in _scattered(area, tiles.token) if not site.is_empty(scaled(core, tiles.token)))
    batch = list(itertools.islice(cores, most + 1))
    whole, looks = len(batch) <= most, list[Look]()
    while batch:
        quota = math.ceil(2 * PIXELS / len(batch))
        look = partial(_look, site, area, tiles, bands, whole, quota)
        looks += filter(None, workers.map("Encoding the image", look, batch))
        batch = list(itertools.islice(cores, most * (len(looks) < most / 2)))
    if not looks:
        return Survey([], whole, []), []
    density = min(PIXELS / sum(look.ground for look in looks), 1)
    places = [look.places[: math.ceil(look.ground * density)] for look in looks]
    share = LOOKED_AT / PIXELS if density < 1 else 1
    dates = [
        tuple(
            np.concatenate(
                [
                    look.dates[date][part][: math.ceil(share * len(own))]
                    for look, own in zip(looks, places, strict=True)
                    if look.dates[date]
                ]
            )
            for part in range(3)
        )
        if any(look.dates[date] for look in looks)
        else ()
        for date in range(len(site.dates))
    ]
    return Survey([look.window for look in looks], whole, places), dates


def fit_describer(
    site: Site,
    sample: Survey,
    dates: list[tuple[np.ndarray, ...]],
    tiles: TileReader,
    bands: str,
    workers: Workers,
) -> Describer:
    """Learn the axes of each date, then how dates are joined, then the axes of each layer."""
    for scene, found in zip(site.scenes, dates, strict=True):
        if not found:
            raise InputError(f"{scene.source} has no clear pixel on the others' ground. Leave it out.")
    spectral = tuple(spectral_axes(spectra, steps) for spectra, steps, _ in dates)
    none = Axes(np.empty(0, np.float32), np.empty((0, 0), np.float32))
    deep = tuple(token_axes(tokens) if tokens.size else none for *_, tokens in dates)
    deep = deep if any(axes.matrix.size for axes in deep) else ()
    describer = Describer(tiles, bands, spectral, deep)
    tasks = list(zip(sample.windows, sample.places, strict=True))

    def sampled(describer: Describer, site: Site) -> tuple[np.ndarray, np.ndarray]:
        found = list(workers.map("Sampling the scene", partial(_describe, describer, site), tasks))
        return np.concatenate([cells for cells, _ in found]), np.concatenate([valid for _, valid in found])

    if len(dates) > 1:
        cells, present = zip(*(sampled(describer, site.on_dates([date])) for date in site.dates), strict=True)
        parts = [
            np.split(one, [axes.matrix.shape[1]], axis=1) for one, axes in zip(cells, spectral, strict=True)
        ]
        joins = (
            fusion.Fusion.fit([part[number] for part in parts], np.transpose(present), count)
            for number, count in enumerate(fusion.AXES[: 1 + bool(deep)])
        )
        describer = replace(describer, fusion=tuple(joins))
    if site.layers:
        image, _ = sampled(describer, site)
        values = zip(
            *workers.map("Reading the layers", partial(_layers, site, tiles.token), tasks), strict=True
        )
        layers = tuple(LayerAxes.fit(np.concatenate(v), image) for v in values)
        given = sum(isinstance(layer, Layer) for layer in site.layers)
        describer = replace(describer, layers=layers[:given], alteration=layers[given:])
    return describer


def _scattered(area: Window, token: int) -> Iterator[Window]:
    """The cores of an area's tiles, in an order whose every beginning is spread evenly (R2 dither)."""
    tiles = coarsened(area, STRIDE * token)
    rows, cols = np.mgrid[tiles.toslices()].reshape(2, -1)
    for tile in spread_order(rows, cols):
        yield Window(int(cols[tile]) * STRIDE, int(rows[tile]) * STRIDE, STRIDE, STRIDE)


def _look(
    site: Site, area: Window, tiles: TileReader, bands: str, whole: bool, quota: int, core: Window
) -> Look | None:
    token, pixels = tiles.token, scaled(core, tiles.token)
    blocks = [image.read(pixels) for image in site.dates.values()]
    corner = np.array([pixels.row_off, pixels.col_off])
    rows, cols = np.ogrid[pixels.toslices()]
    (top, bottom), (left, right) = area.toranges()
    valid = np.any([block.valid for block in blocks], 0)
    valid &= (rows >= top) & (rows < bottom) & (cols >= left) & (cols < right)
    # The middle of a tile is described without encoding its neighbours.
    rim = (MARGIN + 2) * token
    middle = np.pad(valid[rim:-rim, rim:-rim], rim)
    window, valid = (core, valid) if whole or not middle.any() else (grown(core, -MARGIN - 1), middle)
    ground = np.flatnonzero(valid)
    if not len(ground):
        return None
    rng = np.random.default_rng(core.flatten())
    inner = np.column_stack(np.divmod(rng.choice(ground, min(quota, len(ground)), replace=False), len(valid)))
    beside = (inner + token // CELLS * rng.choice([-1, 1], inner.shape)).clip(0, len(valid) - 1)

    def spectra(block: Block, at: np.ndarray) -> np.ndarray:
        where = at[None, :, 0], at[None, :, 1]
        return spectra_of(Block(block.bands[:, *where], block.rgb[where], block.valid[where]), bands)[:, 0].T

    dates: list[tuple[np.ndarray, ...]] = []
    for date, block in zip(site.dates, blocks, strict=True):
        clear = np.flatnonzero(block.valid[*inner.T])[: quota // 2 + 1]
        if not len(clear):
            dates.append(())
            continue
        own = spectra(block, inner[clear])
        steps = (own - spectra(block, beside[clear])) * block.valid[*beside[clear].T][:, None]
        shallow = bands == "embedding" or date not in fusion.encoded_dates(site)
        tokens = own[:, :0] if shallow else tiles.raw(site, date, inner[clear] + corner)
        dates.append((own, steps, tokens))
    return Look(window, len(ground), inner + corner, dates)


def _describe(
    describer: Describer, site: Site, task: tuple[Window, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    cells, valid = describer.sample(site, *task)
    return cells.features, valid


def _layers(site: Site, token: int, task: tuple[Window, np.ndarray]) -> list[np.ndarray]:
    window, places = task
    pixels, cell = scaled(window, token), token // CELLS
    own = (places - (pixels.row_off, pixels.col_off)) // cell
    return [read_cells(layer, pixels, cell)[*own.T] for layer in site.layers]

"""The ground that class names are compared with: a few varied windows of a scene, at two scales.

The solver carries their evidence to the rest of the scene, so the cost does not grow with its size.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window

from rsgeo.core.grid import Grid
from rsgeo.core.legend import Legend
from rsgeo.core.windows import central_pixels
from rsgeo.core.workers import Workers
from rsgeo.encoders import Encoder, FeatureCache, Readout
from rsgeo.encoders.prompts import class_texts
from rsgeo.encoders.readout import Features
from rsgeo.features import glossary, looks, prompts
from rsgeo.features.sites import Site
from rsgeo.features.tiles import encode_cached
from rsgeo.scene import Block, Scene
from rsgeo.solvers.picking import varied
from rsgeo.solvers.task import CLIP_LOGIT_SCALE

SIDE = 14
"""Patches along one side of a window."""
WINDOWS = 24
"""More add mostly odd ground, and name the scene no better."""
SPREAD = 3
"""How unlike the two sides of a scene count, beside a typical spectral difference of 1."""
FINEST_PATCH = 8
"""In pixels. Enlarged further, the image is too blurred to name."""
LEAST_METRES = 1.2
"""Of a patch. A window of smaller ones shows too little of a roof or a road to name it."""
BIAS = 0.4
"""The part of a name's mean logit that is taken to be CLIP's liking for the word, not the scene's content."""


class Patches(NamedTuple):
    """A valid pixel [T, 2] near the middle of each patch, CLIP's features [T, D] and the `looks` [T, 4]."""

    places: np.ndarray
    aligned: np.ndarray
    looks: np.ndarray

    def at(self, rows: np.ndarray) -> Patches:
        return Patches(*(values[rows] for values in self))

    def logits(self, encoder: Encoder, legend: Legend) -> np.ndarray:
        """[T, K] what the names say of each patch."""
        if not len(self.places):
            return np.empty((0, len(legend)), np.float32)
        texts = class_texts(encoder, glossary.explained(legend), prompts.PATCH_PROMPTS)
        said = CLIP_LOGIT_SCALE * self.aligned.astype(np.float32) @ texts.T
        return said - BIAS * said.mean(0) + looks.suitability(self.looks, looks.expected(encoder, legend))


def read_patches(
    site: Site,
    encoder: Encoder,
    cache: FeatureCache,
    spectra: np.ndarray,
    places: np.ndarray,
    workers: Workers,
    count: int = WINDOWS,
) -> Patches:
    """The patches of `count` windows around some of the sampled `places`, whose `spectra` differ."""
    # Deep features would choose other windows in each precision, and so give another map.
    position = SPREAD * places / np.sqrt(np.prod(np.ptp(places, axis=0) + 1.0))
    centres = places[varied(np.hstack([spectra, position], dtype=np.float32), count)]
    windows: dict[tuple[Window, int], int] = {}
    for number, centre in enumerate(centres.tolist()):
        side, turn = SIDE * finest_patch(site.grid) * (1 + number % 2), number // 2
        top, left = (
            max(0, min(at - side // 2, end - side)) for at, end in zip(centre, site.grid.shape, strict=True)
        )
        windows.setdefault((Window(left, top, side, side), turn % 4), turn)
    tasks = [(window, turn) for (window, _), turn in windows.items()]
    found = workers.map("Reading the names", partial(_read, site, encoder, cache), tasks)
    return Patches(*map(np.concatenate, zip(*found, strict=True)))


def finest_patch(grid: Grid) -> int:
    """Pixels along the side of the smaller patches: more in drone imagery, if their windows fit the scene."""
    patch, metres = FINEST_PATCH, grid.resolution or 1.0
    while patch < 4 * FINEST_PATCH and patch * metres < LEAST_METRES and 4 * SIDE * patch <= min(grid.shape):
        patch *= 2
    return patch


def _read(site: Site, encoder: Encoder, cache: FeatureCache, task: tuple[Window, int]) -> Patches:
    """With each turn, the window is rotated and a stack's next date is read, so that errors average out."""
    window, turn = task
    step = max(1, window.width // (SIDE * 4 * FINEST_PATCH))
    dates = [(image, image.read(window, step)) for image in site.dates.values()]
    most = max(block.valid.sum() for _, block in dates)
    clear = [(image, block) for image, block in dates if block.valid.sum() >= 0.95 * most]
    image, block = clear[turn % len(clear)]
    bands = image.band_names if isinstance(image, Scene) else ()
    rgb = looks.natural_colour(block, bands)
    turned = Block(block.bands, *(np.rot90(plane, turn).copy() for plane in (rgb, block.valid)))
    readout = Readout(SIDE * encoder.patch_size, embedding=False, aligned=True)
    aligned = np.rot90(encode_cached(encoder, cache, readout, turned, half_precision)["aligned"], -turn)
    patches, pixels = central_pixels(block.valid, len(rgb) // SIDE)
    return Patches(
        step * pixels + np.array([window.row_off, window.col_off]),
        aligned.reshape(SIDE * SIDE, -1)[patches],
        looks.measure(block, bands, rgb)[*pixels.T],
    )


def half_precision(features: Features) -> Features:
    return {name: values.astype(np.float16) for name, values in features.items()}

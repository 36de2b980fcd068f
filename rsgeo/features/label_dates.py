"""On which dates an undated label holds, where the ground under it changed."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from rasterio.windows import Window

from rsgeo.features.alteration import Alteration
from rsgeo.features.cells import spectra_of
from rsgeo.labels import Labels
from rsgeo.scene import Scene

log = logging.getLogger(__name__)

PIXELS = 20_000
"""How many of the labels' pixels are examined, unless there are more labels."""
SQUARE = 256
CHANGED_SHARE = 0.2
"""A polygon is not used on a date on which so much of it is something else."""
LEAD = 0.5
"""How much better a pixel must fit a later date to have been labelled on that one."""


def with_dates(labels: Labels, scenes: Sequence[Scene], steps: Sequence[Alteration | None]) -> Labels:
    """The labels with `holds` set. `steps` compare each of the scenes, which share a grid, with the next.

    A pixel holds on the date on which it best fits its class, and on those before and after until the
    imagery changes. Beyond that it holds only where it still looks most like its class.
    """
    footprints = labels.footprints(scenes[0].grid, ~labels.dated)
    if not footprints:
        return labels
    most = max(PIXELS // len(footprints), 1)
    thinned = [np.column_stack([f.rows, f.cols])[:: -(-len(f.rows) // most)] for f in footprints]
    rows = np.repeat([footprint.row for footprint in footprints], [*map(len, thinned)])
    spectra, changed = _read(np.concatenate(thinned), scenes, steps)
    if not changed.any():
        return labels
    stable = ~changed.any(1)
    fits = np.column_stack([_fit(values, labels.indices[rows], stable) for values in spectra])
    best = (np.nan_to_num(fits, nan=-np.inf) + LEAD * (np.arange(len(scenes)) == 0)).argmax(1)
    periods = np.pad(changed.cumsum(1), ((0, 0), (1, 0)))
    wrong = (periods != periods[np.arange(len(rows)), best, None]) & (fits <= 0)
    shares = np.zeros((len(labels.table), len(scenes)))
    np.add.at(shares, rows, wrong / np.bincount(rows)[rows, None])
    holds = (shares < CHANGED_SHARE) | (shares == shares.min(1, keepdims=True))
    for scene, count in zip(scenes, (~holds).sum(0), strict=True):
        if count:
            log.warning(
                "%d undated label(s) lie on ground that changed, and fit another date but not %s. They are "
                "not used there. See the note field of the shots layer, or give the labels a date field.",
                count,
                scene.name,
            )
    return replace(labels, holds=holds)


def _read(
    places: np.ndarray, scenes: Sequence[Scene], steps: Sequence[Alteration | None]
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each date's spectra [N, B] at some pixels, NaN in gaps, and whether each step changed [N, steps]."""
    spectra = [np.empty((len(places), len(scene.band_names)), np.float32) for scene in scenes]
    changed = np.zeros((len(places), len(steps)), bool)
    for square in np.unique(places // SQUARE, axis=0):
        inside = np.flatnonzero((places // SQUARE == square).all(1))
        corner, end = places[inside].min(0), places[inside].max(0) + 1
        window, at = (
            Window(*corner[::-1].tolist(), *(end - corner)[::-1].tolist()),
            (places[inside] - corner).T,
        )
        for scene, values in zip(scenes, spectra, strict=True):
            block = scene.read(window)
            bands = spectra_of(block, "embedding" if scene.kind == "embedding" else "all")
            values[inside] = np.where(block.valid, bands, np.nan)[:, *at].T
        for number, step in enumerate(steps):
            changed[inside, number] = step is not None and step.ratio(window)[*at] > 1
    return spectra, changed


def _fit(spectra: np.ndarray, classes: np.ndarray, stable: np.ndarray) -> np.ndarray:
    """The log of each pixel's distance to another class over that to its own, as stable pixels show them.

    It is NaN in gaps. A class with no stable pixel is taken to be as far away as classes are from each other.
    """
    from scipy.spatial import KDTree

    seen = ~np.isnan(spectra).any(1)
    fits, judges = np.where(seen, 0.0, np.nan), stable & seen
    if not judges.any():
        return fits
    spread = np.sqrt(spectra[seen].var(0).sum()) + 1e-3
    for index in np.unique(classes[seen & ~stable]):
        asked = seen & ~stable & (classes == index)
        own, other = (
            KDTree(spectra[kind]).query(spectra[asked])[0] if kind.any() else spread
            for kind in (judges & (classes == index), judges & (classes != index))
        )
        fits[asked] = np.log((other + 0.1 * spread) / (own + 0.1 * spread))
    return fits

"""One descriptor from those of several dates, whichever of them are clear."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from rsgeo.core.arrays import pattern_keys
from rsgeo.features.sites import Site
from rsgeo.solvers.axes import pca

AXES = 24, 48
"""Kept of the dates' spectra, and of their deep features."""
ENCODED_DATES = 4
"""More add time, and tell classes apart no better than the other dates' spectra do."""
POWER = 0.5
"""An axis counts by this power of its variance, as in a single date."""
NOISE = 0.02
"""The variance of a descriptor that the axes leave unexplained."""


class Fusion(NamedTuple):
    """Probabilistic PCA of the dates' descriptors end to end, which needs no date to be present.

    `mean` [D] and `loadings` [D, A] have the rows of each date in turn, from `starts`.
    """

    starts: np.ndarray
    mean: np.ndarray
    loadings: np.ndarray
    gains: np.ndarray

    @classmethod
    def fit(cls, dates: Sequence[np.ndarray], present: np.ndarray, count: int) -> Fusion:
        """From the descriptors [N, D_d] of the same cells on each date, and [N, dates] which are present."""
        widths = [values.shape[1] for values in dates]
        known, values = np.repeat(present, widths, axis=1), np.hstack(dates)
        mean = (values * known).sum(0) / np.maximum(known.sum(0), 1)
        filled = (values - mean) * known
        for _ in range(1 if present.all() else 4):  # expectation-maximisation
            variances, directions = pca(filled, count)
            gains = variances**POWER / np.sqrt(np.sum(variances ** (2 * POWER)) + 1e-12)
            fusion = cls(np.cumsum([0, *widths]), mean, directions * np.sqrt(variances), np.ones_like(gains))
            scores = fusion(zip(range(len(dates)), dates, present.T, strict=True))
            filled = np.where(known, filled, scores @ fusion.loadings.T)
        return fusion._replace(gains=gains)

    def of_date(self, number: int) -> np.ndarray:
        """The loadings [D_d, A] of one date."""
        return self.loadings[slice(*self.starts[number : number + 2])]

    def __call__(self, dates: Iterable[tuple[int, np.ndarray, np.ndarray]]) -> np.ndarray:
        """[N, A] from each date's number, descriptors [N, D_d] and presence [N], one date at a time."""
        total, grams, seen = np.float32(0), [], []
        for number, values, present in dates:
            rows = slice(*self.starts[number : number + 2])
            total = total + (values - self.mean[rows]) @ self.loadings[rows] * present[:, None]
            grams.append(self.loadings[rows].T @ self.loadings[rows])
            seen.append(present)
        _, firsts, pattern = np.unique(pattern_keys(np.array(seen)), True, True)
        fused, stacked = np.empty_like(total), np.array(grams)
        groups = np.split(np.argsort(pattern, kind="stable"), np.cumsum(np.bincount(pattern))[:-1])
        for present, cells in zip(np.array(seen)[:, firsts].T, groups, strict=True):
            precision = stacked[present].sum(0) + NOISE * np.eye(len(self.gains), dtype=np.float32)
            fused[cells] = np.asarray(total)[cells] @ (np.linalg.inv(precision) * self.gains)
        return fused


def encoded_dates(site: Site) -> list[int]:
    """The dates that the deep model sees: the clearest of each of a few periods."""
    periods = np.array_split([*site.dates], min(len(site.dates), ENCODED_DATES))
    return [min(period, key=lambda date: getattr(site.dates[date], "cloud_share", 0)) for period in periods]

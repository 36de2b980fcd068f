"""How far two dates differ, beyond what light, season and sensor explain.

This is iteratively reweighted multivariate alteration detection (IR-MAD, Nielsen 2007). Canonical correlation
finds the mixtures of each date's bands that agree best, and the statistic is the length of their standardised
differences. Each round weighs a pixel by the chance that it is unchanged.
"""

import itertools
from dataclasses import dataclass, replace
from typing import ClassVar

import cv2
import numpy as np
from rasterio.windows import Window

from rsgeo.core.windows import grown, slices
from rsgeo.features.alignment import TILE, shared_tiles
from rsgeo.features.clearness import read_with_clearness
from rsgeo.scene import Block, Scene

TILES, PIXELS, LEAST_PIXELS = 64, 20_000, 50
"""The sample from which the statistic is learnt."""
ROUNDS = 10
MOST_VARIATES = 12
"""The rest of a hyperspectral image is mostly noise."""
NOISE = 0.01
"""The least noise of a band whose range is 1, so that identical images show no change."""
LEAST_THRESHOLD, LARGEST = 2.2, 10
"""In units of the statistic on quiet ground. Without the first, Otsu's method would split mere noise."""
CEILING = 4
"""The most that a pixel counts for, in thresholds, so that a stark change does not spread."""
RIM = 3
"""Pixels so near to a gap are often blended with it, so their neighbours speak for them."""
BLUR = 0.7
"""Differences of opposite sign cancel over this Gaussian: they come from one date being sharper."""
SCALES = 1, 3, 9
"""Standard deviations in pixels of the Gaussians over which the statistic is averaged."""


@dataclass(frozen=True, eq=False)
class Alteration:
    """The statistic of two scenes on one grid. It reads like a `Layer`, so a map can learn from it."""

    before: Scene
    after: Scene
    mean: np.ndarray
    matrix: np.ndarray
    """Takes both dates' centred bands, end to end, to the standardised differences."""
    correlation: float
    """Of the dates on unchanged ground. Where it is low, they cannot show that anything stayed the same."""
    tiles: list[Window]
    """Those that it was learnt from."""
    threshold: float = 1.0
    ceiling: float = np.inf

    name: ClassVar = "alteration"
    count: ClassVar = len(SCALES)
    files: ClassVar = ()

    @classmethod
    def fit(cls, before: Scene, after: Scene) -> Alteration | None:
        """None if the dates have next to no clear ground in common."""
        tiles, pixels, rng = [], [], np.random.default_rng(0)
        share = PIXELS / min(before.grid.width * before.grid.height, TILES * TILE**2)
        for tile, one, other in itertools.islice(shared_tiles(before, after), TILES):
            both = np.concatenate([one.bands, other.bands])[:, one.valid & other.valid].T
            tiles.append(tile)
            pixels.append(rng.permutation(both)[: max(LEAST_PIXELS, int(share * len(both)))].copy())
        if sum(map(len, pixels)) < LEAST_PIXELS:
            return None
        raw = cls(before, after, *irmad(np.concatenate(pixels), len(before.band_names)), tiles)
        values = np.concatenate([raw.ratio(tile).ravel() for tile in tiles])
        return replace(raw, threshold=_threshold(values[~np.isnan(values)]), ceiling=CEILING)

    def ratio(self, window: Window, step: int = 1) -> np.ndarray:
        """[H, W] the statistic over its threshold: above 1 where the imagery changed, and NaN in gaps."""
        if step == 1:
            return self._averaged(window, SCALES[:1])[0]
        one, other = self.before.read(window, step), self.after.read(window, step)
        return np.where(one.valid & other.valid, self._size(self._differences(one, other)), np.nan)

    def read(self, window: Window) -> np.ndarray:
        """[3, H, W] the logarithm of the ratio at each scale."""
        return np.log(self._averaged(window, SCALES) + 0.1)

    def _differences(self, one: Block, other: Block) -> np.ndarray:
        bands = np.concatenate([one.bands, other.bands]) - self.mean[:, None, None]
        return np.tensordot(self.matrix.T, bands, 1)

    def _size(self, differences: np.ndarray) -> np.ndarray:
        return np.minimum(np.linalg.norm(differences, axis=0) / self.threshold, self.ceiling)

    def _averaged(self, window: Window, scales: tuple[int, ...]) -> np.ndarray:
        seen = grown(window, 3 * (max(scales) + 1) + RIM)
        (one, first), (other, second) = (read_with_clearness(s, seen) for s in (self.before, self.after))
        valid = (one.valid & other.valid).astype(np.float32)
        weights = np.maximum(cv2.erode(valid, np.ones((2 * RIM + 1,) * 2)), 1e-6 * valid)
        size = self._size(_blurred(self._differences(one, other), weights, BLUR)) * (first * second) ** 2
        means = np.concatenate([_blurred(size[None], weights, scale) for scale in scales])
        return np.where(valid, means, np.nan)[:, *slices(window, seen)]


def _blurred(planes: np.ndarray, weights: np.ndarray, sigma: float) -> np.ndarray:
    """Weighted Gaussian means of planes [C, H, W]."""
    side = 2 * round(3 * sigma) + 1
    total, *sums = (cv2.GaussianBlur(one, (side, side), sigma) for one in (weights, *planes * weights))
    return np.array(sums) / np.maximum(total, 1e-12)


def irmad(pixels: np.ndarray, split: int) -> tuple[np.ndarray, np.ndarray, float]:
    """`Alteration`'s mean, matrix and correlation, from pixels whose first `split` bands are the earlier."""
    from scipy.special import chdtrc

    weights, dates = np.ones(len(pixels)), (np.s_[:split], np.s_[split:])
    count = min(split, pixels.shape[1] - split, MOST_VARIATES)
    for _ in range(ROUNDS):
        mean = np.average(pixels, 0, weights)
        covariance = np.cov(pixels.T, aweights=weights, bias=True) + NOISE**2 * np.eye(len(mean))
        first, second = (np.linalg.inv(np.linalg.cholesky(covariance[date, date])).T for date in dates)
        left, correlations, right = np.linalg.svd(first.T @ covariance[dates] @ second)
        matrix = np.vstack([first @ left[:, :count], -second @ right[:count].T])
        matrix /= np.sqrt(2 * (1 - correlations[:count]))
        weights = chdtrc(count, np.square((pixels - mean) @ matrix).sum(1)) + 1e-9
    return mean.astype(np.float32), (matrix / np.sqrt(count)).astype(np.float32), float(correlations[0])


def _threshold(values: np.ndarray) -> float:
    """Otsu's. The lower quartile stands for quiet ground, since most of a scene may have changed."""
    quiet = max(float(np.quantile(values, 0.25)), 1)
    levels = (255 * np.minimum(values / quiet / LARGEST, 1)).astype(np.uint8)
    return quiet * max(cv2.threshold(levels, 0, 255, cv2.THRESH_OTSU)[0] / 255 * LARGEST, LEAST_THRESHOLD)

"""Fill a band that is missing over part of a scene from the bands that are there."""

from dataclasses import dataclass

import numpy as np

from rsgeo.core.arrays import pattern_keys

_MOST_PIXELS = 50_000


@dataclass(frozen=True)
class Imputer:
    """Linear regression of any bands on any others, through their joint mean and covariance."""

    mean: np.ndarray
    covariance: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> Imputer:
        """From a sample [B,N] with NaN for gaps. A band that is never present is filled with 0."""
        values = values[:, :: values.shape[1] // _MOST_PIXELS + 1].astype(float)
        values[np.isnan(values).all(axis=1)] = 0
        whole = values[:, ~np.isnan(values).any(axis=0)]
        if whole.shape[1] <= len(values):  # too few to learn from: fill with each band's mean
            return cls(np.nanmean(values, axis=1), np.eye(len(values)))
        return cls(whole.mean(axis=1), np.atleast_2d(np.cov(whole)) + 1e-4 * np.eye(len(values)))

    def rescaled(self, gain: np.ndarray, shift: np.ndarray) -> Imputer:
        """The same regression for bands that are multiplied by `gain`, with `shift` added."""
        return Imputer(self.mean * gain + shift, self.covariance * np.outer(gain, gain))

    def arranged(self, order: list[int]) -> Imputer:
        return Imputer(self.mean[order], self.covariance[np.ix_(order, order)])

    def fill(self, values: np.ndarray, present: np.ndarray) -> np.ndarray:
        """`values` [B,N] with estimates wherever they are not `present`."""
        _, first, pattern = np.unique(pattern_keys(present), return_index=True, return_inverse=True)
        for number, known in enumerate(present[:, first].T):
            pixels = pattern == number
            weights = np.linalg.solve(self.covariance[known][:, known], self.covariance[known][:, ~known])
            deviation = values[np.ix_(known, pixels)] - self.mean[known, None]
            values[np.ix_(~known, pixels)] = self.mean[~known, None] + weights.T @ deviation
        return values

"""How far two dates' spectra differ, beyond what light, season and sensor explain.

Each date's bands are regressed on the other's, over ground that kept its class. The score is the
Mahalanobis length of both residuals, in units of its median on that ground.
"""

from typing import NamedTuple

import numpy as np

from rsgeo.solvers.axes import Axes, pca

MOST_AXES = 12
"""Of each date. The rest of a hyperspectral image is mostly noise."""
NOISE = 0.01
"""The least spread of a residual, in log brightness, so that identical images show no change."""
ROUNDS = 5
KEPT = 0.85
"""The share of pixels that each round fits. The others may have changed within their class."""


class Difference(NamedTuple):
    """`residuals` takes both dates' bands end to end."""

    residuals: Axes

    @classmethod
    def fit(cls, before: np.ndarray, after: np.ndarray) -> Difference:
        """From the log bands [N, B] of pixels that are thought to be unchanged."""
        bands = np.hstack([before, after]).astype(float)
        split, kept = before.shape[1], np.ones(len(bands), bool)
        first, second = (pca(one - one.mean(0), MOST_AXES)[1] for one in np.split(bands, [split], axis=1))
        own = np.pad(first, ((0, len(second)), (0, 0))), np.pad(second, ((split, 0), (0, 0)))
        for _ in range(ROUNDS):
            covariance, columns = np.cov(bands[kept].T, bias=True), []
            for x, y in (own, own[::-1]):
                ridge = x.T @ covariance @ x + NOISE**2 * np.eye(x.shape[1])
                residual = y - x @ np.linalg.solve(ridge, x.T @ covariance @ y)
                variances, directions = np.linalg.eigh(residual.T @ covariance @ residual)
                columns.append(residual @ directions / np.sqrt(variances + NOISE**2))
            axes = Axes(bands[kept].mean(0), np.hstack(columns))
            squares = np.square(axes(bands)).sum(1)
            kept = squares <= np.quantile(squares, KEPT)
        unit = np.sqrt(max(np.median(squares), 1))
        return cls(Axes(axes.mean.astype(np.float32), (axes.matrix / unit).astype(np.float32)))

    def __call__(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """[N] about 1 where nothing changed."""
        return np.linalg.norm(self.residuals(np.hstack([before, after])), axis=1)

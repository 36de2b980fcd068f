"""Kernel regression on a fixed set of anchors, so that its cost is linear in the number of units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

CHUNK_VALUES = 2**17
"""Kernel values held at a time: few enough to stay in a core's cache."""
JITTER = 2e-3
"""Keeps the kernel of equal anchors invertible in single precision."""


@dataclass(frozen=True, eq=False)
class Kernel:
    """k(x, a) = 1 + 1 / (1 + |(x - a) M|), for anchors a [A, D] and a `metric` M [D, D] or its diagonal."""

    anchors: np.ndarray
    metric: np.ndarray

    def scaled(self, points: np.ndarray) -> np.ndarray:
        """The points in the space where the kernel's distance is Euclidean."""
        return points @ self.metric if self.metric.ndim == 2 else points * self.metric

    def apply(self, points: np.ndarray, coefficients: np.ndarray, first: int = 0) -> tuple[np.ndarray, ...]:
        """k(points, anchors) @ coefficients [N, C], and each point's distance to the `first` anchors."""
        anchors = self.scaled(self.anchors)
        # With two more columns, one product gives the squared distances.
        left = np.column_stack([-2 * anchors, (anchors**2).sum(1), np.ones(len(anchors))]).astype(np.float32)
        weights = coefficients.T.astype(np.float32)
        result, nearest = np.empty((len(weights), len(points)), np.float32), np.zeros(len(points), np.float32)
        step = CHUNK_VALUES // len(anchors) + 1
        right = np.ones((step, left.shape[1]), np.float32)
        for start in range(0, len(points), step):
            rows, chunk = slice(start, start + step), right[: len(points) - start]
            chunk[:, :-2] = self.scaled(points[rows])
            chunk[:, -1] = np.einsum("nd,nd->n", chunk[:, :-2], chunk[:, :-2])
            values = left @ chunk.T
            np.sqrt(np.abs(values, out=values), out=values)  # rounding leaves some just below 0
            if first:
                nearest[rows] = values[:first].min(0)
            values += 1
            result[:, rows] = weights @ np.reciprocal(values, out=values)
        result += coefficients.sum(0).astype(np.float32)[:, None]
        return result.T, nearest

    @cached_property
    def whitening(self) -> np.ndarray:
        """[A, A], such that inner products of `features` approximate the kernel (Nystrom)."""
        anchors = self.scaled(self.anchors).astype(float)
        gram = similarity(squared_distances(anchors, anchors)) + JITTER * np.eye(len(anchors))
        return np.linalg.inv(np.linalg.cholesky(gram)).T

    def features(self, points: np.ndarray) -> np.ndarray:
        """[N, A] the points in the kernel's feature space."""
        return self.apply(points, self.whitening)[0]

    def gradients(self, points: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """[C N, D] of each column of `apply` at each point, in the scaled space."""
        points, anchors = self.scaled(points), self.scaled(self.anchors)
        distances = np.sqrt(squared_distances(points, anchors)) + 1e-2
        slopes = 1 / (distances * (1 + distances) ** 2)
        return np.concatenate(
            [slopes * column @ anchors - (slopes @ column)[:, None] * points for column in coefficients.T]
        )


def similarity(squares: np.ndarray) -> np.ndarray:
    """The kernel at these squared distances."""
    return 1 + 1 / (1 + np.sqrt(squares))


def squared_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    return ((points**2).sum(1)[:, None] - 2 * points @ others.T + (others**2).sum(1)).clip(0)


def scatter(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The sum of each row's outer product, by weight."""
    # The constant part of the kernel dwarfs the rest, so single precision holds only about the mean.
    total = weights.sum()
    mean = weights @ features / max(total, 1e-30)
    rows = (features - mean.astype(np.float32)) * np.sqrt(weights, dtype=np.float32)[:, None]
    return rows.T @ rows + total * np.outer(mean, mean).astype(float)


def ridge(features: np.ndarray, targets: np.ndarray, weights: np.ndarray, penalty: float) -> np.ndarray:
    """The b that minimises sum_i weights_i |features_i b - targets_i|^2 + penalty |b|^2."""
    precision = scatter(features, weights) + penalty * np.eye(features.shape[1])
    return np.linalg.solve(precision, features.T @ (weights[:, None] * targets).astype(float)).astype(
        np.float32
    )

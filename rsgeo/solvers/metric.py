"""Learns from the labels which features tell their classes apart."""

from collections.abc import Sequence

import numpy as np

from rsgeo.solvers.arrays import one_hot, softmax
from rsgeo.solvers.kernel import Kernel, similarity, squared_distances
from rsgeo.solvers.problem import Group, column_weights
from rsgeo.solvers.support import Support, ranks_within

JUDGES = 128
"""The most shots that are left out in turn."""
SHARPNESS = 8.0
"""From the scores of a left-out shot to its logits."""
MOST_STRETCH, HALF_STRETCH = 0.8, 1000
"""The share of a stretched metric that is learnt, and the number of points that give half of that."""


def group_weights(
    groups: Sequence[Group], support: Support, decay: float, noise: float, evidence: float
) -> np.ndarray:
    """Each column's weight: its group's posterior mean, by how well each label is predicted from the rest.

    `evidence` is the power of that likelihood. It is below 1 since nearby labels are not independent.
    """
    # One shot a label, since a cell is too easy to predict from another of its polygon.
    support = support[ranks_within(support.owners, support.order()) == 0]
    classes = len(np.unique(support.labels))
    support = support[support.draw(max(JUDGES // max(classes, 1), 2))]
    if not evidence or classes in (0, 1, len(support)):
        return column_weights(groups)
    parts = np.split(support.features, np.cumsum([group.width for group in groups])[:-1], axis=1)
    squares = np.array([squared_distances(part, part) for part in parts]) * (1 - np.eye(len(support)))
    y = one_hot(np.unique(support.labels, return_inverse=True)[1], classes)

    def log_likelihood(weights: np.ndarray) -> float:
        kernel = similarity(np.tensordot((decay * weights) ** 2 / (weights @ weights), squares, 1))
        inverse = np.linalg.inv(kernel + noise * np.eye(len(y)))
        left_out = y - inverse @ y / inverse.diagonal()[:, None]
        return np.log(softmax(SHARPNESS * left_out)[(y > 0) & (y.sum(0) > 1)]).sum()

    chosen = np.array([group.weights[int(np.argmax(group.prior))] for group in groups])
    for number, group in reversed(list(enumerate(groups))):
        if len(group.weights) > 1:
            trials = [np.where(np.arange(len(groups)) == number, weight, chosen) for weight in group.weights]
            posterior = softmax(np.array([group.prior]) + evidence * np.array([*map(log_likelihood, trials)]))
            chosen[number] = posterior[0] @ group.weights
    return column_weights(groups, chosen)


def stretched(kernel: Kernel, coefficients: np.ndarray, queries: np.ndarray, labels: float) -> np.ndarray:
    """The kernel's metric, stretched along the directions in which a fitted function changes most.

    This is one round of a recursive feature machine. It counts for more the more weight the `labels` have,
    and the queries' mean distance stays as it is.
    """
    strength, queries = MOST_STRETCH * labels / (labels + HALF_STRETCH), queries[:500]
    gradients, points = kernel.gradients(queries, coefficients), kernel.scaled(queries)
    values, directions = np.linalg.eigh(gradients.T @ gradients)
    stretch = directions * np.sqrt(strength * values.clip(0) / (values.mean() + 1e-30) + 1 - strength)
    stretch *= np.sqrt((points.var(0).sum() + 1e-9) / ((points @ stretch).var(0).sum() + 1e-9))
    return (kernel.scaled(np.eye(len(stretch))) @ stretch).astype(np.float32)

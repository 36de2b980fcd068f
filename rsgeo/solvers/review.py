"""Where a new label would teach most, and which of the given ones look wrong."""

import numpy as np

from rsgeo.solvers.picking import nearest_by_distance

CLEAR_SHARE = 0.3
RARITY = 0.5
"""A unit counts by this power of how rare its class is, since mean IoU counts small classes too."""
CANDIDATES, JUDGES = 600, 2000
NOISE = 0.05
SETTLED = 0.02
STRANGE = 3.0
"""What sure ground is worth, and ground unlike every shot, beside 1 for a tie between two classes."""
WITNESSES = 3
"""How many of a label's nearest fellows must all disagree with it."""
STRANGENESS = 1.4
"""How much nearer than its own class the other must be."""


def clear_of_edges(contrast: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Which cells a person can judge: those that differ least from their surroundings, for their class."""
    limits = np.zeros(classes.max(initial=0) + 1)
    for k in np.unique(classes):
        limits[k] = np.quantile(contrast[classes == k], CLEAR_SHARE)
    return contrast <= limits[classes]


def worth_labelling(
    root: np.ndarray, probabilities: np.ndarray, free: np.ndarray, count: int, first: np.ndarray
) -> np.ndarray:
    """Indices, best first, of the `free` units whose labels would remove most variance from unsure ground.

    Inner products of `root` [N, A] are the posterior covariance C. With each unit's doubt d, the next is the
    j with the largest d_j sum_i d_i C_ij^2 / (C_jj + noise), and C is then conditioned on it. The units
    `first` lead, whatever they are worth.
    """
    familiarity = probabilities.sum(1)
    shares = probabilities / (familiarity[:, None] + 1e-12)
    ranked = np.sort(shares, axis=1)
    doubt = 1 - ranked[:, -1] + (ranked[:, -2] if ranked.shape[1] > 1 else 0)
    doubt = doubt + SETTLED + STRANGE * (1 - 2 * familiarity).clip(0)
    doubt *= (shares @ (1 / (shares.mean(0) + 1e-2))) ** RARITY
    others = np.setdiff1d(np.flatnonzero(free), first)
    candidates = np.r_[first, others[np.argsort(-doubt[others], kind="stable")[: max(CANDIDATES, count)]]]
    own = root[candidates]
    judges = root[:JUDGES] * np.sqrt(doubt[:JUDGES, None], dtype=np.float32)
    # Every step needs only these two small matrices: C among the candidates, and sum_i d_i C_ij C_il.
    covariance, reach = own @ own.T, own @ (judges.T @ judges) @ own.T
    chosen: list[int] = []
    for turn in range(min(count, len(candidates))):
        worth = doubt[candidates] * reach.diagonal() / (covariance.diagonal() + NOISE)
        worth[chosen] = -np.inf
        chosen.append(j := turn if turn < len(first) else int(worth.argmax()))
        gain, column = covariance[j] / (covariance[j, j] + NOISE), reach[j].copy()
        column -= gain * column[j] / 2
        reach -= np.column_stack([gain, column]) @ np.vstack([column, gain])
        covariance -= np.outer(gain, covariance[j])
    return candidates[chosen]


def doubtful(points: np.ndarray, labels: np.ndarray) -> dict[int, int]:
    """The labelled points that lie among another class and far from their own, each with that class."""
    if len(points) <= WITNESSES:
        return {}
    neighbours, distances = nearest_by_distance(points, WITNESSES)
    around = labels[neighbours]
    suspects = (around != labels[:, None]).all(1) & (around[:, 1:] == around[:, :1]).any(1)
    found: dict[int, int] = {}
    for k in np.unique(labels[suspects]):
        own = np.flatnonzero(labels == k)
        if len(own) > 2:  # of two that differ, either may be the odd one
            apart = nearest_by_distance(points[own], 1)[1][:, 0] > STRANGENESS * distances[own, 0]
            found |= {int(i): int(around[i, 0]) for i in own[suspects[own] & apart]}
    return found

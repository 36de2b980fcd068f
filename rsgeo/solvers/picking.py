"""Choosing examples: varied ones among many, and confident ones where nobody has given any."""

import numpy as np

from rsgeo.solvers.kernel import squared_distances
from rsgeo.solvers.neighbours import nearest

CONFIDENT_SHARE = 0.3
"""Of the cells that a class wins, the part that is sure enough to serve as an example."""
MOST_CANDIDATES = 1500
JUDGES = 1500


def nearest_by_distance(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Indices and Euclidean distances [N, count] of each point's nearest others."""
    squares = (points**2).sum(1, keepdims=True)
    among = np.hstack([points, -squares / 2])  # one more column turns distance into an inner product
    indices, closeness = nearest(np.hstack([points, np.ones_like(squares)]), count + 1, among=among)
    others = np.argsort(indices == np.arange(len(points))[:, None], axis=1, kind="stable")[:, :-1]
    indices, closeness = (np.take_along_axis(found, others, 1) for found in (indices, closeness))
    return indices, np.sqrt((squares - 2 * closeness).clip(0))


def varied(
    points: np.ndarray,
    count: int,
    taken: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    among: np.ndarray | None = None,
) -> np.ndarray:
    """Indices of up to `count` points that, with `taken`, best stand for all (greedy k-medoids).

    `weights` say how much each point matters, and `among` which may be chosen.
    """
    among = np.arange(len(points)) if among is None else among
    count = min(count, len(among))
    if not count:
        return np.empty(0, int)
    candidates = among[np.unique(np.linspace(0, len(among) - 1, max(MOST_CANDIDATES, count)).astype(int))]
    total = np.cumsum(np.ones(len(points)) if weights is None else weights + 1e-9, dtype=float)
    drawn = np.searchsorted(total, (np.arange(JUDGES) + 0.5) / JUDGES * total[-1])
    judges, votes = np.unique(drawn, return_counts=True)
    distances = np.sqrt(squared_distances(points[candidates], points[judges]))
    closest = np.full(len(judges), distances.max())
    if taken is not None and len(taken):
        closest = np.sqrt(squared_distances(taken, points[judges])).min(0)
    cost = np.minimum(distances, closest) @ votes.astype(np.float32)
    chosen: list[int] = []
    for _ in range(count):
        chosen.append(int(cost.argmin()))
        cost[chosen[-1]] = np.inf
        won = np.flatnonzero(distances[chosen[-1]] < closest)  # only these judges change any cost
        before, closest[won] = np.minimum(distances[:, won], closest[won]), distances[chosen[-1], won]
        cost += (np.minimum(before, closest[won]) - before) @ votes[won].astype(np.float32)
    return candidates[chosen]


def centroids(points: np.ndarray, count: int, rounds: int = 3) -> np.ndarray:
    """Up to `count` k-means centres of points that come in random order."""
    centres = points[:count]
    for _ in range(rounds):
        owner = ((centres**2).sum(1) - 2 * points @ centres.T).argmin(1)
        members = (owner == np.arange(len(centres))[:, None]).astype(np.float32)
        centres = (members @ points + 1e-3 * centres) / (members.sum(1, keepdims=True) + 1e-3)
    return centres


def confident(
    points: np.ndarray, probabilities: np.ndarray, wanted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Indices and classes of `wanted[k]` sure and varied points of each class k. No point serves twice.

    A class that wins too few points is given those where it comes closest.
    """
    winners, free = probabilities.argmax(1), np.ones(len(points), bool)
    wins = np.bincount(winners, minlength=len(wanted))
    indices, classes = [np.empty(0, int)], [np.empty(0, int)]
    for k in np.argsort(-wins, kind="stable"):
        if wanted[k]:
            ranked = np.argsort(-(probabilities[:, k] + (winners == k)), kind="stable")
            pool = ranked[free[ranked]][: max(wanted[k], round(CONFIDENT_SHARE * wins[k]))]
            indices.append(pool[varied(points[pool], wanted[k])])
            classes.append(np.full(len(indices[-1]), k))
            free[indices[-1]] = False
    order = np.argsort(np.concatenate(classes), kind="stable")
    return np.concatenate(indices)[order], np.concatenate(classes)[order]

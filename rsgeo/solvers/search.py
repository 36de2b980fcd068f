"""One class of interest against everything else, learnt from examples of it and the unlabelled scene.

With kernel features f of the queries, and the names' logits of the class and of some common ground:

    s    = a ridge fit of 1 on the class's shots and of 0 on all the queries, which are mostly not it
    m    = the lead of the class's name over the others, as far as it singles the shots out
    g    = how far all the names say of a cell what they say of the shots, which needs no meaningful name
    u    = s + m + g, each standardised

The threshold lies midway between the u of the background and that of the class. A shot says what the
class's u is only when it is left out of s. Without a shot of the class, the lead of its name decides alone.
Ground much like a label follows that label, and a last fit of the queries and labels gives the classifier.
KernelTIM, with the common ground as further classes, found a tenth less of the class from four points.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from rsgeo.solvers.arrays import log_softmax, softmax
from rsgeo.solvers.kernel import Kernel, ridge, scatter, squared_distances
from rsgeo.solvers.picking import centroids
from rsgeo.solvers.problem import Problem, column_weights
from rsgeo.solvers.support import Support, uniform

ANCHORS = 256
DECAY, NOISE = 0.75, 0.1
UNLABELLED = 1.5
"""The weight of all the queries as examples of the background, for each example of the class."""
FOLDS = 4
OWN_SHARE = 0.3
"""Of a shot's s, the part that is taken from the fit that saw it: alone, the others underrate it."""
LONE_SHARE = 0.35
"""The s of new ground of the class, relative to that of its only shot."""
LIKE_NAMES = 0.6
"""The weight of g in u."""
QUERY_WEIGHT = 60.0
"""Of all the queries together in the last fit, in shots."""
REACH = 0.55
"""A label overrules the threshold up to this share of its typical distance from the scene's ground."""
SHARPNESS = 8.0
"""The logit from the background's u to the class's."""
CALIBRATION = 2.0
APART = 0.03
"""How far apart two finds lie, as a share of the area's diagonal."""


@dataclass
class OneClass:
    """The class is 0 in the support and in the names' logits. Other shots are 1, and other names follow."""

    probabilities: np.ndarray = field(init=False, repr=False)

    def fit(self, problem: Problem) -> Self:
        queries, names, support = problem.queries, problem.name_logits, problem.support.sorted()
        given = support.given
        judges = given[given.draw(ANCHORS // 2)]
        anchors = np.concatenate([judges.features, centroids(queries[:2000], ANCHORS)])
        self._kernel = kernel = Kernel(anchors, DECAY * column_weights(problem.groups))
        cells, known = kernel.features(queries), kernel.features(support.features)
        if (given.labels == 0).any():
            carried = ridge(cells, names, np.full(len(cells), 1 / len(cells)), 1e-5)
            logits = _by_examples(cells, known[support.is_given], given, carried)
        else:
            logits = 2 * (names[:, 0] - names[:, 1:].max(1))
        found = softmax(np.column_stack([logits, np.zeros(len(logits))]))[:, 0]
        if len(judges):
            found = _corrected(
                found, kernel.scaled(queries), kernel.scaled(judges.features), judges.labels == 0
            )
        # A small class would be smoothed away if its cells counted no more than the others.
        weights = QUERY_WEIGHT / len(cells) * (1 + 0.2 * found / (found.mean() + 0.01))
        targets = np.r_[2 * found - 1, 1 - 2 * support.labels][:, None]
        b = ridge(np.concatenate([cells, known]), targets, np.r_[weights, support.weights], NOISE)
        self._coefficients = CALIBRATION * kernel.whitening @ np.hstack([b, -b])
        self.probabilities = self.predict_proba(queries)
        return self

    def predict_proba(self, features: np.ndarray) -> np.ndarray:
        return softmax(self._kernel.apply(features, self._coefficients)[0])


def likeliest_finds(
    places: np.ndarray, chances: np.ndarray, free: np.ndarray, seen: np.ndarray, count: int
) -> np.ndarray:
    """Indices of `free` places [N, 2], likeliest first, that lie apart from each other and from `seen`."""
    if not free.any():
        return np.empty(0, int)
    places, free, chosen = places.astype(float), free.copy(), list[np.intp]()
    reach = APART**2 * np.sum(np.ptp(places, axis=0) ** 2)
    if len(seen):
        free &= squared_distances(places, seen[:: len(seen) // 2000 + 1]).min(1) > reach
    while len(chosen) < count and free.any():
        chosen.append(np.where(free, chances, -1).argmax())
        free &= ((places - places[chosen[-1]]) ** 2).sum(1) > reach
    return np.array(chosen, int)


def _by_examples(cells: np.ndarray, known: np.ndarray, shots: Support, names: np.ndarray) -> np.ndarray:
    """The logit that each query is of the class."""
    own, count = shots.labels == 0, len(cells)
    said = np.concatenate([cells, known[own]]) @ names
    lead, shares = _lead(said), softmax(said)

    def standard(values: np.ndarray) -> np.ndarray:
        return (values - values[:count].mean()) / (values[:count].std() + 1e-4)

    rank = np.searchsorted(np.sort(lead[:count]), lead[count:]).mean() / count
    trust = np.clip(4 * rank - 2, 0, 1)
    u = standard(_likeness(cells, known, shots)) + trust * standard(lead)
    u += LIKE_NAMES * standard(np.log(shares @ shares[count:].mean(0)))

    u, typical = u[:count], np.average(u[count:], weights=shots.weights[own])
    low, high = 0.0, max(typical, 0.1)
    for _ in range(10):
        above = u > (low + high) / 2
        low, high = u[~above].mean(), (max(typical, 0.1) + u[above].mean()) / 2 if above.any() else high
    return SHARPNESS * ((u - low) / (high - low) - 0.5) + trust * lead[:count].clip(0)


def _likeness(cells: np.ndarray, known: np.ndarray, shots: Support) -> np.ndarray:
    """s of the queries, and then of the class's shots as if each were new."""
    own = shots.labels == 0
    weights = shots.weights * np.minimum(1, FOLDS / np.bincount(shots.labels, shots.weights)[shots.labels])
    unlabelled = scatter(cells, np.full(len(cells), UNLABELLED * weights[own].sum() / len(cells)))
    unlabelled += NOISE * np.eye(len(unlabelled))

    def fit(rows: np.ndarray) -> np.ndarray:
        weighted = known[rows].T.astype(float) * weights[rows]
        return np.linalg.solve(unlabelled + weighted @ known[rows], weighted @ own[rows])

    b = fit(np.ones(len(shots), bool))
    # A label's cells share a fold, which its place chooses.
    owners = np.unique(shots.owners[own], return_inverse=True)[1]
    lots = np.bincount(owners, uniform(shots.keys[own])) / np.bincount(owners)
    scores, folds = known[own] @ b, np.full(len(shots), -1)
    folds[own] = lots.argsort().argsort()[owners] % FOLDS
    if folds.max() == 0:
        return np.r_[cells @ b, LONE_SHARE * scores]
    for fold in range(folds.max() + 1):
        scores[folds[own] == fold] *= OWN_SHARE
        scores[folds[own] == fold] += (1 - OWN_SHARE) * known[folds == fold] @ fit(folds != fold)
    return np.r_[cells @ b, scores]


def _corrected(found: np.ndarray, cells: np.ndarray, shots: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Ground that is much like a label, and more like it than like any other, follows that label."""
    distances = np.sqrt(squared_distances(cells, shots))
    nearest = distances.argmin(1)
    ratios = distances.min(1) / (np.median(distances, 0)[nearest] + 1e-6)
    return found + (own[nearest] - found) * ((REACH - ratios) / 0.15).clip(0, 1)


def _lead(logits: np.ndarray) -> np.ndarray:
    """The log-odds of the first class."""
    return logits[:, 0] - logits[:, 1] + log_softmax(logits[:, 1:])[:, 0]

"""lc-tim-adaptive for the small cells of a per-pixel map.

With kernel features f of the support S (one-hot labels y) and of the queries Q, an even sample of the scene:

    m    = t n, where n is a ridge fit of the names' logits and t is how far the shots bear them out
    R(S) = m + the ridge fit of y - f.m over S, each class having the same total weight
    pi   = the class shares over Q by R(S'), averaged over random subsets S' with as many cells of each class
    q_i  = softmax(14 f_i.R(S) + c), with c such that the class shares are pi
    b    = m + the ridge fit of both y over S and q over Q, shifted to the shares that an even S' would give

The constraint on the shares is TIM's, with estimated shares in place of even ones. It keeps a class with
many labels from taking its neighbours' ground. Corrections are no fair sample of their class, so they enter
only the last fit. For a class without shots, the queries that its name fits best stand in.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from rsgeo.solvers import name_prior
from rsgeo.solvers.arrays import one_hot, softmax
from rsgeo.solvers.kernel import Kernel, ridge
from rsgeo.solvers.picking import centroids
from rsgeo.solvers.relevance import Group, group_weights, usual_weights
from rsgeo.solvers.support import GUESS, Support, draw, evened

QUERY_ANCHORS = 256
SHOT_ANCHORS = 256
FIRST_LABELS = 4
"""So many labels of each class are taken to be ordinary examples, whatever the others say of them."""
GUESS_WEIGHT = 0.3
UNEVEN = 2.0
"""The ratio between the labels of two classes from which shares are constrained."""
LARGEST_SUBSET = 200
HARDER = 2.0
"""Shares are of sharpened probabilities, which come nearer to areas on the map."""


class Queries(NamedTuple):
    """What is known of a scene before any label."""

    cells: np.ndarray
    """[N, D] in random order."""
    groups: tuple[Group, ...]
    named: np.ndarray
    name_logits: np.ndarray
    """[T, D] cells at which the names were read, and [T, K] what they said."""
    home: np.ndarray | None = None
    """Cells of the scene that the shots came from, if that is another."""


class Model(NamedTuple):
    """A classifier of any cell. The kernel's first `shots` anchors are shots, of the classes `taught`."""

    kernel: Kernel
    coefficients: np.ndarray
    shots: int = 0
    taught: np.ndarray | None = None
    reach: float = np.inf
    """The distance from the nearest shot at which confidence is halved."""

    def predict_proba(self, cells: np.ndarray) -> np.ndarray:
        """[N, K]. A row sums to less than 1 as far as its cell is unlike every shot."""
        logits, distance = self.kernel.apply(cells, self.coefficients, self.shots)
        probabilities = softmax(logits)
        if self.taught is not None:
            strangeness = 1 - 1 / (1 + np.minimum(distance / self.reach, 100) ** 8)
            probabilities *= (1 - strangeness * (probabilities @ self.taught))[:, None]
        return probabilities


@dataclass
class DenseSolver:
    """Classifies a scene's cells jointly. The settings are:

    decay: how quickly the likeness of two cells falls with their distance.
    noise: the ridge penalty, against a weight of 1 for a point.
    sharpness: from the regression's scores to logits.
    query_weight: of all the queries together in the last fit, relative to all the shots.
    subsets: how many even subsets estimate the class shares; 0 leaves the shares free.
    corrections: a class's later points count as corrections if the first labels predict under this share of
        them, and as a fair sample from 0.2 above it.
    memory: the part of q that comes from the first labels alone, which steadies the map as more arrive.
    relevance: how far the shots decide the weight of each group of features; 0 keeps the usual weights.
    names: whether the class names count.
    trust: how much they count before the shots have borne them out.
    reach: the distance from the shots at which confidence is halved, relative to that of a typical cell.
    calibration: the sharpness at which confidence about equals accuracy, from names alone and with shots.
    """

    decay: float = 0.75
    noise: float = 0.05
    sharpness: float = 14.0
    query_weight: float = 0.5
    subsets: int = 8
    corrections: float = 0.3
    memory: float = 0.3
    relevance: float = 0.3
    names: bool = True
    trust: float = 0.1
    reach: float = 1.4
    calibration: tuple[float, float] = (4.5, 6.5)
    model: Model = field(init=False, repr=False)

    def fit(self, queries: Queries, support: Support) -> Self:
        classes, given = queries.name_logits.shape[1], support[support.owners != GUESS]
        support = given.then(support[support.owners == GUESS])
        kernel, shots = self._kernel(queries, given)
        cells, distance = kernel.apply(queries.cells, kernel.whitening, shots)
        known, y = kernel.features(support.features), one_hot(support.labels, classes) - 1 / classes
        names = name_prior.fit_names(kernel.features(queries.named), queries.name_logits) * self.names
        first = np.flatnonzero(given.turns < FIRST_LABELS)
        mean = names * name_prior.trust(
            known[first], y[first], given.weights[first], names, self.noise, self.trust
        )
        lacking = np.bincount(given.labels, minlength=classes) == 0
        fit = _Regression(cells, known, y, mean, name_prior.stand_ins(cells @ names, lacking, distance), self)

        labels, weights, fair = given.labels, evened(given.labels, given.weights), np.ones(len(given))
        early = self.sharpness * fit.coefficients(
            evened(labels, given.weights * (given.turns < FIRST_LABELS))
        )
        if len(first) < len(given):
            fair = self._fairness(given, (known[: len(given)] @ early).argmax(1) == labels)
        scores = fit.logits(evened(labels, given.weights * fair))
        if (shares := self._shares(fit, labels, given.weights * fair)) is not None:
            scores += _offsets(scores, shares)
        q = (1 - self.memory) * softmax(scores) + self.memory * softmax(cells @ early)

        votes = fit.votes + q * self.query_weight * (weights.sum() + fit.votes.sum()) / len(cells)
        fit = fit._replace(votes=votes)
        b = fit.coefficients(np.r_[weights, np.full(len(support) - len(given), GUESS_WEIGHT)])
        # Many labels spread wide, and so would still lift their class everywhere.
        if shares is not None or (fair < 1).any():
            even = _shares_of(
                fit.logits(_even_subset(labels, given.weights * fair, given.weights * (1 - fair)))
            )
            b = b + np.outer(kernel.constant, _offsets(self.sharpness * cells @ b, even) / self.sharpness)
        self.model = Model(kernel, self.calibration[len(given) > 0] * kernel.whitening @ b)
        if shots:
            if queries.home is not None:  # else a scene that is all strange would set its own standard
                distance = kernel.apply(queries.home, b, shots)[1]
            taught, reach = (~lacking).astype(np.float32), self.reach * float(np.median(distance)) + 1e-3
            self.model = self.model._replace(shots=shots, taught=taught, reach=reach)
        return self

    def predict_proba(self, cells: np.ndarray) -> np.ndarray:
        return self.model.predict_proba(cells)

    def name_logits(self, queries: Queries) -> np.ndarray:
        """[N, K] what the names alone say of the queries."""
        kernel = Kernel(queries.cells[:QUERY_ANCHORS], self.decay * usual_weights(queries.groups))
        return kernel.features(queries.cells) @ name_prior.fit_names(
            kernel.features(queries.named), queries.name_logits
        )

    def imitate(
        self,
        cells: np.ndarray,
        groups: tuple[Group, ...],
        probabilities: np.ndarray,
        anchors: np.ndarray | None = None,
    ) -> Model:
        """A classifier of any cell that follows the given probabilities of some."""
        kernel = Kernel(
            cells[:SHOT_ANCHORS] if anchors is None else anchors, self.decay * usual_weights(groups)
        )
        b = ridge(kernel.features(cells), probabilities, np.ones(len(cells)), self.noise)
        return Model(kernel, self.calibration[1] * kernel.whitening @ b)

    def _kernel(self, queries: Queries, given: Support) -> tuple[Kernel, int]:
        """The kernel, and how many of its anchors are shots. In those, every class has its turn."""
        present = max(len(np.unique(given.labels)), 1)
        each = np.ones(queries.name_logits.shape[1], int)
        anchors = draw(given.labels, given.weights, each * max(SHOT_ANCHORS // present, 1), 0)
        # One cell a label, since a cell is too easy to predict from another of its polygon.
        singles = given[np.unique(given.owners, return_index=True)[1]]
        judges = singles[singles.turns < max(min(2 * FIRST_LABELS, SHOT_ANCHORS // present), 2)]
        weights = group_weights(
            queries.groups, judges.features, judges.labels, self.decay, self.noise, self.relevance
        )
        points = np.concatenate([given.features[anchors], centroids(queries.cells[:2000], QUERY_ANCHORS)])
        return Kernel(points, self.decay * weights), len(anchors)

    def _fairness(self, given: Support, right: np.ndarray) -> np.ndarray:
        """For each shot, from 0 for a correction to 1 for part of a fair sample of its class."""
        later = (given.turns >= FIRST_LABELS) & (given.weights == 1)  # a polygon holds easy ground too
        hits, tries = (np.bincount(given.labels, given.weights * rows) for rows in (later & right, later))
        rate = (hits + 2 * hits.sum() / max(tries.sum(), 1)) / (
            tries + 2
        )  # a class with few follows the others
        return np.where(later, ((rate - self.corrections) / 0.2).clip(0, 1)[given.labels], 1)

    def _shares(self, fit: _Regression, labels: np.ndarray, weights: np.ndarray) -> np.ndarray | None:
        """Each class's share of the scene by even subsets of the shots; None if they are even already."""
        mass = np.bincount(labels, weights, fit.y.shape[1])
        if not self.subsets or not len(labels) or mass.max() <= UNEVEN * mass[mass > 0].min():
            return None

        def estimate(size: float) -> np.ndarray:
            subsets = (_subset(labels, weights, size, seed) for seed in range(self.subsets))
            return np.mean([_shares_of(fit.logits(subset)) for subset in subsets], 0)

        usual = np.median(mass[mass > 0])
        shares, scarce = estimate(usual), (mass > 0) & (mass < usual / 2)
        if scarce.any():  # these are judged among subsets as small as they are
            theirs = estimate(np.median(mass[scarce]))
            shares = np.where(scarce, theirs, shares * theirs[~scarce].sum() / shares[~scarce].sum())
        return shares


class _Regression(NamedTuple):
    """The kernel features of the queries and of the shots, the shots' targets, and the names' fit `mean`.

    `votes` [N, K] are the weights with which each query stands for each class.
    """

    cells: np.ndarray
    known: np.ndarray
    y: np.ndarray
    mean: np.ndarray
    votes: np.ndarray
    settings: DenseSolver

    def coefficients(self, weights: np.ndarray) -> np.ndarray:
        """[M, K] from the votes, and from the leading shots with these weights."""
        rows, totals = np.flatnonzero(weights), self.votes.sum(1)
        voting = totals > 1e-4 * totals.max()
        features = np.concatenate([self.known[rows], self.cells[voting]])
        targets = np.concatenate(
            [self.y[rows], self.votes[voting] / totals[voting, None] - 1 / self.y.shape[1]]
        )
        # What the anchors miss of a shot is noise, or shots that are not anchors would reach further (FITC).
        missed = (2 - np.einsum("sm,sm->s", features[: len(rows)], features[: len(rows)])).clip(0)
        weights = np.r_[weights[rows] / (1 + weights[rows] * missed / self.settings.noise), totals[voting]]
        return self.mean + ridge(features, targets - features @ self.mean, weights, self.settings.noise)

    def logits(self, weights: np.ndarray) -> np.ndarray:
        return self.cells @ (self.settings.sharpness * self.coefficients(weights))


def _subset(labels: np.ndarray, weights: np.ndarray, size: float, seed: int) -> np.ndarray:
    """1 for the shots of a random subset with up to `size` of each class, and 0 for the others."""
    counts = np.rint(np.minimum(np.bincount(labels, weights), min(size, LARGEST_SUBSET))).astype(int)
    return np.bincount(draw(labels, weights, counts, seed), minlength=len(labels)).astype(float)


def _even_subset(labels: np.ndarray, fair: np.ndarray, corrections: np.ndarray) -> np.ndarray:
    """Weights of an even subset of the fair shots, and of corrections as far as others have them too."""
    mass, mended = np.bincount(labels, fair), np.bincount(labels, corrections)
    subset = _subset(labels, fair, np.median(mass[mass > 0]), 0)
    subset *= (mass / np.bincount(labels, subset).clip(1))[labels]
    allowed = np.minimum(mended, 2 * mended[mass > 0].mean() * np.mean(mended[mass > 0] > 0))
    weights = evened(labels, subset + corrections * (allowed / (mended + 1e-9))[labels])
    return weights * evened(labels, fair + corrections).sum() / weights.sum()


def _shares_of(logits: np.ndarray) -> np.ndarray:
    return softmax(HARDER * logits).mean(0)


def _offsets(logits: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """What to add to each class's logits so that it has its share (Sinkhorn)."""
    probabilities, gains = softmax(HARDER * logits).astype(float), np.ones(len(shares))
    for _ in range(60):
        found = gains * ((1 / (probabilities @ gains)) @ probabilities) / len(logits)
        gains *= (shares + 1e-4) / (found + 1e-4)
    return (np.log(gains) / HARDER).astype(np.float32)

"""LC-TIM in a kernel's feature space: the solver of per-pixel maps.

With shots S (targets y, weights w), queries Q and the names' logits n, the scores f minimise

    sum_S w_i |f_i - y_i|^2                  the labels, with no loss for a score beyond its target
    + sum_Q sum_k v_jk |f_j - e_k|^2         the names, as weak labels v where each is surest
    + rho mean_Q |f_j - q_j|^2               the scene, by its soft labels q
    + noise |f - trust n|^2                  in the kernel's norm, less the names that their labels contradict

in turn with q_j = softmax(sharpness ((1 - balance) f_j + balance z_j)). As in TIM, q sharpens the current
answer and is held near a prior z. Here z is the fit to even subsets of the shots, so that a class gains no
ground by the mere number of its labels. The kernel does the work of LC-TIM's neighbours. Labels whose shares
explain the whole scene are a fair sample of it: they keep those shares, and need no help from the queries.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from rsgeo.solvers import metric, name_prior
from rsgeo.solvers.arrays import log_softmax, one_hot, softmax
from rsgeo.solvers.kernel import Kernel, scatter
from rsgeo.solvers.picking import centroids
from rsgeo.solvers.problem import Problem
from rsgeo.solvers.support import Support, evened

QUERIES, MOST_SHOTS = 2000, 30_000
QUERY_ANCHORS, SHOT_ANCHORS = 128, 256
SHOTS_AN_ANCHOR = 16
"""Among thousands of shots, so many call for one more anchor."""
FAIR = 0.02, 0.05
"""Shots whose mean lies so near the queries', in squared deviations, are a fair sample, and are none."""
ROUNDS = 6
SUBSETS = 4
CALIBRATION = 3.6, 6.5
"""From scores to logits whose confidence about equals the accuracy: by names alone, and with labels."""
REACH = 1.4
"""The distance from the shots at which confidence is halved, relative to that of a typical query."""


@dataclass
class KernelTIM:
    """Classifies a scene's units jointly. The order of the labels plays no part.

    Args:
        decay: How quickly the likeness of two units falls with their distance.
        noise: The variance of a point's label, beside the kernel's 1.
        sharpness: From scores to the logits of the queries' soft labels.
        transduction: The weight of all the queries, relative to all the labels. 0 fits the labels alone.
        balance: The share of the even subsets' fit in the soft labels.
        names: The weight of each name, in points, before there are labels.
        trust: From the names' logits to the scores that are expected far from any label.
        evidence: How far the labels decide the weight of each group of features. 0 keeps the usual weights.
        anchors: The most shots that the kernel rests on. With 256 it is smooth, and overlooks wrong labels.
    """

    decay: float = 0.75
    noise: float = 0.05
    sharpness: float = 10.0
    transduction: float = 2.0
    balance: float = 0.7
    names: float = 3.0
    trust: float = 0.11
    evidence: float = 0.3
    anchors: int = 1024
    probabilities: np.ndarray = field(init=False, repr=False)

    def fit(self, problem: Problem) -> Self:
        problem = problem._replace(support=problem.support.thinned(MOST_SHOTS).sorted())
        given, queries = problem.support.given, problem.queries[:QUERIES]
        taught = given.totals(problem.name_logits.shape[1]) > 0
        centres = centroids(queries, QUERY_ANCHORS)
        shots = given.features[given.draw(max(SHOT_ANCHORS // max(int(taught.sum()), 1), 1))]
        scale = metric.group_weights(problem.groups, given, self.decay, self.noise, self.evidence)
        fit = _Regression(self, Kernel(np.concatenate([shots, centres]), self.decay * scale), problem)
        if len(given) > len(shots) and self.anchors > SHOT_ANCHORS:
            # Not every shot can be an anchor. A first fit shows which are needed, and which features.
            b, count = (
                fit.solve(fit.weights),
                np.clip(len(given) // SHOTS_AN_ANCHOR, SHOT_ANCHORS, self.anchors),
            )
            errors = np.linalg.norm(fit.shots @ b - fit.targets(b), axis=1) + 0.02
            shots = problem.support.features[
                np.argsort(problem.support.order(1, fit.weights * errors))[:count]
            ]
            scale = metric.stretched(fit.kernel, fit.kernel.whitening @ b, queries, fit.weights.sum())
            fit = _Regression(self, Kernel(np.concatenate([shots, centres]), scale), problem, fit.fairness)
        self.kernel, self._precision = fit.kernel, fit.precision(fit.weights)
        b = self._transduce(fit, problem.support)
        self._coefficients = fit.calibration(b, CALIBRATION[len(given) > 0]) * self.kernel.whitening @ b
        logits, distance = self.kernel.apply(problem.queries, self._coefficients, len(shots))
        self._shots, self._taught = len(shots), np.float32(taught * (1 - fit.fairness))
        self._reach = REACH * float(np.median(distance)) + 1e-3
        self.probabilities = self._tempered(logits, distance)
        return self

    def predict_proba(self, features: np.ndarray) -> np.ndarray:
        return self._tempered(*self.kernel.apply(features, self._coefficients, self._shots))

    def covariance_root(self, features: np.ndarray) -> np.ndarray:
        """[N, A] whose inner products are the posterior covariance of the scores, given the labels."""
        root = np.linalg.inv(np.linalg.cholesky(self._precision / self.noise)).T
        return self.kernel.apply(features, self.kernel.whitening @ root)[0]

    def _transduce(self, fit: _Regression, support: Support) -> np.ndarray:
        b = fit.solve(fit.weights, self._precision)
        prior, totals = fit.queries @ b, support.totals(b.shape[1])
        if len(support) and fit.fairness < 1 and totals.max() > (usual := np.median(totals[totals > 0])):
            counts = np.minimum(totals, usual).round().clip(1)
            subsets = (support.draw(counts, seed) for seed in range(SUBSETS))
            fits = [
                fit.solve(np.bincount(r, evened(support.labels[r], np.ones(len(r))), len(support)))
                for r in subsets
            ]
            prior += (1 - fit.fairness) * (fit.queries @ np.mean(fits, 0) - prior)
        rho = self.transduction * (1 - fit.fairness) * (fit.weights.sum() + fit.name_weight)
        inverse = np.linalg.inv(self._precision + rho * fit.query_scatter)
        for _ in range(ROUNDS):
            q = softmax(self.sharpness * ((1 - self.balance) * (fit.queries @ b) + self.balance * prior))
            pull = rho / len(q) * fit.queries.T @ (q - np.float32(1 / q.shape[1]))
            b = np.float32(inverse @ (fit.moments(fit.weights, fit.targets(b)) + pull))
        return b

    def _tempered(self, logits: np.ndarray, distance: np.ndarray) -> np.ndarray:
        """Ground unlike every shot is unsure, unless its class rests on a name, or on a fair sample."""
        probabilities = softmax(logits)
        strangeness = 1 - 1 / (1 + np.minimum(distance / self._reach, 100) ** 8)
        return probabilities * (1 - strangeness * (probabilities @ self._taught))[:, None]


class _Regression:
    """The `queries` and `shots` in a kernel's feature space, and the objective's normal equations there."""

    def __init__(
        self, settings: KernelTIM, kernel: Kernel, problem: Problem, fairness: float | None = None
    ) -> None:
        support, logits = problem.support, problem.name_logits[:QUERIES]
        self.kernel, classes = kernel, logits.shape[1]
        self.queries, self.shots = (
            kernel.features(problem.queries[:QUERIES]),
            kernel.features(support.features),
        )
        self.y, even = one_hot(support.labels, classes) - 1 / classes, evened(support.labels, support.weights)
        self.fairness = self._fairness(support.weights) if fairness is None else fairness
        self.weights = self.fairness * support.weights + (1 - self.fairness) * even
        self.query_scatter = scatter(self.queries, np.full(len(logits), 1 / len(logits)))

        identity = np.eye(len(kernel.anchors))
        names = np.linalg.solve(self.query_scatter + 1e-5 * identity, self.queries.T @ logits / len(logits))
        credit = name_prior.credit(self.shots @ np.float32(names), (self.y > 0) * even[:, None])
        votes = settings.names * name_prior.votes(logits, support.given.totals(classes))
        totals = votes.sum(1, keepdims=True)
        voters = np.flatnonzero(totals > 1e-3 * totals.max())
        self.name_weight = float(totals.sum())
        self._prior_precision = scatter(self.queries[voters], totals[voters, 0]) + settings.noise * identity
        self._prior_moments = (
            self.queries.T @ (votes - totals / classes) + settings.noise * settings.trust * credit * names
        )

    def precision(self, weights: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(weights)
        return self._prior_precision + scatter(self.shots[rows], weights[rows])

    def moments(self, weights: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self._prior_moments + self.shots.T @ np.float32(weights[:, None] * targets)

    def solve(self, weights: np.ndarray, precision: np.ndarray | None = None) -> np.ndarray:
        """The coefficients [A, K] that fit the names, and the shots with these weights."""
        precision = self.precision(weights) if precision is None else precision
        return np.linalg.solve(precision, self.moments(weights, self.y)).astype(np.float32)

    def targets(self, b: np.ndarray) -> np.ndarray:
        """The shots' targets, or their scores where those lie beyond them."""
        scores = self.shots @ b
        return np.where(self.y > 0, np.maximum(scores, self.y), np.minimum(scores, self.y))

    def calibration(self, b: np.ndarray, usual: float) -> float:
        """From scores to logits: what makes the shots likeliest, as far as they are a fair sample."""
        if not self.fairness:
            return usual
        factors, scores = usual * np.linspace(0.8, 2, 7), self.shots @ b
        losses = [-self.weights @ (log_softmax(factor * scores) * (self.y >= 0)).sum(1) for factor in factors]
        return usual + self.fairness * (factors[np.argmin(losses)] - usual)

    def _fairness(self, weights: np.ndarray) -> float:
        """How well the shots stand for the queries, by the distance between their means in this space."""
        if not len(weights):
            return 0.0
        gap = np.float32(weights / weights.sum()) @ self.shots - self.queries.mean(0)
        return float(np.interp(gap @ gap / (self.queries.var(0).sum() + 1e-9), FAIR, (1, 0)))

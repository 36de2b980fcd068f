"""What a map asks of a solver."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np

from rsgeo.solvers.support import Support
from rsgeo.solvers.task import Task


class Group(NamedTuple):
    """Adjacent features of one kind, the weights that they may have, and the log-prior of each weight."""

    width: int
    weights: tuple[float, ...] = (1.0,)
    prior: tuple[float, ...] = (0.0,)

    @property
    def usual(self) -> float:
        """The weight before any label is seen."""
        return float(np.average(self.weights, weights=np.exp(self.prior)))


class Problem(NamedTuple):
    """Units to classify jointly, given some labelled ones.

    `queries` [N, D] are an even sample of the scene, in random order, whose columns fall into `groups`.
    `name_logits` [N, K] are what the class names say of them. Chips also come as a `task` in CLIP's own
    space, which the papers' methods need.
    """

    queries: np.ndarray
    groups: tuple[Group, ...]
    name_logits: np.ndarray
    support: Support
    task: Task | None = None


class Solver(Protocol):
    """Its settings are its constructor's arguments. Each fit is made on a shallow copy."""

    probabilities: np.ndarray
    """[N, K] of the queries, after a fit."""

    def fit(self, problem: Problem) -> Self: ...

    def predict_proba(self, features: np.ndarray) -> np.ndarray:
        """[N, K] of any units. A row may sum to less than 1, as far as its unit is unlike every example."""


def column_weights(groups: Sequence[Group], weights: np.ndarray | None = None) -> np.ndarray:
    """Each column's weight, from those of the groups or their usual ones. A unit's mean length stays 1."""
    weights = np.array([group.usual for group in groups]) if weights is None else weights
    return np.repeat(weights / np.linalg.norm(weights), [group.width for group in groups]).astype(np.float32)

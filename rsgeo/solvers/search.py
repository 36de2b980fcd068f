"""One class of interest against everything else.

Everything else is no one kind of ground, so the solver is given the common kinds as further classes, by
their names, and their probabilities are summed.
"""

import copy
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from rsgeo.solvers.arrays import softmax
from rsgeo.solvers.kernel import squared_distances
from rsgeo.solvers.problem import Problem, Solver, column_weights

NEIGHBOURS = 10
"""Queries that tell what the names say of a shot."""
NOWHERE = -20.0
"""The logit of a name where it must find nothing."""
P = dict(like=1.0, own=0.3)
APART = 0.03
"""How far apart two finds lie, as a share of the area's diagonal."""


@dataclass
class OneClass:
    """The class is 0 in the support and in the names' logits. Other shots are 1, and other names follow."""

    solver: Solver
    probabilities: np.ndarray = field(init=False, repr=False)

    def fit(self, problem: Problem) -> Self:
        support, logits = problem.support, problem.name_logits.copy()
        own = support.given[support.given.labels == 0]
        if len(own):
            logits = _with_namesakes(problem, own.features[own.draw(64)])
        else:
            logits[logits.argmax(1) > 0, 0] = logits.min()
            logits[:, 0] += NOWHERE * (logits.argmax(1) > 0).all()
        # Shots of everything else are a class of their own, which has no name.
        labels = support.labels * logits.shape[1]
        if labels.any():
            logits = np.column_stack([logits, logits.min(1) - 1])
        self._fitted = copy.copy(self.solver).fit(
            problem._replace(name_logits=logits, support=replace(support, labels=labels), task=None)
        )
        self.probabilities = _summed(self._fitted.probabilities)
        return self

    def predict_proba(self, features: np.ndarray) -> np.ndarray:
        return _summed(self._fitted.predict_proba(features))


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


def _with_namesakes(problem: Problem, shots: np.ndarray) -> np.ndarray:
    """The names' logits, in which the class takes over the names that single its shots out."""
    scale, shares = column_weights(problem.groups), softmax(problem.name_logits)
    squares = squared_distances(shots * scale, problem.queries * scale)
    at_shots, usual = shares[np.argsort(squares, axis=1)[:, :NEIGHBOURS]].mean((0, 1)), shares.mean(0)
    taken = (P["like"] * (at_shots - usual) / (1 - usual + 1e-6)).clip(0, 0.99)
    taken[0] = 1 if P["own"] == 1 else np.clip(at_shots[0] / (usual[0] + 1e-6) - P["own"], 0.01, 1)
    return np.log(np.column_stack([shares @ taken, (shares * (1 - taken))[:, 1:]]) + 1e-9).astype(np.float32)


def _summed(probabilities: np.ndarray) -> np.ndarray:
    """The class against its strongest rival: the others' sum would hide it wherever they are many."""
    own, rival = probabilities[:, 0], probabilities[:, 1:].max(1)
    share = own / (own + rival + 1e-12)
    return np.column_stack([share, 1 - share])

"""The methods that work on a `Task`, as solvers of a map's `Problem`."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from rsgeo.solvers import solve
from rsgeo.solvers.arrays import softmax, to_numpy, unit
from rsgeo.solvers.kernel import Kernel, ridge
from rsgeo.solvers.problem import Problem, column_weights
from rsgeo.solvers.task import Task

ANCHORS, NOISE, SHARPNESS = 256, 0.05, 6.5
"""Of the kernel regression that carries the queries' answers to other units."""


@dataclass
class TaskSolver:
    """Runs one of `METHODS` on a `device`. Other units get the answer of the queries that are like them."""

    method: str
    device: str = "cpu"
    probabilities: np.ndarray = field(init=False, repr=False)

    def fit(self, problem: Problem) -> Self:
        task = problem.task or _as_task(problem)
        if self.device != "cpu":
            import torch

            arrays = {one.name: getattr(task, one.name) for one in fields(task)}
            moved: dict[str, Any] = {
                name: torch.from_numpy(a).to(self.device) for name, a in arrays.items() if a is not None
            }
            task = replace(task, **moved)
        self.probabilities = to_numpy(solve(self.method, task))
        queries, answers = problem.queries[: 16 * ANCHORS], self.probabilities[: 16 * ANCHORS]
        self._imitation = Imitation(queries[:ANCHORS], column_weights(problem.groups), queries, answers)
        return self

    def predict_proba(self, features: np.ndarray) -> np.ndarray:
        return self._imitation.predict_proba(features)


class Imitation:
    """A classifier of any unit that follows the given probabilities of some."""

    def __init__(
        self, anchors: np.ndarray, scale: np.ndarray, units: np.ndarray, answers: np.ndarray
    ) -> None:
        self._kernel = Kernel(anchors, scale)
        b = ridge(self._kernel.features(units), answers, np.ones(len(units)), NOISE)
        self._coefficients = SHARPNESS * self._kernel.whitening @ b

    def predict_proba(self, features: np.ndarray) -> np.ndarray:
        return softmax(self._kernel.apply(features, self._coefficients)[0])


def _as_task(problem: Problem) -> Task:
    """Cells have no place in CLIP's space, so a class's text is the mean of the cells that it names."""
    centre, support = problem.queries.mean(0), problem.support
    queries, shots = unit(problem.queries - centre), unit(support.features - centre)
    texts = unit(softmax(problem.name_logits).T @ queries)
    return Task(queries, shots, support.labels, texts, problem.name_logits)

"""The support set: labelled cells, and how much each counts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

SIZE_POWER = 0.2
"""The cells of one polygon are much alike, so n of them count as n to this power."""
GUESS = -1
"""The owner of a cell that the model labelled itself."""


@dataclass(frozen=True, eq=False)
class Support:
    """`features` [S, D] and class `labels` [S]. `owners` numbers the label that each cell lies under.

    A polygon owns many cells. Owners count up in the order in which the labels were made.
    """

    features: np.ndarray
    labels: np.ndarray
    owners: np.ndarray

    @classmethod
    def of_points(cls, features: np.ndarray, labels: np.ndarray) -> Support:
        return cls(features, labels, np.arange(len(labels)))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray) -> Support:
        return Support(self.features[rows], self.labels[rows], self.owners[rows])

    def then(self, later: Support) -> Support:
        """These cells, followed by those of labels that were made later."""
        owners = np.where(later.owners == GUESS, GUESS, later.owners + self.owners.max(initial=-1) + 1)
        return Support(
            np.concatenate([self.features, later.features]),
            np.concatenate([self.labels, later.labels]),
            np.concatenate([self.owners, owners]),
        )

    @cached_property
    def weights(self) -> np.ndarray:
        """1 for a point, and less for each cell of a line, polygon or picture."""
        _, owner, sizes = np.unique(self.owners, return_inverse=True, return_counts=True)
        return (sizes[owner] ** (SIZE_POWER - 1)).astype(np.float32)

    @cached_property
    def turns(self) -> np.ndarray:
        """For each cell, how many labels of its class were made before its own."""
        turns = np.empty(len(self), int)
        for k in np.unique(self.labels):
            own = self.labels == k
            turns[own] = np.unique(self.owners[own], return_inverse=True)[1]
        return turns


def draw(labels: np.ndarray, weights: np.ndarray, counts: np.ndarray, seed: int) -> np.ndarray:
    """Indices of a weighted sample without replacement, of at most `counts[k]` rows of each class k."""
    order = np.lexsort(
        [np.random.default_rng(seed).exponential(size=len(labels)) / (weights + 1e-30), labels]
    )
    ranks = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    return order[(ranks < counts[labels[order]]) & (weights[order] > 0)]


def evened(labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weights, scaled so that each class has the median total."""
    mass = np.bincount(labels, weights)
    return weights * np.median(mass[mass > 0]) / mass[labels] if len(labels) else weights

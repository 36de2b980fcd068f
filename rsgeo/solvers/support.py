"""The support set: labelled features, and how much each counts."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

GUESS = -1
"""The owner of a shot that the model labelled itself."""


@dataclass(frozen=True, eq=False)
class Support:
    """The shots' `features` [S, D], class `labels` and `weights`, in which a point counts 1.

    `owners` numbers the label that each shot lies under, since a polygon owns many. `keys` are fixed by
    where a shot lies. Every random choice among shots is made from them, so their order never matters.
    """

    features: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    owners: np.ndarray
    keys: np.ndarray

    @classmethod
    def of_points(cls, features: np.ndarray, labels: np.ndarray) -> Self:
        keys = np.ascontiguousarray(features, np.float32).view(np.uint32).sum(1, dtype=np.int64)
        return cls(features, labels, np.ones(len(labels)), np.arange(len(labels)), keys)

    @classmethod
    def joined(cls, parts: Sequence[Support]) -> Self:
        """The shots of all the parts, whose labels stay distinct."""
        parts = [
            replace(part, owners=np.where(part.owners == GUESS, GUESS, part.owners * len(parts) + number))
            for number, part in enumerate(parts)
        ]
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray | slice) -> Support:
        return Support(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def is_given(self) -> np.ndarray:
        return self.owners != GUESS

    @cached_property
    def given(self) -> Support:
        """The shots that are not the model's own."""
        return self if self.is_given.all() else self[self.is_given]

    def sorted(self) -> Support:
        return self[np.lexsort([self.weights, self.keys, self.labels])]

    def thinned(self, most: int) -> Support:
        """About `most` shots at the most, among which each class keeps its total weight."""
        if len(self) <= most:
            return self
        counts = np.bincount(self.labels)
        kept = self[self.draw(np.ceil(most * np.sqrt(counts) / np.sqrt(counts).sum()))]
        shrunk = self.totals(len(counts)) / np.maximum(kept.totals(len(counts)), 1e-9)
        return replace(kept, weights=kept.weights * shrunk[kept.labels])

    def totals(self, classes: int) -> np.ndarray:
        """The weight of each class."""
        return np.bincount(self.labels, self.weights, classes).astype(float)

    def order(self, seed: int = 0, odds: np.ndarray | None = None) -> np.ndarray:
        """A number for each shot. The lowest n are a sample without replacement, by weight or by `odds`."""
        return -np.log(uniform(self.keys, seed)) / ((self.weights if odds is None else odds) + 1e-30)

    def draw(self, counts: np.ndarray | int, seed: int = 0) -> np.ndarray:
        """The rows of a sample, by weight, of at most `counts` shots of each class."""
        limits = counts[self.labels] if isinstance(counts, np.ndarray) else counts
        return np.flatnonzero(ranks_within(self.labels, self.order(seed)) < limits)


def uniform(keys: np.ndarray, seed: int = 0) -> np.ndarray:
    """A random number between 0 and 1 for each key, which no other key affects (SplitMix64)."""
    mixed = (keys.astype(np.uint64) + np.uint64(seed << 48) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    return ((mixed >> np.uint64(12)) + 0.5) / 2.0**52


def ranks_within(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row, how many rows of its group have a lower value."""
    order, ranks = np.lexsort([values, groups]), np.empty(len(groups), int)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks


def evened(labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weights, scaled so that each class has the median total."""
    mass = np.bincount(labels, weights)
    return weights * np.median(mass[mass > 0]) / mass[labels] if len(labels) else weights

"""Which images are shots, validation images and queries."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

SPLIT_SEED = 42
VALIDATION_SHOTS = 4
MIXES = ("even", "long-tail", "three", "absent")
RAREST_SHARE = 0.02
"""Of the commonest class, in the long tail."""
MAP_QUERIES = 500


class Split(NamedTuple):
    """Indices of images."""

    train: np.ndarray
    val: np.ndarray
    test: np.ndarray


class Draw(NamedTuple):
    """Indices of the images in one task. Every method gets the same ones."""

    shots: np.ndarray
    validation: np.ndarray
    scored: np.ndarray
    unscored: np.ndarray
    """Further queries, which the solver sees and the accuracy does not."""


def split_images(labels: np.ndarray) -> Split:
    """50/25/25 within each class, the first two parts rounded up."""
    parts: list[list[np.ndarray]] = []
    for members in _shuffled_classes(np.arange(len(labels)), labels, np.random.default_rng(SPLIT_SEED)):
        train, val = ceil(len(members) / 2), ceil(len(members) / 4)
        parts.append(np.split(members, [train, train + val]))
    return Split(*(np.concatenate(part) for part in zip(*parts, strict=True)))


def class_shares(mix: str, classes: int, seed: int) -> np.ndarray:
    """How common each class is, the commonest being 1. The seed ranks the classes."""
    rank = np.random.default_rng(seed).permutation(classes)
    if mix == "even":
        return np.ones(classes)
    return RAREST_SHARE ** (rank / rank.max()) if mix == "long-tail" else 1.0 * (rank < 3)


def paper_draw(
    labels: np.ndarray, split: Split, shots: int, mix: str, seed: int, published: np.ndarray | None = None
) -> Draw:
    """Shots from the training part unless `published` lists them; each class's share of the test part."""
    rng = np.random.default_rng([seed, 1])
    train, val, test = (_shuffled_classes(part, labels, rng) for part in split)
    shares = class_shares(mix, len(test), seed)
    labelled = _labelled(mix, shares)
    if published is None:
        chosen = _heads(train, shots * labelled)
    else:
        classes = labels[published]
        kept = labelled[classes]
        chosen = published[kept]
    queries = _heads(test, np.ceil(shares * [len(members) for members in test]))
    return Draw(chosen, _heads(val, min(shots, VALIDATION_SHOTS) * labelled), queries, queries[:0])


def map_draw(labels: np.ndarray, shots: int, mix: str, seed: int) -> Draw:
    """As a scene poses the task: about 500 of any images, the shots among them, and no validation."""
    classes = _shuffled_classes(np.arange(len(labels)), labels, np.random.default_rng([seed, 1]))
    shares = class_shares(mix, len(classes), seed)
    chosen = _heads(classes, shots * _labelled(mix, shares))
    queries = _heads([members[shots:] for members in classes], np.ceil(MAP_QUERIES * shares / shares.sum()))
    return Draw(chosen, chosen[:0], queries, chosen)


def _labelled(mix: str, shares: np.ndarray) -> np.ndarray:
    """`three` has shots of the classes that do not occur; `absent` only lists their names."""
    return (shares > 0) | (mix != "absent")


def _shuffled_classes(indices: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    own = labels[indices]
    classes = [indices[own == label] for label in range(labels.max() + 1)]
    return [rng.permutation(members) for members in classes]


def _heads(classes: Sequence[np.ndarray], counts: np.ndarray) -> np.ndarray:
    return np.concatenate([members[: int(count)] for members, count in zip(classes, counts, strict=True)])

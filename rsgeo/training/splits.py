"""Which images play which part, and the zero-shot metrics. The benchmark and held-out classes share both."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rsgeo.core.errors import InputError

TEST_SHARE = 0.2
FEWEST_IMAGES = 4
FEWEST_CLASSES = 4


@dataclass(frozen=True, eq=False)
class Split:
    """Classes, then images by index. Probes of seen classes are trained on; no probe is ever tested."""

    seen: np.ndarray
    unseen: np.ndarray
    probes: np.ndarray
    train: np.ndarray
    test: np.ndarray


class Metrics(NamedTuple):
    """Mean per-class accuracies in percent: among unseen classes alone, then U, S and H among all."""

    accuracy: float
    unseen: float
    seen: float
    harmonic: float


def check_size(class_names: Sequence[str], labels: np.ndarray, unseen: int = 0) -> None:
    if len(class_names) - unseen < FEWEST_CLASSES:
        raise InputError(
            f"That leaves {max(0, len(class_names) - unseen)} of {len(class_names)} classes to train on, and "
            f"DSVA needs {FEWEST_CLASSES}, since it holds some out. Add classes"
            + (", or lower `unseen`." if unseen else ".")
        )
    counts = np.bincount(labels)
    if counts.min() < FEWEST_IMAGES:
        raise InputError(
            f"The class '{class_names[int(counts.argmin())]}' has {counts.min()} image(s), and DSVA needs "
            f"{FEWEST_IMAGES} of each. Add images, or remove its folder."
        )


def shuffled_members(labels: np.ndarray, rng: np.random.Generator) -> dict[int, np.ndarray]:
    return {int(k): rng.permutation(np.flatnonzero(labels == k)) for k in np.unique(labels)}


def make_split(
    members: dict[int, np.ndarray], unseen: Sequence[int] | np.ndarray, probes: int, share: float = TEST_SHARE
) -> Split:
    """Probes are a class's first images; tests are a seen class's last `share` and an unseen one's rest."""
    parts = []
    for k, rows in members.items():
        count = min(probes, len(rows) // 2)
        cut = count if k in unseen else len(rows) - int(np.ceil(share * len(rows)))
        parts.append((rows[:count], rows[: 0 if k in unseen else cut], rows[cut:]))
    seen = np.setdiff1d(list(members), unseen)
    return Split(seen, np.sort(unseen).astype(int), *map(np.concatenate, zip(*parts, strict=True)))


def class_accuracy(answers: np.ndarray, labels: np.ndarray, classes: np.ndarray) -> float:
    return 100 * float(np.mean([(answers[labels == k] == k).mean() for k in classes]))


def best_among(scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    return classes[scores[:, classes].argmax(1)]


def stacked(scores: np.ndarray, split: Split, gamma: float) -> np.ndarray:
    """Calibrated stacking: seen classes' scores less a constant."""
    return scores - gamma * np.isin(np.arange(scores.shape[1]), split.seen)


def metrics(among_unseen: np.ndarray, among_all: np.ndarray, labels: np.ndarray, split: Split) -> Metrics:
    """From the two kinds of answer for each test image."""
    u, s = (class_accuracy(among_all, labels, classes) for classes in (split.unseen, split.seen))
    return Metrics(class_accuracy(among_unseen, labels, split.unseen), u, s, 2 * u * s / (u + s or 1))


def score_metrics(scores: np.ndarray, labels: np.ndarray, split: Split) -> Metrics:
    everything = np.union1d(split.seen, split.unseen)
    return metrics(best_among(scores, split.unseen), best_among(scores, everything), labels, split)

"""Lets an old map stand, except where the image clearly contradicts it."""

import cv2
import numpy as np

from rsgeo.core.legend import NO_CLASS
from rsgeo.core.windows import shrink

DOUBT = 1.0
"""The log-odds of the likeliest class over the old one above which the old class gives way."""
SIGMA, REACH = 3.0, 7
"""In cells, of the Gaussian that averages those odds over ground of the same old class."""


def keep_old(
    old: np.ndarray,
    scores: np.ndarray,
    classes: np.ndarray,
    confidence: np.ndarray,
    percent: np.ndarray | None,
) -> None:
    """Put the `old` class in the pixels' `classes`, `confidence` and `percent`, unless it is doubted.

    `scores` [K, h, w] are the probabilities of the cells, by the image alone.
    """
    logs, size = np.log(scores + 1e-3), (2 * REACH + 1,) * 2
    best, doubt = logs.max(0), np.full(old.shape, np.inf, np.float32)
    for index in np.flatnonzero(np.bincount(old[old != NO_CLASS])):
        own = old == index
        share = shrink(own[None].astype(np.float32), len(old) // len(best))[..., 0]
        total, weight = (
            cv2.GaussianBlur(plane, size, SIGMA) for plane in (share * (best - logs[index]), share)
        )
        np.copyto(doubt, cv2.resize(total / (weight + 1e-6), old.shape[::-1]), where=own)
    # The old class has DOUBT as its prior log-odds.
    chance = 1 / (1 + np.exp(2 * (doubt.clip(max=20) - DOUBT)))
    kept = (doubt <= DOUBT) | (classes == old)
    confidence[:] = np.where(
        classes == old,
        np.maximum(confidence, chance),
        np.where(kept, chance, np.minimum(confidence, 1 - chance)),
    )
    if percent is not None:
        rows, cols = np.nonzero(kept & (classes != old))
        percent[:, rows, cols] = percent[:, rows, cols] * (1 - chance[rows, cols])
        percent[old[rows, cols], rows, cols] += (100 * chance[rows, cols]).astype(np.uint8)
    classes[kept] = old[kept]

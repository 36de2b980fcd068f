"""Makes each label hold where it was made, on the patch of like ground around it and nowhere else."""

from typing import NamedTuple

import cv2
import numpy as np
from rasterio.windows import Window

from rsgeo.core.grid import overlap

PATCH_CELLS = 24
"""How far from its label a patch may reach."""
UNLIKE = 0.8, 0.7, 0.6, 0.5, 0.42, 0.35, 0.28, 0.2
"""The distances from a label's features at which its patch may end. A typical pair of cells is 1.4 apart."""
UNLIKE_PIXEL = 0.5
"""The difference of the guide beyond which a pixel is not part of a clicked speck."""


class Patch(NamedTuple):
    """A window of cells, and how strongly each is drawn to a label's class, from 0 to 1."""

    window: Window
    strength: np.ndarray
    label: int


def patch_around(distances: np.ndarray) -> np.ndarray:
    """The like cells that are joined to the middle one, given every cell's distance from its features.

    The patch grows only while it stays clear of the array's border, so it ends where the ground does.
    """
    for limit in UNLIKE:
        parts = cv2.connectedComponents((distances < limit).astype(np.uint8), connectivity=4)[1]
        patch = parts == parts[len(parts) // 2, len(parts) // 2]
        if patch[1:-1, 1:-1].sum() == patch.sum():
            return patch
    return distances == 0


def attract(scores: np.ndarray, window: Window, patches: list[Patch]) -> None:
    """Move the `scores` [K, h, w] of a window of cells toward each patch's class, the largest first."""
    for patch in sorted(patches, key=lambda one: (-one.strength.sum(), one.window.flatten())):
        if found := overlap(window, patch.window):
            strength, inner = patch.strength[found[0].toslices()], scores[:, *found[1]]
            inner *= 1 - strength
            inner[patch.label] += strength


def pin(
    classes: np.ndarray,
    confidence: np.ndarray,
    guide: np.ndarray,
    places: np.ndarray,
    labels: np.ndarray,
    radius: int,
) -> None:
    """Give its class to each clicked pixel, and to a speck around it too small to survive smoothing."""
    inside = ((places >= 0) & (places < classes.shape)).all(1)
    places, labels = places[inside], labels[inside]
    lost = classes[*places.T] != labels
    for place, label in zip(places[lost], labels[lost], strict=True):
        low = (place - radius).clip(0)
        around = np.s_[low[0] : place[0] + radius + 1, low[1] : place[1] + radius + 1]
        unlike = ((guide[:, *around] - guide[:, *place, None, None]) ** 2).sum(0)
        parts = cv2.connectedComponents((unlike < UNLIKE_PIXEL**2).astype(np.uint8))[1]
        speck = parts == parts[*(place - low)]
        if speck[1:-1, 1:-1].sum() == speck.sum():
            classes[around][speck], confidence[around][speck] = label, 0.5
    classes[*places.T] = labels

"""Makes each label hold where it was made, on the patch around it and nowhere else."""

from typing import NamedTuple

import numpy as np
from rasterio.windows import Window

PATCH_CELLS = 24
"""How far a label's own pull reaches."""
UNLIKE = 0.45
"""The difference of features, on the kernel's scale, at which that pull has fallen to a third."""
UNLIKE_PIXEL = 0.5
"""The difference of the guide beyond which a pixel is not part of a clicked speck."""


class Clicks(NamedTuple):
    """Labelled cells: the row and column [S, 2] of a pixel in each, its features and its class.

    `pull` is the strength of each, from 0 to 1. `points` is true for labels of one cell.
    """

    places: np.ndarray
    features: np.ndarray
    labels: np.ndarray
    pull: np.ndarray
    points: np.ndarray

    def near(self, window: Window, margin: int) -> Clicks:
        """Those within `margin` pixels of a window."""
        low, high = np.transpose(window.toranges())
        near = ((self.places >= low - margin) & (self.places < high + margin)).all(1)
        return Clicks(*(values[near] for values in self))

    def counted_from(self, window: Window) -> Clicks:
        return self._replace(places=self.places - (window.row_off, window.col_off))

    def attract(self, scores: np.ndarray, cells: np.ndarray, scale: np.ndarray, cell: int) -> None:
        """Move `scores` [K, h, w] toward each label's class, where `cells` [h, w, D] are near and like it."""
        pulling = self.pull > 0
        if not pulling.any():
            return
        strongest, classes = np.zeros(scores.shape[1:], np.float32), np.zeros(scores.shape[1:], int)
        clicks = zip(self.places[pulling] // cell, *(values[pulling] for values in self[1:4]), strict=True)
        for place, features, label, pull in clicks:
            patch, squares = _around(place, PATCH_CELLS, strongest.shape)
            unlike = (cells[patch] - features) ** 2 @ (scale / UNLIKE) ** 2
            strength = pull * np.exp(-unlike) * (1 - squares / PATCH_CELLS**2).clip(0) ** 2
            classes[patch][strength > strongest[patch]] = label
            np.maximum(strongest[patch], strength, out=strongest[patch])
        scores *= 1 - strongest
        scores[classes, *np.indices(classes.shape, sparse=True)] += strongest

    def pin(self, classes: np.ndarray, confidence: np.ndarray, guide: np.ndarray, radius: int) -> None:
        """Give its class to a clicked feature that is too small to survive smoothing."""
        inside = self.points & ((self.places >= 0) & (self.places < classes.shape)).all(1)
        places, labels = self.places[inside], self.labels[inside]
        lost = classes[*places.T] != labels
        for place, label in zip(places[lost], labels[lost], strict=True):
            patch, squares = _around(place, radius, classes.shape)
            unlike = ((guide[:, *patch] - guide[:, *place, None, None]) ** 2).sum(0)
            speck = (unlike < UNLIKE_PIXEL**2) & (squares <= radius**2)
            classes[patch][speck], confidence[patch][speck] = label, 0.5
        classes[*places.T] = labels


def _around(place: np.ndarray, radius: int, shape: tuple[int, ...]) -> tuple[tuple[slice, ...], np.ndarray]:
    """The part of an array within a square around a place, and each element's squared distance from it."""
    low, high = (np.clip(place + step, 0, shape) for step in (-radius, radius + 1))
    rows, cols = (np.arange(a, b) - at for a, b, at in zip(low, high, place, strict=True))
    return tuple(map(slice, low, high, strict=True)), np.add.outer(rows**2, cols**2)

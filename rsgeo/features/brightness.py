"""Chooses the stretch under which a scene looks most like the one that its labels came from."""

from typing import Any, NamedTuple

import numpy as np
from rasterio.windows import Window

from rsgeo.scene import Scene
from rsgeo.solvers.kernel import squared_distances

SPECTRA = 500
PATCH = 64
OWN = 0.8
"""A scene keeps its own stretch if that cuts the distance to the other's spectra to this share."""
FLAT = 0.5
"""A scene with less than this share of the other's range, and of its contrast, shows too few classes."""


class Brightness(NamedTuple):
    """A scene's stretch, and a sample [N, B] of its stretched bands."""

    stretch: dict[str, Any]
    spectra: np.ndarray

    @classmethod
    def of(cls, scene: Scene) -> Brightness:
        """From a few small windows, which cost little even where the file has no overviews."""
        windows, found = scene.windows(max(PATCH, max(scene.grid.shape) // 32)), list[np.ndarray]()
        for number in np.random.default_rng(0).permutation(len(windows)):
            block = scene.read(Window(windows[number].col_off, windows[number].row_off, PATCH, PATCH))
            step = 16 if len(windows) > 32 else 4
            found.append(block.bands[:, ::step, ::step][:, block.valid[::step, ::step]].T)
            if len(found) >= 32 and sum(map(len, found)) >= SPECTRA:
                break
        spectra = np.concatenate(found)
        return cls(scene.stretch, spectra[np.random.default_rng(0).permutation(len(spectra))[:SPECTRA]])

    def matched(self, scene: Scene) -> Scene:
        """A scene with the same bands, under this stretch or its own.

        Its own takes out haze and exposure, but would blow up a tile of nothing but forest or water.
        """
        alike = scene.stretched(self.stretch)
        own, other = (np.array([one["low"], one["high"]]) for one in (scene.stretch, self.stretch))
        spans = np.ptp(own, axis=0) / np.ptp(other, axis=0)
        if max(np.median(spans), np.median(spans * np.abs(other).max(0) / np.abs(own).max(0))) < FLAT:
            return alike
        return scene if self._distance(scene) < OWN * self._distance(alike) else alike

    def _distance(self, scene: Scene) -> float:
        spectra = Brightness.of(scene).spectra
        if not len(spectra) or not len(self.spectra):
            return 0.0
        return float(np.median(np.sqrt(squared_distances(spectra, self.spectra).min(1))))

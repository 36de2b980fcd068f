"""What surrounds a cell: the spectrum of its neighbours, and how much the ground varies nearby."""

import cv2
import numpy as np

from rsgeo.core.windows import shrink

NEAR, WIDE = 0.75, 2.0
"""The deviations, in cells, of the two Gaussians. Both are cut off at one token."""
REACH = 4
TEXTURE_AXES = 3
SMOOTHEST = 0.05
"""Ground that varies less than this is as good as even."""


def surroundings(spectra: np.ndarray, guide: np.ndarray, cover: np.ndarray) -> np.ndarray:
    """[h, w, A + 9] from the cells' `spectra` [h, w, A], their valid share, and the pixels' `guide`.

    First come the mean spectra close by. Then, for the main axes and more widely: the mean, the deviation
    between cells, and the deviation within them.
    """

    def mean(values: np.ndarray, sigma: float) -> np.ndarray:
        size, weights = (2 * REACH + 1,) * 2, cover[..., None]
        total, share = (
            np.atleast_3d(cv2.GaussianBlur(one, size, sigma)) for one in (values * weights, cover)
        )
        return total / (share + 1e-6)

    cell, share = guide.shape[1] // len(cover), np.maximum(cover, 1e-6)[..., None]
    guide = guide[:TEXTURE_AXES]
    own, squares = shrink(guide, cell) / share, shrink(guide * guide, cell) / share
    wide, between, within = np.split(mean(np.dstack([own, own * own, squares - own * own]), WIDE), 3, axis=2)
    deviations = np.log(np.sqrt(np.dstack([between - wide * wide, within]).clip(0)) + SMOOTHEST)
    coarse = np.dstack([0.6 * wide, 0.5 * (deviations + 1.5)])
    return np.dstack(
        [mean(spectra, NEAR), np.pad(coarse, ((0, 0), (0, 0), (0, 3 * TEXTURE_AXES - coarse.shape[2])))]
    )

"""Features from a further layer: height, an index, radar or ready-made embeddings."""

from typing import NamedTuple

import numpy as np
from rasterio.windows import Window

from rsgeo.core.windows import coarsened, scaled, shrink
from rsgeo.scene import Layer
from rsgeo.scene.sampling import scattered_tiles
from rsgeo.solvers.axes import SPECTRAL_AXES, pca
from rsgeo.solvers.kernel import ridge


class LayerAxes(NamedTuple):
    """Clips a layer's values to `limits` [2, B] and projects them. `guess` fills gaps from the image."""

    limits: np.ndarray
    mean: np.ndarray
    matrix: np.ndarray
    guess: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, image: np.ndarray) -> LayerAxes:
        """From cells' `values` [N, B], with NaN in gaps, and the same cells' descriptors of the image."""
        known = ~np.isnan(values).any(1)
        values, image = (values[known], image[known]) if known.any() else (np.zeros_like(values), image)
        limits = np.percentile(values, [0.2, 99.8], axis=0).astype(np.float32)
        values = values.clip(*limits)
        mean, spread = values.mean(0), np.where(limits[1] > limits[0], values.std(0), np.inf)
        variances, directions = pca((values - mean) / spread, SPECTRAL_AXES)
        matrix = (directions / spread[:, None] / np.sqrt(variances.sum() + 1e-9)).astype(np.float32)
        return cls(limits, mean, matrix, ridge(image, (values - mean) @ matrix, np.ones(len(image)), 10.0))

    def __call__(self, values: np.ndarray, image: np.ndarray) -> np.ndarray:
        projected = (values.clip(*self.limits) - self.mean) @ self.matrix
        return np.where(np.isnan(projected), image @ self.guess, projected)


def read_cells(layer: Layer, window: Window, cell: int) -> np.ndarray:
    """[h, w, B] the mean of a layer in each cell of a window of pixels, and NaN where it has none."""
    values = layer.read(window)
    known = ~np.isnan(values).any(0, keepdims=True)
    with np.errstate(invalid="ignore"):
        return shrink(np.where(known, values, 0), cell) / shrink(known.astype(np.float32), cell)


def sampled_cells(layer: Layer, cell: int) -> np.ndarray:
    """[N, B] whole cells from some tiles all over a layer's grid."""
    found = [np.empty((0, layer.count), np.float32)]
    for tiles in scattered_tiles(layer.grid, first=16):
        for tile in tiles:
            cells = read_cells(layer, scaled(coarsened(tile, cell), cell), cell).reshape(-1, layer.count)
            found.append(cells[~np.isnan(cells).any(1)][::3])
        if any(map(len, found)):
            break
    return np.concatenate(found)

"""The directions in which a scene's features vary, learnt from its own unlabelled cells."""

from typing import NamedTuple

import numpy as np

from rsgeo.solvers.arrays import at_least, unit

SPECTRAL_AXES = 16
TOKEN_AXES = 48
WHITENING = 0.25
"""0.5 would give every direction the same say; 0 leaves brightness in charge."""
CHIP_AXES = 256
MOST_ROWS = 1000
"""The most chips, and the most shots, from which their axes are learnt."""


class Axes(NamedTuple):
    """The map x -> (x - mean) @ matrix."""

    mean: np.ndarray
    matrix: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return values @ self.matrix - self.mean @ self.matrix  # in this order, `values` is not copied


def pca(rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest variances [A] of centred rows [N, D], and their directions [D, A], with A <= `count`."""
    if min(rows.shape) > 10 * (count + 8):  # subspace iteration finds a few of many more quickly
        basis = np.random.default_rng(0).standard_normal((rows.shape[1], count + 8), np.float32)
        for _ in range(3):
            basis = np.linalg.qr(rows.T @ (rows @ basis)).Q
        variances, vectors = pca(rows @ basis, count)
        return variances, basis @ vectors
    wide = rows.shape[1] > len(rows)
    variances, vectors = np.linalg.eigh((rows @ rows.T if wide else rows.T @ rows) / len(rows))
    variances, vectors = variances[::-1][:count].clip(0), vectors[:, ::-1][:, :count]
    if wide:
        vectors = unit(vectors.T @ rows).T * (variances > 1e-6 * variances[0])
    return variances, vectors


def spectral_axes(spectra: np.ndarray, steps: np.ndarray) -> Axes:
    """Partly whitened minimum noise fractions, strongest first, with a mean squared length of 1.

    `steps` are differences between nearby pixels. Directions in which those are large count for less.
    """
    mean, spread = spectra.mean(0), spectra.std(0) + 1e-3
    noise, basis = np.linalg.eigh((steps / spread).T.astype(float) @ (steps / spread))
    basis = basis * ((noise + 1e-6) / (noise.mean() + 1e-6) + 1e-3) ** -WHITENING / spread[:, None]
    variances, directions = pca((spectra - mean) @ basis, SPECTRAL_AXES)
    gains = (variances + 1e-3 * variances.mean() + 1e-6) ** -WHITENING
    gains /= np.sqrt(max(variances @ gains**2, 1e-3 * gains[0] ** 2))
    return Axes(mean, (basis @ directions * gains).astype(np.float32))


def token_axes(tokens: np.ndarray) -> Axes:
    """The leading principal components of the standardised tokens."""
    mean, spread = tokens.mean(0), tokens.std(0) + 1e-3
    return Axes(mean, pca((tokens - mean) / spread, TOKEN_AXES)[1] / spread[:, None])


def principal_components(queries: np.ndarray, shots: np.ndarray) -> np.ndarray:
    """[N + S, at most 256] coordinates of standardised chips, then shots. Copies only blocks."""
    sample = np.concatenate([_spread_out(queries), _spread_out(shots)])
    centre, spread = sample.mean(0, dtype=np.float64).astype(np.float32), sample.std(0)
    # A feature that never varies holds only rounding errors, which must not be enlarged.
    scale = np.where(spread > 1e-5 * np.abs(centre), 1 / at_least(spread, 1e-12), 0)
    sample = unit((sample - centre) * scale)
    variances, directions = pca(sample - sample.mean(0), CHIP_AXES)
    axes = Axes(sample.mean(0), directions[:, variances > 1e-4 * max(variances[0], 1 / len(sample))])
    blocks = (rows[i : i + MOST_ROWS] for rows in (queries, shots) for i in range(0, len(rows), MOST_ROWS))
    return np.concatenate([axes(unit((block - centre) * scale)) for block in blocks])


def _spread_out(rows: np.ndarray) -> np.ndarray:
    # A stride could fall in step with the width of the scene.
    return rows[np.sort(np.random.default_rng(0).permutation(len(rows))[:MOST_ROWS])]

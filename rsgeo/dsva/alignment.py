"""DSVA's equations, for NumPy arrays and torch tensors alike.

With patch features z, one prototype p_a an attribute, class attributes r(y) and a whitening matrix W:

    M_a      = z . p_a                       the attention map, k x k
    f_a(x)   = gain_a max(M_a) + offset_a    the predicted attribute, as a standard score
    score(y) = cosine(f(x) W, r(y) W)        the compatibility

CLIP's attributes rise and fall together. Without W a few directions decide every score.
"""

from dataclasses import dataclass

import numpy as np

from rsgeo.encoders import Encoder, Readout
from rsgeo.encoders.readout import Features
from rsgeo.solvers.arrays import Array, array_namespace, unit

DETAIL = 0.5
SHRINKAGE = 0.2
RIDGE = 0.1
VERSION = "dsva 1"  # raise it whenever the same encoder comes to give other patches


class FrozenClip:
    """The default backbone: CLIP as it is, through the fast encoder and so without torch."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder, self.name, self.size = encoder, encoder.name, encoder.native_size
        self.key = f"{VERSION} {encoder.key}"

    def encode_images(self, images: np.ndarray, readout: Readout) -> Features:
        features = self.encoder.encode_images(images, Readout(readout.size, aligned=True))
        patches = in_context(features["aligned"], features["embedding"])
        return {"patches": patches.astype(np.float16), "embedding": features["embedding"]}


@dataclass(frozen=True, eq=False)
class Head:
    """The visual-attribute mapping. `mean` and `spread` turn raw class attributes into standard scores."""

    prototypes: np.ndarray
    gain: np.ndarray
    offset: np.ndarray
    whitening: np.ndarray
    mean: np.ndarray
    spread: np.ndarray

    def predict(self, patches: np.ndarray) -> np.ndarray:
        return _peaks(patches, self.prototypes) * self.gain + self.offset

    def standardise(self, attributes: np.ndarray) -> np.ndarray:
        return (attributes - self.mean) / self.spread


def in_context(patches: Array, image: Array) -> Array:
    """Each patch [N, k, k, C] with its whole image's feature [N, C]: a lawn in a suburb is not a fairway."""
    return image[:, None, None] + DETAIL * patches


def attention_maps(patches: Array, prototypes: Array) -> Array:
    """[N, k, k, A]."""
    return patches @ prototypes.T


def peak(maps: Array) -> Array:
    return array_namespace(maps).max(maps, axis=(1, 2))


def compatibility(predicted: Array, class_attributes: Array, whitening: Array) -> Array:
    return unit(predicted @ whitening) @ unit(class_attributes @ whitening).T


def initial_head(patches: np.ndarray, targets: np.ndarray, texts: np.ndarray | None, whiten: bool) -> Head:
    """Where training starts, from sample images' patches and raw attributes [N, A].

    Prototypes start at the attributes' `texts` if patches compare with those, else at a ridge regression.
    """
    mean, spread = targets.mean(0), _spread(targets)
    scores = (targets - mean) / spread
    if texts is None:
        pooled = patches.mean((1, 2), dtype=np.float32)
        pooled -= pooled.mean(0)
        texts = unit(np.linalg.solve(_shrunk_covariance(pooled, RIDGE), pooled.T @ scores).T)
    prototypes = texts.astype(np.float32)
    peaks = _peaks(patches, prototypes)
    gain = 1 / _spread(peaks)
    variances, axes = np.linalg.eigh(_shrunk_covariance(scores, SHRINKAGE if whiten else 1))
    whitening = ((axes / np.sqrt(variances)) @ axes.T).astype(np.float32)
    return Head(prototypes, gain, -gain * peaks.mean(0), whitening, mean, spread)


def _peaks(patches: np.ndarray, prototypes: np.ndarray) -> np.ndarray:
    blocks = np.array_split(patches, len(patches) // 256 + 1)
    return np.concatenate([peak(attention_maps(block.astype(np.float32), prototypes)) for block in blocks])


def _spread(values: np.ndarray) -> np.ndarray:
    """Floored, since an attribute that no training class has may still mark an unseen one."""
    spread = values.std(0)
    return np.maximum(spread, 0.25 * spread.mean() or 1)


def _shrunk_covariance(centred: np.ndarray, shrinkage: float) -> np.ndarray:
    covariance = centred.T @ centred / len(centred)
    sphere = np.eye(len(covariance)) * (covariance.diagonal().mean() or 1)
    return (1 - shrinkage) * covariance + shrinkage * sphere

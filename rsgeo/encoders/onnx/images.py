"""Images through a converted model."""

from collections.abc import Callable

import numpy as np
import safetensors.numpy

from rsgeo.core.workers import thread_count
from rsgeo.encoders.card import Card
from rsgeo.encoders.onnx.sessions import Sessions, in_parallel
from rsgeo.encoders.readout import Features, Readout, join, unit
from rsgeo.encoders.resizing import resize_images, resize_positions

BATCH_TOKENS = 300  # enough to pay for reading the weights, few enough to stay in a core's cache


class ImageModel:
    """`read` returns the content of the converted model's file of a given name."""

    def __init__(self, card: Card, read: Callable[[str], bytes]) -> None:
        self.card, self.sessions = card, Sessions(read)
        self._native_positions = safetensors.numpy.load(read("positions.safetensors"))["positions"]
        self._positions: dict[int, np.ndarray] = {}

    def encode_images(self, images: np.ndarray, readout: Readout) -> Features:
        side = readout.size // self.card.patch_size
        if side not in self._positions:
            self._positions[side] = resize_positions(self._native_positions, side)
        blocks = [f"block{number + 1}" for number in range(readout.last_block(self.card.depth))]
        self.sessions.open(["stem", *blocks, "head", *["aligned"] * readout.aligned])
        rounds = -(-len(images) // (max(1, BATCH_TOKENS // side**2) * thread_count()))
        batches = np.array_split(images, min(len(images), rounds * thread_count()))
        return join(in_parallel(lambda batch: self._encode(batch, readout), batches))

    def _encode(self, images: np.ndarray, readout: Readout) -> Features:
        depth, side = self.card.depth, readout.size // self.card.patch_size
        patches = cut_patches(resize_images(images, readout.size), self.card.patch_size)
        x = self.sessions["stem"](patches=patches, positions=self._positions[side])
        prefix = x.shape[1] - side**2
        features = {}
        for number in range(readout.last_block(depth) + 1):
            if number == depth and self.card.has_text:
                # CLIP's embedding needs only the class token of the last block.
                kept = x.shape[1] if depth in readout.blocks else 1
                x = self.sessions[f"block{number}"](x=x, kept=np.array([kept], np.int64))
            elif number:
                x = self.sessions[f"block{number}"](x=x)
            if number in readout.means:
                features[f"mean{number}"] = x[:, prefix:].mean(1)
            if number in readout.tokens:
                features[f"tokens{number}"] = x[:, prefix:].reshape(len(x), side, side, -1)
            if readout.aligned and number == depth - 1:
                aligned = self.sessions["head"](x=self.sessions["aligned"](x=x))[:, prefix:]
                features["aligned"] = unit(aligned).reshape(len(x), side, side, -1)
        if readout.embedding:
            pooled = x[:, :1] if self.card.has_text else x[:, prefix:]
            features["embedding"] = unit(self.sessions["head"](x=pooled).mean(1))
        return features


def cut_patches(images: np.ndarray, size: int) -> np.ndarray:
    """[N, g * size, g * size, 3] to [N, g * g, size * size * 3]."""
    side = images.shape[1] // size
    return images.reshape(-1, side, size, side, size * 3).swapaxes(2, 3).reshape(len(images), side**2, -1)

"""How green, bright, rough and wet ground looks, and how well that suits each class.

CLIP sees a patch and its surroundings in three colours. These see a few pixels, in the infrared too.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from rsgeo.core.legend import Legend
from rsgeo.encoders import Encoder
from rsgeo.encoders.prompts import class_texts
from rsgeo.encoders.readout import unit
from rsgeo.features import glossary
from rsgeo.features.glossary import GREEN, RARE, WET
from rsgeo.scene import Block

WEIGHTS = np.array([1.25, 1.25, 0.8, 0.8], np.float32)
REACH = 1.3
"""The value on the glossary's scale of the scene's extremes, its 3rd and 97th percentiles."""
LEAST_RANGE = np.array([0.1, 0.3, 0.5])
"""Extremes that lie closer than this, as in a desert or a grey image, are not stretched apart."""
UNKNOWN = 0.6
"""The squared misfit that is assumed where a look cannot be measured."""
NEARNESS = 20.0
"""Turns the cosines between a new name and the glossary's into logits."""


def natural_colour(block: Block, bands: Sequence[str]) -> np.ndarray:
    """The block's colours, or an estimate of them if it has near infrared in place of blue."""
    if "blue" in bands or not {"green", "red", "nir"} <= set(bands):
        return block.rgb
    green, red, nir = (block.bands[bands.index(name)] for name in ("green", "red", "nir"))
    plants = (nir - red).clip(0)
    colours = np.stack([red, green + 0.1 * plants, green - 0.1 * plants], 2)
    return np.rint(255 * colours.clip(0, 1)).astype(np.uint8)


def measure(block: Block, bands: Sequence[str], rgb: np.ndarray) -> np.ndarray:
    """[H, W, 4] greenness, brightness, roughness and wetness. Without infrared, wetness is NaN."""
    share = block.valid.astype(np.float32)

    def mean(plane: np.ndarray, side: int) -> np.ndarray:
        return cv2.blur(plane * share, (side, side)) / (cv2.blur(share, (side, side)) + 1e-6)

    red, green, blue = np.moveaxis(rgb, 2, 0) * np.float32(1 / 255)
    grey = (red + green + blue) / 3
    greenness, wetness = (2 * green - red - blue) / (3 * grey + 0.3), np.full_like(grey, np.nan)
    if {"red", "nir"} <= set(bands):
        red, *infrared = (block.bands[bands.index(n)].clip(0) for n in ("red", "nir", "swir1") if n in bands)
        greenness = (infrared[0] - red) / (infrared[0] + red + 0.2)
        wetness = np.exp(-10 * np.mean(infrared, 0))
    tone = np.sqrt(grey + 0.05)
    # The smoothest ground nearby counts, so that the edge of a smooth field is not rough.
    roughness = cv2.erode(np.log(mean(np.abs(tone - mean(tone, 7)), 7) + 0.002), np.ones((7, 7)))
    return np.stack([mean(greenness, 3), mean(np.log(grey + 0.1), 3), roughness, mean(wetness, 3)], 2)


def expected(encoder: Encoder, legend: Legend) -> np.ndarray:
    """[K, 5] each class's traits. A name that the glossary lacks takes those of names like it."""
    traits = glossary.traits(legend)
    if len(unknown := np.flatnonzero(np.isnan(traits[:, 0]))):
        entries = glossary.entries()
        known = class_texts(encoder, [(entry.names[0], *entry.phrases) for entry in entries], ["{}"])
        new = class_texts(encoder, [glossary.phrases(legend[k]) for k in unknown], ["{}"])
        weights = np.exp(NEARNESS * unit(new - known.mean(0)) @ unit(known - known.mean(0)).T)
        traits[unknown] = weights / weights.sum(1, keepdims=True) @ [entry.traits for entry in entries]
    return traits


def suitability(looks: np.ndarray, traits: np.ndarray) -> np.ndarray:
    """Logits [T, K] of a scene's sampled `looks` [T, 4], for classes with the glossary's `traits` [K, 5]."""
    low, high = np.percentile(looks[:, :WET], (3, 97), axis=0)
    spread = (2 * looks[:, :WET] - low - high) / np.maximum(high - low, LEAST_RANGE)
    values = np.column_stack([REACH * spread.clip(-1.2, 1.2), 2 * looks[:, WET]]).astype(np.float32)
    misfit = np.nan_to_num((values[:, None] - traits[:, :RARE]) ** 2, nan=UNKNOWN)
    # To the eye, water may be as green as grass.
    misfit[np.isnan(looks[:, WET, None]) & (traits[:, WET] >= 1), GREEN] = UNKNOWN
    # Heavy tails, so that CLIP can overrule a look that is out of season.
    return -np.log1p(misfit / 2) @ WEIGHTS

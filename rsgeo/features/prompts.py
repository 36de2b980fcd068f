"""What the text encoder reads for each class."""

import numpy as np

from rsgeo.core.legend import Legend
from rsgeo.encoders import Encoder
from rsgeo.encoders.prompts import PAPER_PROMPT, class_texts
from rsgeo.features.glossary import explained

ENSEMBLE = (
    PAPER_PROMPT,
    "a satellite image of {}.",
    "an aerial photo of {}.",
    "{} seen from above.",
    "a photo of {}.",
    "a low resolution satellite photo of {}.",
    "a remote sensing image of {}.",
    "{}",
)


def legend_texts(encoder: Encoder, legend: Legend, *, ensemble: bool) -> np.ndarray:
    """[K, D] unit text features, from our ensemble or from the papers' one prompt."""
    if ensemble:
        return class_texts(encoder, explained(legend), ENSEMBLE)
    return class_texts(encoder, [entry.phrases for entry in legend])

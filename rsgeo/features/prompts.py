"""What the text encoder reads for each class."""

import numpy as np

from rsgeo.core.legend import Legend
from rsgeo.encoders import Encoder
from rsgeo.encoders.prompts import PAPER_PROMPT, class_texts
from rsgeo.features import glossary

PATCH_PROMPTS = (
    "a photo of {}.",
    "a low resolution satellite photo of {}.",
    "a remote sensing image of {}.",
    "{}",
)
CHIP_PROMPTS = (
    PAPER_PROMPT,
    "a satellite image of {}.",
    "an aerial photo of {}.",
    "{} seen from above.",
    *PATCH_PROMPTS,
)


def legend_texts(encoder: Encoder, legend: Legend, *, ensemble: bool) -> np.ndarray:
    """[K, D] unit text features for whole chips, from our ensemble or from the papers' one prompt."""
    if ensemble:
        return class_texts(encoder, glossary.explained(legend), CHIP_PROMPTS)
    return class_texts(encoder, [glossary.phrases(one) for one in legend])

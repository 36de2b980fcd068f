"""LaBSE, which gives a phrase about the same vector in any of 109 languages."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rsgeo.encoders.feature_cache import FeatureCache
from rsgeo.encoders.readout import Features, unit
from rsgeo.progress import track

NAME = "labse"
REPOSITORY = "sentence-transformers/LaBSE"
FILE = "model.safetensors"
BATCH = 64
MOST_TOKENS = 64


def download() -> Path:
    """The folder that holds the model."""
    from rsgeo.encoders.downloads import hub_file

    for file in ("config.json", "tokenizer.json"):
        hub_file(NAME, REPOSITORY, file)
    return hub_file(NAME, REPOSITORY, FILE).parent


def encode_sentences(phrases: Sequence[str]) -> np.ndarray:
    """Unit features [N, D]. They are kept on disk, so the same list never loads the model again."""
    return FeatureCache().fetch([REPOSITORY, *phrases], lambda: _encode(phrases))["sentences"]


def _encode(phrases: Sequence[str]) -> Features:
    folder = download()
    import torch
    from transformers import BertModel, PreTrainedTokenizerFast, logging

    logging.disable_progress_bar()
    model = BertModel.from_pretrained(folder, use_safetensors=True)
    tokenize = PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"), pad_token="[PAD]")
    vectors = np.empty((len(phrases), model.config.hidden_size), np.float32)
    # Phrases of like length share a batch, so that little is padding.
    batches = np.array_split(np.argsort([len(phrase) for phrase in phrases]), len(phrases) // BATCH + 1)
    for rows in track(batches, "Translating the names", len(batches)):
        batch = [phrases[row] for row in rows.tolist()]
        tokens = tokenize(batch, padding=True, truncation=True, max_length=MOST_TOKENS, return_tensors="pt")
        with torch.inference_mode():
            vectors[rows] = model(**tokens).pooler_output.numpy()
    return {"sentences": unit(vectors)}

"""A data set's features, computed once."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from rsgeo.core.errors import InputError
from rsgeo.datasets.images import read_rgb
from rsgeo.encoders import FeatureCache, Readout
from rsgeo.encoders.readout import Features, join
from rsgeo.progress import track

BATCH = 128
"""Images to a cache entry, and so the most work that an interrupted run loses."""
PREPARATION = "centre square, bicubic, 1"


def read_squares(files: list[Path], size: int) -> np.ndarray:
    """Each image's central square, as uint8 [N, size, size, 3]."""
    images = (Image.fromarray(read_rgb(file)) for file in files)
    return np.array([ImageOps.fit(image, (size, size), Image.Resampling.BICUBIC) for image in images])


def encode_files(files: list[Path], encoder: Any, readout: Readout) -> Features:
    """The readout of every image's central square. `encoder` needs `name`, `key` and `encode_images`."""

    def encode(batch: list[Path]) -> Features:
        return encoder.encode_images(read_squares(batch, readout.size), readout)

    cache, batches, starts = FeatureCache(), [], range(0, len(files), BATCH)
    for start in track(starts, f"Encoding images with {encoder.name}", len(starts)):
        batch = files[start : start + BATCH]
        try:
            contents = [file.read_bytes() for file in batch]
        except OSError as error:
            raise InputError(f"Cannot read {error.filename}: {error.strerror}. Mend or remove it.") from error
        key: list[str | bytes] = [PREPARATION, encoder.key, repr(readout), *contents]
        batches.append(cache.fetch(key, partial(encode, batch)))
    return join(batches)

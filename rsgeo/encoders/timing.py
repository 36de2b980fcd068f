"""A model's speed on this machine, and what that speed costs in fidelity."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from rsgeo.core.errors import InputError
from rsgeo.core.pictures import IMAGE_SUFFIXES, read_image, walk
from rsgeo.encoders.agreement import agreement
from rsgeo.encoders.encoder import Encoder
from rsgeo.encoders.probes import probe_images
from rsgeo.encoders.readout import Readout
from rsgeo.encoders.resizing import resize_images

SAMPLE = 20
LEAST_SECONDS = 1.0


def time_encoder(encoder: Encoder, size: int, folder: Path | None = None) -> dict[str, Any]:
    """Time the embedding of images from `folder`, or of synthetic ones. Agreement is with fp32 on the CPU."""
    images = _sample(folder, size) if folder else probe_images(SAMPLE, size, seed=2)
    blocks = (encoder.depth // 2, encoder.depth) if encoder.has_tokens else ()
    compared = Readout(size, tokens=blocks, aligned=encoder.has_aligned)
    expected = Encoder(encoder.spec, "fp32", "cpu").encode_images(images, compared)
    cosines = agreement(encoder.encode_images(images, compared), expected)
    while True:
        start, cpu_start = time.perf_counter(), time.process_time()
        encoder.encode_images(images, Readout(size))
        seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
        if seconds >= LEAST_SECONDS or images.nbytes > 10**9:
            rate, cost = len(images) / seconds, 1000 * cpu_seconds / len(images)
            return {"images_per_second": rate, "cpu_ms_per_image": cost, "agreement": cosines}
        images = np.concatenate([images, images])


def _sample(folder: Path, size: int) -> np.ndarray:
    files = [file for _, files in walk(folder) for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
    if not files:
        raise InputError(
            f"The folder {folder} holds no JPEG or PNG images. Name another, or leave `images` out."
        )
    spaced = files[:: -(-len(files) // SAMPLE)]
    return np.concatenate([resize_images(read_image(file)[None], size) for file in spaced])

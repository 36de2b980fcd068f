"""A data set as the solvers see it, from its images or from a file of published embeddings."""

from dataclasses import dataclass, field
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from rsgeo.benchmarks.protocol import Split, split_images
from rsgeo.core.errors import InputError
from rsgeo.datasets.encoding import encode_files
from rsgeo.datasets.images import Source, open_dataset
from rsgeo.encoders import Encoder, Readout
from rsgeo.encoders.prompts import PAPER_PROMPT
from rsgeo.features.chip_features import chip_readout, rich_features
from rsgeo.solvers.arrays import unit


@dataclass(frozen=True, eq=False)
class Embedded:
    name: str
    labels: np.ndarray
    split: Split
    images: np.ndarray
    texts: np.ndarray
    precision: str
    second: np.ndarray | None = None
    rich: np.ndarray | None = None
    published_shots: dict[int, np.ndarray] = field(default_factory=dict)
    """By the number of shots a class: the indices of each seed's shots."""


def embed_images(
    data: Source,
    root: Path | None,
    encoder: Encoder,
    second: Encoder | None,
    size: int | None,
    patch_graph: bool,
) -> Embedded:
    """With `patch_graph` the first encoder's own final patch tokens stand in for a second encoder's."""
    dataset = open_dataset(data, root)
    texts = encoder.encode_texts([PAPER_PROMPT.format(name) for name in dataset.class_names])
    outputs = [
        encode_files(dataset.files, model, chip_readout(model, _side(model, size)))
        for model in (encoder, second)
        if model
    ]
    graph = outputs[1]["embedding"] if second else None
    if patch_graph:
        readout = Readout(_side(encoder, size), embedding=False, means=(encoder.depth,))
        graph = unit(encode_files(dataset.files, encoder, readout)[f"mean{encoder.depth}"])
    return Embedded(
        dataset.name,
        dataset.labels,
        split_images(dataset.labels),
        outputs[0]["embedding"],
        texts,
        encoder.precision,
        graph,
        rich_features(*outputs),
    )


def _side(encoder: Encoder, size: int | None) -> int:
    if size is None or not encoder.has_tokens:
        return encoder.native_size
    return max(round(size / encoder.patch_size), 1) * encoder.patch_size


def read_embeddings(path: Path, model: str, second_model: str | None) -> Embedded:
    """Read `labels`, `MODEL_images` and `MODEL_texts`; `train`, `val`, `test` and `support_N` if present."""
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as file:
            wanted = (*Split._fields, "labels", "_images", "_texts")
            arrays = {key: file[key] for key in file if key.endswith(wanted) or key.startswith("support_")}
    except (OSError, ValueError, BadZipFile, EOFError) as error:
        raise InputError(
            f"Cannot read {path}: {error}. Give a file of arrays made by numpy.savez."
        ) from error

    def take(key: str, kinds: str, *shape: int | None, below: int | None = None) -> np.ndarray:
        if key not in arrays:
            raise InputError(
                f"{path} has no array {key!r}; it has {', '.join(arrays) or 'none that can be used'}. "
                "It needs labels, and MODEL_images and MODEL_texts for the MODEL given as `model`."
            )
        array = arrays[key]
        fits = array.ndim == len(shape) and all(
            n in (None, m) for n, m in zip(shape, array.shape, strict=True)
        )
        if not (fits and array.size and array.dtype.kind in kinds and np.isfinite(array).all()):
            sizes = ", ".join(str(n or "any") for n in shape)
            raise InputError(
                f"{key!r} in {path} is {array.dtype} of shape {array.shape}. "
                f"Save it as finite {'floats' if kinds == 'f' else 'integers'} of shape ({sizes})."
            )
        if below is None:
            return unit(array.astype(np.float32))
        if array.min() < 0 or array.max() >= below:
            raise InputError(
                f"{key!r} in {path} runs from {array.min()} to {array.max()}. Use 0 to {below - 1}."
            )
        return array.astype(np.int64)

    images = take(f"{model}_images", "f", None, None)
    count, width = images.shape
    texts = take(f"{model}_texts", "f", None, width)
    labels = take("labels", "iu", count, below=len(texts))
    own_split = any(part in arrays for part in Split._fields)
    return Embedded(
        f"{path.resolve().parent.name}/{path.name}",
        labels,
        Split(*(take(part, "iu", None, below=count) for part in Split._fields))
        if own_split
        else split_images(labels),
        images,
        texts,
        "as stored",
        take(f"{second_model}_images", "f", count, None) if second_model else None,
        published_shots={
            int(shots): take(key, "iu", None, None, below=count)
            for key in arrays
            if own_split and (shots := key.removeprefix("support_")).isdecimal()
        },
    )

"""Converting a torch model to ONNX files, and checking them against it on this CPU."""

import logging
from collections.abc import Iterable, Iterator

import numpy as np
import safetensors.numpy

from rsgeo import progress
from rsgeo.core.errors import ModelError
from rsgeo.encoders.agreement import agreement
from rsgeo.encoders.card import Card
from rsgeo.encoders.onnx import graphs
from rsgeo.encoders.onnx.balancing import balance
from rsgeo.encoders.onnx.extraction import image_layers, text_layers
from rsgeo.encoders.onnx.images import ImageModel, cut_patches
from rsgeo.encoders.onnx.layers import Block, ImageLayers
from rsgeo.encoders.onnx.sessions import Session
from rsgeo.encoders.onnx.store import Files
from rsgeo.encoders.onnx.texts import TextModel
from rsgeo.encoders.onnx.tokens import tokenizer_tables
from rsgeo.encoders.probes import probe_images
from rsgeo.encoders.readout import Readout
from rsgeo.encoders.resizing import resize_positions
from rsgeo.encoders.torch_runtime import TorchRuntime
from rsgeo.encoders.towers import Tower

logger = logging.getLogger(__name__)

LEAST_IMAGE_AGREEMENT = 0.9  # sound int8 gives 0.95 or more; overflowing integers far less
LEAST_TEXT_AGREEMENT = 0.9999
PROBE_SIDE = 8  # in patches
PROBE_PROMPTS = ("a satellite photo of forest.", "a satellite photo of São Paulo's 2 airports")


def convert(tower: Tower, card: Card) -> tuple[Files, str]:
    """The files in int8 if that agrees with torch's fp32 or else in fp32, and which of the two it is."""
    name, reference, layers = tower.info.name, TorchRuntime(tower, "cpu", "fp32"), image_layers(tower)
    readout = Readout(
        PROBE_SIDE * card.patch_size, tokens=(card.depth // 2, card.depth), aligned=card.has_aligned
    )
    images = probe_images(7, readout.size, seed=1)
    expected = reference.encode_images(images, readout)

    def score(files: Files) -> float:
        actual = ImageModel(card, files.__getitem__).encode_images(images, readout)
        return np.min([*agreement(actual, expected).values()])  # NaN if any is

    balanced = progress.track(_balanced_blocks(layers, card.patch_size), f"Preparing {name}", card.depth)
    files, precision = _image_files(layers, balanced, int8=True), "int8"
    if not (cosine := score(files)) >= LEAST_IMAGE_AGREEMENT:
        # A deep model, such as ViT-L/14, magnifies the rounding of its first blocks.
        for number, block in enumerate(layers.blocks[: (card.depth + 4) // 8], 1):
            files[f"block{number}.onnx"] = graphs.block_graph(block, int8=False)
        cosine = score(files)
    if not cosine >= LEAST_IMAGE_AGREEMENT:
        logger.warning(
            f"On this CPU the int8 form of {name} agrees with the original to only {cosine:.2f}, "
            f"where {LEAST_IMAGE_AGREEMENT} is needed. It runs in fp32 instead, which is slower."
        )
        files, precision = _image_files(layers, layers.blocks, int8=False), "fp32"
        if not score(files) >= LEAST_IMAGE_AGREEMENT:
            raise _mismatch(name)
    return files | (_text_files(tower, reference) if card.has_text else {}), precision


def _balanced_blocks(layers: ImageLayers, patch_size: int) -> Iterator[Block]:
    patches = cut_patches(probe_images(6, PROBE_SIDE * patch_size, seed=0), patch_size)
    x = Session(graphs.stem_graph(layers))(
        patches=patches, positions=resize_positions(layers.positions, PROBE_SIDE)
    )
    for block in layers.blocks:
        x, *inputs = Session(graphs.block_graph(block, int8=False, probed=True)).outputs(x=x)
        yield balance(block, *inputs)


def _image_files(layers: ImageLayers, blocks: Iterable[Block], *, int8: bool) -> Files:
    files = {
        "positions.safetensors": safetensors.numpy.save(
            {"positions": np.ascontiguousarray(layers.positions)}
        ),
        "stem.onnx": graphs.stem_graph(layers),
        "head.onnx": graphs.head_graph(layers.last_norm, layers.projection),
    }
    for number, block in enumerate(blocks, 1):
        ends_clip = layers.projection is not None and number == len(layers.blocks)
        files[f"block{number}.onnx"] = graphs.block_graph(block, int8=int8, trimmed=ends_clip)
        if ends_clip:
            files["aligned.onnx"] = graphs.aligned_graph(block, int8=int8)
    return files


def _text_files(tower: Tower, reference: TorchRuntime) -> Files:
    layers = text_layers(tower)
    tables = {
        "words": graphs.compact(layers.words),
        "positions": layers.positions,
        "depth": np.array([len(layers.blocks)]),
    }
    files = {
        "text.safetensors": safetensors.numpy.save(tables | tokenizer_tables(tower.tokenizer)),
        "text-head.onnx": graphs.head_graph(layers.last_norm, layers.projection),
    }
    files |= {f"text{n}.onnx": graphs.text_block_graph(block) for n, block in enumerate(layers.blocks, 1)}
    actual = TextModel(files.__getitem__).encode_texts(PROBE_PROMPTS)
    cosines = (actual * reference.encode_texts(PROBE_PROMPTS)).sum(1)
    if not cosines.min() >= LEAST_TEXT_AGREEMENT:
        raise _mismatch(tower.info.name)
    return files


def _mismatch(name: str) -> ModelError:
    return ModelError(
        f"ONNX Runtime does not reproduce the model {name} on this CPU. "
        "Set `precision` to fp32 to run it in torch."
    )

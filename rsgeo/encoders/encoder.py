"""A model as the rest of rsgeo uses it. Nothing is downloaded, built or loaded until it is needed."""

import logging
import platform
import threading
import uuid
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rsgeo.core.errors import InputError, ModelError
from rsgeo.encoders.card import Card, read_card, write_card
from rsgeo.encoders.devices import resolve_device
from rsgeo.encoders.feature_cache import FeatureCache
from rsgeo.encoders.onnx import store
from rsgeo.encoders.readout import Features, Readout
from rsgeo.encoders.registry import ModelSpec, resolve

if TYPE_CHECKING:
    from rsgeo.encoders.onnx.images import ImageModel
    from rsgeo.encoders.onnx.texts import TextModel
    from rsgeo.encoders.torch_runtime import TorchRuntime
    from rsgeo.encoders.towers import Tower

logger = logging.getLogger(__name__)

CODE_VERSION = "1"  # raise it whenever the same weights and pixels come to give other features
PRECISIONS = ("auto", "fp32", "fp16", "int8")
TEXT_CACHE_BYTES = 200_000_000


def load_encoder(name_or_path: str | Path, *, precision: str = "auto", device: str = "auto") -> Encoder:
    """The encoder for a name from `rsgeo models`, an open_clip name, or a local file or folder."""
    return Encoder(resolve(name_or_path), precision, device)


class Encoder:
    """Threads may share one. A pickled one picks its device again where it is unpickled."""

    def __init__(self, spec: ModelSpec, precision: str, device: str) -> None:
        if precision not in PRECISIONS:
            raise InputError(f"'{precision}' is not a precision. Use one of {', '.join(PRECISIONS)}.")
        self.spec, self.name = spec, spec.name
        self.device = resolve_device("cpu" if (precision, device) == ("int8", "auto") else device)
        if precision == ("fp16" if self.device == "cpu" else "int8"):
            raise InputError(
                f"`precision` {precision} does not run on the device {self.device}: fp16 is for a GPU and "
                "int8 for a CPU. Leave `precision` out, or use fp32."
            )
        self._asked_precision, self._asked_device = precision, device
        self._identity = uuid.uuid4()
        self._lock = threading.RLock()
        self._tower: Tower | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        # A Path cannot be unpickled on another system, so it travels as text.
        spec, path = replace(self.spec, path=None), self.spec.path and self.spec.path.as_posix()
        return _unpickle, (self._identity, spec, path, self._asked_precision, self._asked_device)

    @property
    def patch_size(self) -> int:
        """The side of a patch in pixels, or 0 for a model without patch tokens."""
        return self._card.patch_size

    @property
    def native_size(self) -> int:
        """The side at which whole images are read. DINOv2's own 518 px would cost five times its 224."""
        if self.has_tokens and not self.has_text:
            return min(self._card.native_size, 16 * self.patch_size)
        return self._card.native_size

    @property
    def depth(self) -> int:
        """The number of blocks, or 0 for a model without patch tokens."""
        return self._card.depth

    @property
    def has_text(self) -> bool:
        return self._card.has_text

    @property
    def has_tokens(self) -> bool:
        """Whether a readout may ask for `means` and `tokens`."""
        return self._card.patch_size > 0

    @property
    def has_aligned(self) -> bool:
        return self._card.has_aligned

    @property
    def uses_torch(self) -> bool:
        if self._asked_precision == "int8" and not self._card.convertible:
            raise ModelError(f"The model {self.name} has no int8 form. Leave `precision` out.")
        return self.device != "cpu" or self._asked_precision == "fp32" or not self._card.convertible

    @property
    def precision(self) -> str:
        """fp32, fp16 or int8. On a CPU, only preparing the model can tell."""
        if not self.uses_torch:
            return self._store.precision
        return "fp32" if self.device == "cpu" or self._asked_precision == "fp32" else "fp16"

    @property
    def key(self) -> str:
        """Equal keys give equal features for equal pixels and readouts, to within rounding."""
        return f"{self._card.fingerprint}-{self._engine}-{self.precision}"

    def encode_images(self, images: np.ndarray, readout: Readout) -> Features:
        """float32 features of uint8 images [N, h, w, 3], under the names that `Readout` lists."""
        images = np.asarray(images)
        if images.dtype != np.uint8 or images.ndim != 4 or images.shape[3] != 3 or 0 in images.shape[1:]:
            raise InputError(
                f"Images must be uint8 [N, height, width, 3], not {images.dtype} {images.shape}."
            )
        if not len(images):
            blank = self.encode_images(np.zeros((1, 1, 1, 3), np.uint8), readout)
            return {name: value[:0] for name, value in blank.items()}
        readout = self._fit(readout)
        with self._lock:
            model = self._torch if self.uses_torch else self._onnx_images
        return model.encode_images(images, readout)

    def encode_texts(self, prompts: Sequence[str]) -> np.ndarray:
        """Unit float32 features [P, D]. Each prompt's are kept on disk."""
        if not self.has_text:
            raise ModelError(f"The model {self.name} reads no text. Use a CLIP model, such as clip.")
        if not len(prompts):
            return self.encode_texts([""])[:0]
        cache = FeatureCache(self._card.folder / "texts", TEXT_CACHE_BYTES, setting="RSGEO_MODEL_CACHE")
        found = {prompt: cache.get([self._engine, prompt]) for prompt in map(str, prompts)}
        vectors = {prompt: entry["text"] for prompt, entry in found.items() if entry}
        if missing := [prompt for prompt in found if prompt not in vectors]:
            with self._lock:
                model = self._torch if self.uses_torch else self._onnx_texts
            vectors |= zip(missing, model.encode_texts(missing), strict=True)
            for prompt in missing:
                cache.put([self._engine, prompt], {"text": vectors[prompt]})
        return np.stack([vectors[prompt] for prompt in prompts])

    def prepare(self) -> None:
        """Do now whatever needs the network or is done only once, and mend what is damaged."""
        if not self.uses_torch:
            self._store.verify()

    def _fit(self, readout: Readout) -> Readout:
        """The readout at a size that the model can take."""
        if not (readout.embedding or readout.blocks or readout.aligned):
            raise InputError(f"{readout} asks for no features.")
        if readout.aligned and not self.has_aligned:
            raise ModelError(
                f"The model {self.name} has no text-aligned patch features. Use one such as clip."
            )
        if readout.blocks and not self.has_tokens:
            raise ModelError(
                f"The model {self.name} has no patch tokens. Use a vision transformer such as clip."
            )
        if any(not 1 <= block <= self.depth for block in readout.blocks):
            raise ModelError(
                f"The model {self.name} has blocks 1 to {self.depth}, not all of {readout.blocks}."
            )
        if not self.has_tokens:
            return replace(readout, size=self.native_size)
        return replace(readout, size=max(1, round(readout.size / self.patch_size)) * self.patch_size)

    @property
    def _engine(self) -> str:
        return f"torch{CODE_VERSION}" if self.uses_torch else f"onnx{CODE_VERSION}.{store.FORMAT}"

    @cached_property
    def _card(self) -> Card:
        with self._lock:
            card = read_card(self.spec)
            if card is None:
                self._tower = self._take_tower()
                card = self._tower.describe()
                write_card(self.spec, card)
            return card

    @cached_property
    def _store(self) -> store.Store:
        return store.Store(self._card.folder, self._convert)

    @cached_property
    def _onnx_images(self) -> ImageModel:
        from rsgeo.encoders.onnx.images import ImageModel

        return ImageModel(self._card, self._store.read)

    @cached_property
    def _onnx_texts(self) -> TextModel:
        from rsgeo.encoders.onnx.texts import TextModel

        return TextModel(self._store.read)

    @cached_property
    def _torch(self) -> TorchRuntime:
        from rsgeo.encoders.torch_runtime import TorchRuntime

        return TorchRuntime(self._take_tower(), self.device, self.precision)

    def _convert(self) -> tuple[store.Files, str]:
        logger.info(f"Preparing the model {self.name} for this CPU. This happens once.")
        from rsgeo.encoders.onnx.conversion import convert

        return convert(self._take_tower(), self._card)

    def _take_tower(self) -> Tower:
        """The torch model, handed over so that its memory is freed once it has been converted."""
        from rsgeo.encoders.towers import load_tower

        if self.spec.path and not self.spec.path.exists():
            raise ModelError(
                f"The model {self.spec.path} is not on the machine {platform.node()}. "
                "Give a listed model, or a path that every worker can read."
            )
        tower, self._tower = self._tower, None
        return tower or load_tower(self.spec)


@lru_cache(maxsize=4)
def _unpickle(identity: uuid.UUID, spec: ModelSpec, path: str | None, precision: str, device: str) -> Encoder:
    """A worker receives the same encoder with every task, and should open the model once."""
    encoder = Encoder(replace(spec, path=Path(path)) if path else spec, precision, device)
    encoder._identity = identity
    return encoder

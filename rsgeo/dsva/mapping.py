"""A trained DSVA run as `rsgeo map` uses it. With a frozen CLIP backbone it needs no torch."""

import logging
from collections.abc import Sequence
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from rsgeo.core.errors import ModelError
from rsgeo.core.legend import Legend
from rsgeo.dsva import folder
from rsgeo.dsva.alignment import FrozenClip, Head, attention_maps, peak
from rsgeo.dsva.calibration import Calibration, class_means, familiarity, scores_by_names, scores_by_shots
from rsgeo.dsva.class_table import class_key
from rsgeo.encoders import Readout, load_encoder
from rsgeo.encoders.prompts import class_texts
from rsgeo.encoders.registry import resolve
from rsgeo.encoders.storage import MANIFEST, damaged, digest, read_manifest
from rsgeo.solvers.arrays import log_softmax

log = logging.getLogger(__name__)

BATCH = 256


def is_run(path: str | Path) -> bool:
    """Whether this `model` value is a folder that `rsgeo train dsva` wrote."""
    found = resolve(path).path
    return bool(found and (found / MANIFEST).is_file() and read_manifest(found).get("kind") == "dsva")


def strongest(scores: np.ndarray, names: Sequence[str], count: int) -> list[list[str]]:
    """The names of each row's highest scores, best first."""
    return [[names[a] for a in row] for row in np.argsort(-scores, axis=1, kind="stable")[:, :count]]


class Run:
    """`base_model` is the CLIP that it builds on, and `weight` the worth of `log_prior` beside CLIP's."""

    def __init__(self, path: str | Path, precision: str, device: str) -> None:
        path = self.path = Path(path)
        self._asked = (precision, device)
        manifest = read_manifest(path)
        try:
            arrays = safetensors.numpy.load_file(path / folder.HEAD)
            self._head = Head(*(arrays[field.name] for field in fields(Head)))
            self._embedded: list[str] = manifest["embedded_classes"]
            self._semantics = arrays["class_embeddings" if self._embedded else "attribute_texts"]
            self._shots, self._names = Calibration(**manifest["shots"]), Calibration(**manifest["names"])
            self._backbone, self._blocks = manifest["backbone"], manifest["blocks"]
            self._tuned = {} if self._blocks == 0 else safetensors.numpy.load_file(path / folder.BACKBONE)
            self.attributes: tuple[str, ...] = tuple(manifest["attributes"])
            self.base_model: str | Path = manifest["base_model"] or path / folder.BUNDLED_CLIP
        except (OSError, KeyError, TypeError, SafetensorError) as error:
            raise damaged(path, error) from error
        self.weight = max(self._shots.weight, self._names.weight)
        self.encoder = load_encoder(self.base_model, precision=precision, device=device)

    @classmethod
    def open(cls, path: str | Path, precision: str = "auto", device: str = "auto") -> Run:
        if not is_run(Path(path)):
            raise ModelError(f"{path} is not a DSVA run. Give a folder that `rsgeo train dsva` wrote.")
        return cls(Path(path).expanduser().absolute(), precision, device)

    def __reduce__(self) -> tuple[Any, ...]:
        return Run, (self.path.as_posix(), *self._asked)

    @cached_property
    def key(self) -> str:
        """Covers everything that `predict` depends on."""
        return digest([self._reader.key, self._head.prototypes, self._head.gain, self._head.offset])

    def predict(self, images: np.ndarray) -> np.ndarray:
        """Attributes [N, A] of uint8 images [N, h, w, 3], as standard scores of the training images."""
        scores = np.empty((len(images), len(self.attributes)), np.float32)
        for start in range(0, len(images), BATCH):
            scores[start : start + BATCH] = self._head.predict(self._patches(images[start : start + BATCH]))
        return scores

    def log_prior(
        self, predicted: np.ndarray, legend: Legend, shot_predicted: np.ndarray, shot_labels: np.ndarray
    ) -> np.ndarray:
        """Log-probabilities [N, K], to be multiplied by `weight` and added to CLIP's.

        A class's attributes come from its shots, or else from its name. Whichever of the two ways did worse
        on held-out classes is flattened to match. Pass a whole scene's chips at once: they set the centre.
        """
        logits = np.zeros((len(predicted), len(legend)), np.float32)
        if not len(predicted) or not self.weight:
            return log_softmax(logits)
        shown = np.unique(shot_labels).astype(int)
        if len(shown) < len(legend):
            known, attributes = self._named_attributes(legend)
            if known:
                worth = self._worth(self._names) * familiarity(self._head, predicted)
                logits[:, known] = worth * scores_by_names(self._head, predicted, attributes)
        if len(shown):
            attributes = class_means(shot_predicted, np.asarray(shot_labels))
            logits[:, shown] = self._worth(self._shots) * scores_by_shots(self._head, predicted, attributes)
        return log_softmax(logits)

    def strongest(
        self, predicted: np.ndarray, reference: np.ndarray | None = None, count: int = 3
    ) -> list[str]:
        """For each row, the attributes in which it most exceeds the `reference` rows, as "a, b, c"."""
        return [
            ", ".join(names) for names in strongest(_excess(predicted, reference), self.attributes, count)
        ]

    def save_attention(
        self, images: np.ndarray, titles: Sequence[str], path: str | Path, reference: np.ndarray | None = None
    ) -> None:
        """A PNG with a row for each image: the image, then where it shows its strongest attributes."""
        from rsgeo.dsva.figures import ATTENTION_COLUMNS, save_attention

        maps = attention_maps(self._patches(images).astype(np.float32), self._head.prototypes)
        predicted = peak(maps) * self._head.gain + self._head.offset
        chosen = strongest(_excess(predicted, reference), self.attributes, ATTENTION_COLUMNS)
        shown = [
            {name: image_maps[..., self.attributes.index(name)] for name in names}
            for image_maps, names in zip(maps, chosen, strict=True)
        ]
        save_attention(images, titles, shown, Path(path))

    def _worth(self, calibration: Calibration) -> float:
        return calibration.scale * calibration.weight / self.weight

    def _named_attributes(self, legend: Legend) -> tuple[list[int], np.ndarray]:
        """The classes that can be told by name, and their raw attributes."""
        if not self._embedded:
            texts = class_texts(self.encoder, [entry.phrases for entry in legend])
            return list(range(len(legend))), texts @ self._semantics.T
        rows = {class_key(name): row for row, name in enumerate(self._embedded)}
        known = {k: rows[key] for k, entry in enumerate(legend) if (key := class_key(entry.name)) in rows}
        if len(known) < len(legend):
            log.info(f"The run's class embeddings name {len(known)} of the {len(legend)} classes.")
        return list(known), self._semantics[list(known.values())]

    def _patches(self, images: np.ndarray) -> np.ndarray:
        return self._reader.encode_images(np.asarray(images), Readout(self._reader.size))["patches"]

    @cached_property
    def _reader(self) -> Any:
        if self._backbone == "vit" and self._blocks == 0:
            return FrozenClip(self.encoder)
        import torch

        from rsgeo.dsva.backbones import load_backbone

        backbone = load_backbone(
            self._backbone, self.base_model, self._blocks, self._asked[0], self.encoder.device
        )
        backbone.load_state_dict({name: torch.tensor(a) for name, a in self._tuned.items()}, strict=False)
        return backbone


def _excess(predicted: np.ndarray, reference: np.ndarray | None) -> np.ndarray:
    reference = predicted if reference is None else reference
    return predicted - reference.mean(0) if len(reference) > 1 else predicted

"""What DSVA reads of a data set, computed once and shared by every fold."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from rsgeo.datasets.encoding import encode_files, read_squares
from rsgeo.datasets.images import ImageSet
from rsgeo.dsva.alignment import FrozenClip
from rsgeo.dsva.backbones import Backbone, load_backbone
from rsgeo.dsva.class_table import read_class_table
from rsgeo.dsva.vocabulary import read_vocabulary
from rsgeo.encoders import Readout, load_encoder
from rsgeo.encoders.prompts import class_texts
from rsgeo.training.settings import DsvaSettings


@dataclass(frozen=True, eq=False)
class Inputs:
    """What the trained layers read of each image: `cached` activations, or else pixels read on demand."""

    files: list[Path]
    size: int
    cached: np.ndarray | None = None
    frozen: Any = None
    """What made `cached`, if those are patch features and not the output of a backbone's stem."""
    crops: dict[tuple[float, ...], np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, files: list[Path], backbone: Backbone) -> Inputs:
        if backbone.whole:
            return cls(files, backbone.size)
        return cls(files, backbone.size, encode_files(files, backbone, Readout(backbone.size, False))["stem"])

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        if self.cached is not None:
            return self.cached[rows]
        return read_squares([self.files[row] for row in rows], self.size)

    def cropped(self, row: int, box: np.ndarray, backbone: Backbone | None = None) -> np.ndarray:
        """The same for a part of an image, enlarged."""
        if (key := (row, *box)) in self.crops:
            return self.crops[key]
        image = Image.fromarray(read_squares([self.files[row]], self.size)[0])
        pixels = np.array(image.resize(image.size, Image.Resampling.BICUBIC, tuple(box * self.size)))
        if self.cached is None:
            return pixels
        features = (backbone or self.frozen).encode_images(pixels[None], Readout(self.size, not backbone))
        self.crops[key] = features["stem" if backbone else "patches"][0]
        return self.crops[key]


class TrainingSet:
    """A data set's features and attributes. `clip` stands in for the settings' model, if tuned in memory.

    `name_attributes` [K, A] are those of the class names, or the rows of `table`. `image_attributes` [N, A]
    are CLIP's for each image. `patches` come from the backbone before any training.
    """

    def __init__(
        self, dataset: ImageSet, settings: DsvaSettings, precision: str, device: str, clip: Any = None
    ) -> None:
        self.labels, files, blocks = dataset.labels, dataset.files, settings.steps.blocks
        self.table = read_class_table(settings.embeddings) if settings.embeddings else None
        words = read_vocabulary(settings.vocabulary)
        if self.table:
            rows = self.table.rows_of(dataset.class_names, settings.embeddings)
        encoder = load_encoder(settings.model, precision=precision, device=device)
        self.texts = class_texts(clip or encoder, [[name] for name in dataset.class_names])
        frozen = clip or FrozenClip(encoder)
        features = encode_files(files, frozen, Readout(frozen.size))
        self.embeddings, self.patches = features["embedding"], features["patches"]

        if self.table:
            self.attributes, self.attribute_texts = self.table.columns, None
            self.name_attributes = self.table.comparable()[rows]
            self.image_attributes = self.name_attributes[self.labels]
        else:
            self.attributes, self.attribute_texts = words.names, (clip or encoder).encode_texts(words.prompts)
            self.name_attributes = self.texts @ self.attribute_texts.T
            self.image_attributes = self.embeddings @ self.attribute_texts.T

        if settings.backbone != "vit":
            frozen = load_backbone(settings.backbone, settings.model, 0, precision, encoder.device)
            self.patches = encode_files(files, frozen, Readout(frozen.size))["patches"]
        self.backbone, self.inputs = None, Inputs(files, frozen.size, self.patches, frozen)
        if blocks != 0:
            self.backbone = load_backbone(
                settings.backbone, settings.model, blocks, precision, encoder.device
            )
            self.inputs = Inputs.of(files, self.backbone)

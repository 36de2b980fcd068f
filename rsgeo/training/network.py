"""The DSVA network, its loss and attention concentration."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rsgeo.dsva.alignment import Head, attention_maps, compatibility, initial_head, peak
from rsgeo.dsva.backbones import BATCH
from rsgeo.dsva.calibration import class_means
from rsgeo.training.checkpoints import Resumable
from rsgeo.training.settings import DsvaSettings
from rsgeo.training.splits import Split
from rsgeo.training.training_set import TrainingSet

CLASSES_A_BATCH = 8
IMAGES_A_CLASS = 3
REGRESSION_WEIGHT = 0.08
LOGIT_SCALE = 20.0
INITIAL_SAMPLE = 5000


def dsva_loss(predicted: Tensor, labels: Tensor, class_attributes: Tensor, whitening: Tensor) -> Tensor:
    """Cross-entropy of the compatibilities, plus the mean squared error from the class's attributes."""
    logits = LOGIT_SCALE * compatibility(predicted, class_attributes, whitening)
    error = functional.mse_loss(predicted, class_attributes[labels])
    return functional.cross_entropy(logits, labels) + REGRESSION_WEIGHT * error


def attended_boxes(maps: np.ndarray) -> np.ndarray:
    """The box around the cells whose mean attention is above average, for maps [N, k, k, A].

    Returns [N, (left, top, right, bottom)] as shares of the image. A flat map gives the whole image.
    """
    attention = maps.mean(3)
    mask = attention > attention.mean((1, 2), keepdims=True)
    used = np.stack([mask.any(1), mask.any(2)], 1)
    return np.hstack([used.argmax(2), mask.shape[1] - used[..., ::-1].argmax(2)]) / mask.shape[1]


class Network(Resumable):
    """Learns the seen classes of `split`. If it has test images, `history` holds the attributes predicted
    for them and for the probes (together, `validated`) before training and after each epoch."""

    gain: Tensor
    offset: Tensor
    whitening: Tensor
    targets: Tensor

    def __init__(self, data: TrainingSet, split: Split, settings: DsvaSettings) -> None:
        super().__init__(settings.seed)
        self.split, self.steps, self.concentration = split, settings.steps, settings.concentration
        self.backbone, self.inputs = deepcopy(data.backbone), data.inputs
        self.members = [split.train[data.labels[split.train] == k] for k in split.seen]
        self.validated = np.union1d(split.probes, split.test) if len(split.test) else split.test

        sample = split.train[:: len(split.train) // INITIAL_SAMPLE + 1]
        texts = data.attribute_texts if settings.backbone == "vit" else None
        # A table has one vector a class, too few to tell how its columns vary together.
        head = initial_head(data.patches[sample], data.image_attributes[sample], texts, data.table is None)
        # r(y) is the mean over each class's probes. Classes outside the split get zeros.
        attributes, labels = np.zeros_like(data.name_attributes), data.labels[split.probes]
        attributes[np.unique(labels)] = class_means(data.image_attributes[split.probes], labels)
        self._initial, self.class_attributes = head, head.standardise(attributes)
        self.prototypes = nn.Parameter(torch.tensor(head.prototypes))
        for name in ("gain", "offset", "whitening"):
            self.register_buffer(name, torch.tensor(getattr(head, name)))
        self.register_buffer("targets", torch.tensor(self.class_attributes[split.seen]))

    @property
    def head(self) -> Head:
        return replace(self._initial, prototypes=self.prototypes.numpy(force=True))

    @property
    def warming_up(self) -> bool:
        return self.current_epoch < self.steps.warmup_epochs

    def forward(self, inputs: np.ndarray, *, tune: bool = False) -> tuple[Tensor, Tensor]:
        """Predicted attributes and attention maps."""
        x = torch.from_numpy(inputs).to(self.device).float()
        with torch.set_grad_enabled(tune):
            patches = self.backbone(x)[0] if self.backbone else x
        maps = attention_maps(patches, self.prototypes)
        return peak(maps) * self.gain + self.offset, maps

    def training_step(self, step: int) -> Tensor:
        rng = np.random.default_rng([self.seed, self.current_epoch, int(step)])
        classes = rng.permutation(len(self.members))[:CLASSES_A_BATCH]
        rows = np.concatenate([np.resize(rng.permutation(self.members[k]), IMAGES_A_CLASS) for k in classes])
        labels = torch.tensor(classes.repeat(IMAGES_A_CLASS), device=self.device)
        inputs = self.inputs[rows]
        predicted, maps = self(inputs, tune=not self.warming_up)
        loss = dsva_loss(predicted, labels, self.targets, self.whitening)
        if not self.concentration:
            return loss
        # Most boxes are the whole image, whose prediction is already known.
        boxes = attended_boxes(maps.numpy(force=True))
        if smaller := np.flatnonzero((boxes != (0, 0, 1, 1)).any(1)).tolist():
            crops = np.stack([self.inputs.cropped(rows[i], boxes[i], self.backbone) for i in smaller])
            predicted = predicted.clone()
            predicted[smaller] = self(crops, tune=not self.warming_up)[0]
        return loss + dsva_loss(predicted, labels, self.targets, self.whitening)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(p for p in self.parameters() if p.requires_grad)

    def on_train_epoch_start(self) -> None:
        rate = self.steps.warmup_rate if self.warming_up else self.steps.tuning_rate
        self.trainer.optimizers[0].param_groups[0]["lr"] = rate

    @torch.no_grad()
    def validate(self) -> None:
        if len(self.validated):
            batches = np.array_split(self.validated, len(self.validated) // BATCH + 1)
            self.history.append(torch.cat([self(self.inputs[rows])[0].cpu() for rows in batches]))

    def predicted(self, rows: np.ndarray, epoch: int) -> np.ndarray:
        """The attributes of these probe or test images after so many epochs."""
        return self.history[epoch].numpy()[np.searchsorted(self.validated, rows)]

    def test_scores(self, epoch: int) -> np.ndarray:
        """[N, K] compatibilities of the test images with every class of the data set."""
        return compatibility(
            self.predicted(self.split.test, epoch), self.class_attributes, self.head.whitening
        )

"""Training DSVA, with the epoch and every calibration chosen on classes held out of the training ones."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from rsgeo.core.staging import staged
from rsgeo.datasets.images import ImageSet, Source, open_datasets
from rsgeo.dsva import folder
from rsgeo.dsva.calibration import Calibration, calibrate, class_means, scores_by_names, scores_by_shots
from rsgeo.encoders.registry import resolve
from rsgeo.encoders.storage import digest
from rsgeo.encoders.torch_models import load_clip
from rsgeo.solvers.task import CLIP_LOGIT_SCALE
from rsgeo.training.checkpoints import Checkpoints, checkpointing, count_processes, trained_weights
from rsgeo.training.network import Network
from rsgeo.training.settings import DsvaSettings
from rsgeo.training.splits import (
    Metrics,
    Split,
    check_size,
    make_split,
    score_metrics,
    shuffled_members,
    stacked,
)
from rsgeo.training.training_set import TrainingSet

log = logging.getLogger(__name__)

GAMMAS = np.linspace(0, 0.6, 31)
HELD_OUT_SHARE = 0.25
VALIDATED_A_CLASS = 80
TYPICAL_SHOTS = 4


@dataclass(frozen=True)
class Selection:
    """What cross-validation chose, and how the model did on the held-out classes."""

    epoch: int
    gamma: float
    shots: Calibration
    names: Calibration
    held_out: Metrics


def train_dsva(
    data: Source | Sequence[Source],
    output: str | Path,
    *,
    root: str | Path | None = None,
    precision: str = "auto",
    device: str = "auto",
    gpus: int | None = None,
    resume: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Train on every class of one or more data sets, and write the run to the folder `output`.

    `options` are the fields of `DsvaSettings`. Returns what `rsgeo train dsva --json` prints.
    """
    settings, output, dataset = DsvaSettings(**options), Path(output).expanduser(), open_datasets(data, root)
    check_size(dataset.class_names, dataset.labels)
    given = (settings.vocabulary, settings.embeddings, resolve(settings.model).path)
    inputs = [
        Path(path) for path in (*given, *{file.parent: file for file in dataset.files}.values()) if path
    ]
    folder.check_output(output, overwrite, inputs)
    processes = count_processes(device, gpus)

    features = TrainingSet(dataset, settings, precision, device)
    members = shuffled_members(dataset.labels, np.random.default_rng(settings.seed))
    split = make_split(members, [], settings.probes, share=0)
    job = digest(
        [repr(replace(settings, model="")), features.labels, features.image_attributes, features.embeddings]
    )
    # Prototypes alone train in less time than more processes take to start.
    with checkpointing(output, job, resume, device, processes if features.backbone else 1) as checkpoints:
        network, chosen = fit(features, members, split, settings, checkpoints)
        with staged([output], overwrite=overwrite, inputs=inputs) as (draft,):
            _save(network, chosen, dataset, features, settings, draft)
    if not chosen.epoch:
        log.info("No epoch did better on the held-out classes than the start, so the start was kept.")
    return {
        "model": str(output),
        "epoch": chosen.epoch,
        "weight": chosen.shots.weight,
        "held_out": chosen.held_out._asdict(),
    }


def fit(
    data: TrainingSet,
    members: dict[int, np.ndarray],
    split: Split,
    settings: DsvaSettings,
    checkpoints: Checkpoints,
) -> tuple[Network, Selection]:
    """Cross-validate within `split.train`, then train on all of it. `members` lists each class's images."""

    def train(split: Split, stage: str, epochs: int) -> Network:
        network = Network(data, split, settings)
        network.to(checkpoints.device).validate()
        checkpoints.fit(network, stage, epochs, steps.batches)
        return network

    steps, folds = settings.steps, []
    allowed = {k: members[k][np.isin(members[k], split.train)] for k in split.seen}
    size = max(2, round(HELD_OUT_SHARE * len(allowed)))
    order = np.random.default_rng(settings.seed).permutation(split.seen)
    for number in range(min(steps.folds, len(order) // size)):
        fold = make_split(allowed, order[number * size :][:size], settings.probes)
        fold = replace(fold, test=_first_of_each(fold.test, data.labels, VALIDATED_A_CLASS))
        folds.append(train(fold, f"fold {number + 1}", steps.warmup_epochs + steps.tuning_epochs))
    chosen = _select(data, folds)
    return train(split, "all classes", chosen.epoch), chosen


def _select(data: TrainingSet, folds: list[Network]) -> Selection:
    """The epoch and gamma with the best mean H, then the calibrations at that epoch."""

    def sweep(fold: Network, epoch: int) -> list[Metrics]:
        scores, labels = fold.test_scores(epoch), data.labels[fold.split.test]
        return [score_metrics(stacked(scores, fold.split, gamma), labels, fold.split) for gamma in GAMMAS]

    table = np.mean([[sweep(fold, epoch) for epoch in range(len(fold.history))] for fold in folds], axis=0)
    harmonic = table[..., Metrics._fields.index("harmonic")]
    epoch, gamma = map(int, np.unravel_index(harmonic.argmax(), harmonic.shape))
    scores = zip(*(_scores_as_in_a_map(data, fold, epoch) for fold in folds), strict=True)
    by_shots, by_names, clip, labels = map(np.concatenate, scores)
    calibrations = calibrate(by_shots, clip, labels), calibrate(by_names, clip, labels)
    return Selection(
        epoch, round(float(GAMMAS[gamma]), 2), *calibrations, Metrics(*table[epoch, gamma].tolist())
    )


def _scores_as_in_a_map(data: TrainingSet, fold: Network, epoch: int) -> list[np.ndarray]:
    """Held-out images scored by a few shots, by names and by CLIP, and their labels."""
    split, labels, predicted = fold.split, data.labels, fold.predicted(fold.split.test, epoch)
    classes, shots = np.union1d(split.seen, split.unseen), _first_of_each(split.probes, labels, TYPICAL_SHOTS)
    parts = (
        scores_by_shots(fold.head, predicted, class_means(fold.predicted(shots, epoch), labels[shots])),
        scores_by_names(fold.head, predicted, data.name_attributes[classes]),
        CLIP_LOGIT_SCALE * data.embeddings[split.test] @ data.texts[classes].T,
        np.searchsorted(classes, labels[split.test]),
    )
    return [part[np.isin(labels[split.test], split.unseen)] for part in parts]


def _first_of_each(rows: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    return np.concatenate([rows[labels[rows] == k][:count] for k in np.unique(labels[rows])])


def _save(
    network: Network,
    chosen: Selection,
    dataset: ImageSet,
    data: TrainingSet,
    settings: DsvaSettings,
    draft: Path,
) -> None:
    draft.mkdir()
    table = data.table
    semantics = (
        {"class_embeddings": table.comparable()} if table else {"attribute_texts": data.attribute_texts}
    )
    folder.save_arrays(asdict(network.head) | semantics, draft / folder.HEAD)
    tuned = network.backbone if chosen.epoch > settings.steps.warmup_epochs else None
    if tuned:
        folder.save_arrays(trained_weights(tuned), draft / folder.BACKBONE)
    # A name means the same on another machine. A path does not, so that model travels with the run.
    if bundled := resolve(settings.model).path:
        model, _, info = load_clip(settings.model)
        folder.save_clip(model, info.config, draft / folder.BUNDLED_CLIP)
    contents = {
        "base_model": None if bundled else str(settings.model),
        "backbone": settings.backbone,
        "blocks": settings.steps.blocks if tuned else 0,
        **asdict(chosen),
        "held_out": chosen.held_out._asdict(),
        "training": {
            "data": dataset.name,
            "classes": dataset.class_names,
            **{name: getattr(settings, name) for name in ("probes", "concentration", "seed")},
            "schedule": asdict(settings.steps),
        },
        "attributes": data.attributes,
        "embedded_classes": table.classes if table else [],
    }
    folder.write_manifest(draft, "dsva", contents)

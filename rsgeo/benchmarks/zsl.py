"""Zero-shot and generalised zero-shot accuracy of DSVA and its baselines, on seeded class splits."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rsgeo.core.errors import InputError
from rsgeo.core.staging import scratch_folder
from rsgeo.datasets.captions import Captions, read_captions
from rsgeo.datasets.images import ImageSet, Source, open_datasets
from rsgeo.dsva.calibration import class_means
from rsgeo.encoders.devices import resolve_device
from rsgeo.encoders.readout import unit
from rsgeo.encoders.storage import digest
from rsgeo.progress import track
from rsgeo.solvers import Task, solve
from rsgeo.training import splits
from rsgeo.training.checkpoints import Checkpoints
from rsgeo.training.clip import Clip
from rsgeo.training.dsva import fit
from rsgeo.training.settings import ClipSettings, DsvaSettings
from rsgeo.training.splits import Metrics, Split
from rsgeo.training.training_set import TrainingSet


def benchmark_zsl(
    data: Source | Sequence[Source],
    *,
    root: str | Path | None = None,
    unseen: int = 5,
    seeds: int = 5,
    captions: str | Path | None = None,
    images: str | Path | None = None,
    precision: str = "auto",
    device: str = "auto",
    **options: Any,
) -> dict[str, Any]:
    """Average over `seeds` splits, seeded from the settings's seed upwards.

    `options` are the fields of `DsvaSettings`. Returns what `rsgeo bench zsl --json` prints.
    """
    settings, device = DsvaSettings(**options), resolve_device(device)
    if captions and settings.steps.blocks != 0:
        raise InputError("`captions` needs a frozen backbone. Use `schedule` quick, or leave it out.")
    dataset = open_datasets(data, root)
    splits.check_size(dataset.class_names, dataset.labels, unseen)
    pairs = read_captions(captions, images) if captions else None

    features, described, outcomes = None, [], []
    with scratch_folder() as scratch:
        for seed in track(range(settings.seed, settings.seed + seeds), "Class splits", seeds):
            rng, checkpoints = np.random.default_rng(seed), Checkpoints(scratch, str(seed), device)
            hidden = rng.permutation(len(dataset.class_names))[:unseen]
            members = splits.shuffled_members(dataset.labels, rng)
            split = splits.make_split(members, hidden, settings.probes)
            if pairs:
                train, _ = pairs.divide(withheld_captions(pairs, dataset, split), seed)
                clip = Clip(pairs, train, ClipSettings(settings.model, seed=seed), device)
                clip.tune(checkpoints)
                features = TrainingSet(dataset, settings, precision, device, clip)
            features = features or TrainingSet(dataset, settings, precision, device)
            network, chosen = fit(features, members, split, replace(settings, seed=seed), checkpoints)
            calibration = chosen.names if features.table else chosen.shots
            scores = splits.stacked(network.test_scores(chosen.epoch), split, chosen.gamma)
            outcomes.append(_evaluate(features, split, scores, calibration.scale))
            names = [dataset.class_names[k] for k in split.unseen]
            choices = {"epoch": chosen.epoch, "gamma": chosen.gamma, "weight": calibration.weight}
            described.append({"seed": seed, "unseen": names, **choices})
    results = [_summary(method, [outcome[method] for outcome in outcomes]) for method in outcomes[0]]
    return {"data": dataset.name, "backbone": settings.backbone, "splits": described, "results": results}


def withheld_captions(pairs: Captions, dataset: ImageSet, split: Split) -> np.ndarray:
    """The captioned images named after an unseen class, and copies of any image that is not for training."""
    withheld = np.setdiff1d(np.arange(len(dataset.labels)), split.train)
    contents = {digest([dataset.files[row].read_bytes()]) for row in withheld}
    copies = np.array([digest([file.read_bytes()]) in contents for file in pairs.files])
    names = [dataset.class_names[k] for k in split.unseen]
    names += {dataset.files[row].parent.name for row in withheld if dataset.labels[row] in split.unseen}
    return copies | pairs.of_classes(names)


def _evaluate(data: TrainingSet, split: Split, dsva: np.ndarray, scale: float) -> dict[str, Metrics]:
    """`dsva` holds the test images' stacked compatibilities, which `scale` turns into logits."""
    queries, labels = data.embeddings[split.test], data.labels[split.test]

    def lc_tim(probes: np.ndarray, prior: np.ndarray | None) -> Metrics:
        """With estimated class shares, since unseen classes have several times as many test images."""
        answers = np.full((2, len(labels)), -1)
        for answer, classes in zip(answers, (split.unseen, np.arange(len(data.texts))), strict=True):
            rows, shots = np.isin(labels, classes), probes[np.isin(data.labels[probes], classes)]
            known = data.embeddings[shots], np.searchsorted(classes, data.labels[shots])
            task = Task(
                queries[rows], *known, data.texts[classes], None if prior is None else prior[rows][:, classes]
            )
            answer[rows] = classes[solve("lc-tim-adaptive", task).argmax(1)]
        return splits.metrics(answers[0], answers[1], labels, split)

    centroids = unit(class_means(data.embeddings[split.probes], data.labels[split.probes]))
    # With class embeddings DSVA has seen no image of an unseen class, and its LC-TIM must not either.
    probes = split.probes[:0] if data.table else split.probes
    return {
        "zero-shot": splits.score_metrics(queries @ data.texts.T, labels, split),
        "probe-centroid": splits.score_metrics(queries @ centroids.T, labels, split),
        "probes+lc-tim": lc_tim(split.probes, None),
        "dsva": splits.score_metrics(dsva, labels, split),
        "dsva+lc-tim": lc_tim(probes, (scale * dsva).astype(np.float32)),
    }


def _summary(method: str, outcomes: list[Metrics]) -> dict[str, Any]:
    accuracies = [outcome.accuracy for outcome in outcomes]
    means = Metrics(*np.mean(outcomes, axis=0).tolist())._asdict()
    return {"method": method, **means, "deviation": float(np.std(accuracies)), "accuracies": accuracies}

"""The few-shot benchmark of the LC-TIM paper."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from rsgeo.benchmarks.embeddings import Embedded, embed_images, read_embeddings
from rsgeo.benchmarks.protocol import MIXES, Draw, map_draw, paper_draw
from rsgeo.core.errors import InputError
from rsgeo.datasets.catalogue import PAPER_SETS
from rsgeo.datasets.images import Source
from rsgeo.encoders import load_encoder
from rsgeo.encoders.devices import resolve_device
from rsgeo.progress import track
from rsgeo.solvers import METHODS, Settings, Task, check_method, solve
from rsgeo.solvers.arrays import Array, to_numpy

logger = logging.getLogger(__name__)

KEY = ("mix", "method", "neighbours", "consistency", "shots")
Result = dict[str, Any]
"""The "dataset" and the fields of `KEY`; the "accuracy" in percent, its standard "deviation" and each seed's
"accuracies"; and the "seconds" of one solve, without encoding."""
GRAPHS = {"auto": "fused", "first": "first", "second": "second", "fused": "fused", "patches": "second"}
"""Each graph source, and the solvers' name for it."""
GRAPH_METHODS = ("lc-tim", "lc-tim-adaptive")
"""Those that the ablation settings reach."""


@dataclass(frozen=True)
class Protocol:
    """What to measure on each data set. Every combination of the sequences is run."""

    methods: Sequence[str] = tuple(METHODS)
    shots: Sequence[int] = (1, 2, 4, 8, 16)
    mixes: Sequence[str] = ("even",)
    seeds: int = 10
    neighbours: Sequence[int] = (Settings.neighbours,)
    consistency: Sequence[float] = (Settings.consistency,)
    graph: str = "auto"
    as_map: bool = False
    """Pose each task as a scene does, rather than on the test split."""

    def __post_init__(self) -> None:
        for method in self.methods:
            check_method(method)
        for value, known in [(self.graph, GRAPHS), *((mix, MIXES) for mix in self.mixes)]:
            if value not in known:
                raise InputError(f"{value!r} is not one of {', '.join(known)}.")
        if self.seeds < 1 or min(self.shots, default=-1) < 0:
            raise InputError(
                f"Cannot run {self.seeds} seeds of {self.shots} shots. Give a seed and 0 or more shots."
            )
        self.variants()

    def variants(self) -> list[tuple[str, Settings]]:
        graph: Any = GRAPHS[self.graph]
        ablations = [Settings(*values, graph) for values in product(self.neighbours, self.consistency)]
        pairs = ((m, s) for m in self.methods for s in (ablations if m in GRAPH_METHODS else ablations[:1]))
        return list(dict.fromkeys(pairs))


def benchmark_fewshot(
    data: Sequence[Source],
    protocol: Protocol,
    *,
    root: Path | None = None,
    model: str = "clip",
    second_model: str | None = None,
    size: int | None = None,
    precision: str = "auto",
    device: str = "auto",
) -> dict[str, Any]:
    """Run the protocol on data sets, or on .npz files of embeddings. `all` stands for the paper's ten.

    Returns "results" (each a `Result`), their "averages" when there are several sets, the "failures"
    of sets that could not be had while others could, and the "settings".
    """
    if protocol.graph in ("second", "fused") and not second_model:
        raise InputError(f"The graph source {protocol.graph!r} needs a second encoder. Add `second_model`.")
    device, patch_graph = resolve_device(device), protocol.graph == "patches"

    def embed(source: Source) -> Embedded:
        if isinstance(source, str) and source.lower().endswith(".npz"):
            if size or patch_graph:
                raise InputError(f"{source} holds no images to encode. Leave out `size` and `graph` patches.")
            return read_embeddings(Path(source).expanduser(), model, second_model)
        first = load_encoder(model, precision=precision, device=device)
        second = load_encoder(second_model, precision=precision, device=device) if second_model else None
        return embed_images(source, root, first, second, size, patch_graph)

    sources = [*dict.fromkeys(name for one in data for name in (PAPER_SETS if one == "all" else [one]))]
    results: list[Result] = []
    failures, precisions = [], {}
    for source in sources:
        try:
            embedded = embed(source)
            name = str(source) if embedded.name in precisions else embedded.name
            results += list(_measure(embedded, name, protocol, device))
            precisions[name] = embedded.precision
        except InputError as error:
            # One set that needs fetching by hand must not cost the hours spent on the others.
            if source == sources[-1] and not results:
                raise
            logger.warning(f"{source} is left out. {error}")
            failures.append({"dataset": str(source), "error": str(error)})
    settings = {"model": model, "second_model": second_model, "size": size, "device": device}
    return {
        "results": results,
        "averages": list(_averages(results)) if len(precisions) > 1 else [],
        "failures": failures,
        "settings": {**settings, "precision": precisions, **asdict(protocol)},
    }


def _measure(data: Embedded, name: str, protocol: Protocol, device: str) -> Iterator[Result]:
    _check_enough_images(data, protocol)
    variants = protocol.variants()
    runs = list(product(dict.fromkeys(protocol.mixes), sorted(set(protocol.shots)), range(protocol.seeds)))
    scores = defaultdict(list)
    for mix, shots, seed in track(runs, f"Solving {name}", len(runs)):
        draw = _draw(data, protocol, mix, shots, seed)
        task, truth = _task(data, draw, device), data.labels[draw.scored]
        for method, settings in variants:
            start = time.perf_counter()
            answer = to_numpy(solve(method, task, settings)).argmax(1)[: len(truth)]
            seconds = time.perf_counter() - start
            ablated = (settings.neighbours, settings.consistency) if method in GRAPH_METHODS else (None, None)
            scores[mix, method, *ablated, shots].append((100 * (answer == truth).mean(), seconds))
    for key, pairs in scores.items():
        accuracies, times = np.transpose(pairs)
        yield _summary(name, key, accuracies, float(np.median(times)))  # the first solve pays for imports


def _check_enough_images(data: Embedded, protocol: Protocol) -> None:
    def fewest(indices: np.ndarray | slice) -> int:
        return int(np.bincount(data.labels[indices], minlength=len(data.texts)).min())

    if len(data.texts) < 2 or (not protocol.as_map and min(map(fewest, data.split)) == 0):
        raise InputError(
            f"{data.name} cannot be split into training, validation and test images. "
            "Give two or more classes, with at least 6 images each."
        )
    most = fewest(slice(None)) - 1 if protocol.as_map else fewest(data.split.train)
    if max(protocol.shots) > most:
        raise InputError(
            f"The smallest class of {data.name} has only {most} images to draw shots from, not "
            f"{max(protocol.shots)}. Give `shots` of at most {most}, or add images."
        )


def _draw(data: Embedded, protocol: Protocol, mix: str, shots: int, seed: int) -> Draw:
    if protocol.as_map:
        return map_draw(data.labels, shots, mix, seed)
    published = dict(enumerate(data.published_shots.get(shots, ()))).get(seed)
    return paper_draw(data.labels, data.split, shots, mix, seed, published)


def _task(data: Embedded, draw: Draw, device: str) -> Task:
    def pick(values: np.ndarray | None, rows: np.ndarray | slice) -> Array:
        if values is None or device == "cpu":
            return values if values is None else values[rows]
        import torch

        return torch.from_numpy(values[rows]).to(device)

    queries = np.concatenate([draw.scored, draw.unscored])
    validation = pick(data.images, draw.validation), pick(data.labels, draw.validation)
    return Task(
        pick(data.images, queries),
        pick(data.images, draw.shots),
        pick(data.labels, draw.shots),
        pick(data.texts, slice(None)),
        second=pick(data.second, queries),
        rich_queries=pick(data.rich, queries),
        rich_shots=pick(data.rich, draw.shots),
        validation=validation if len(draw.validation) else None,
    )


def _averages(results: list[Result]) -> Iterator[Result]:
    groups = defaultdict(list)
    for result in results:
        groups[tuple(result[field] for field in KEY)].append((result["accuracies"], result["seconds"]))
    for key, group in groups.items():
        accuracies, seconds = (np.mean(values, axis=0) for values in zip(*group, strict=True))
        yield _summary("average", key, accuracies, float(seconds))


def _summary(dataset: str, key: tuple[Any, ...], accuracies: np.ndarray, seconds: float) -> Result:
    scores = {"accuracy": float(accuracies.mean()), "deviation": float(accuracies.std()), "seconds": seconds}
    return dict(zip(KEY, key, strict=True), dataset=dataset, **scores, accuracies=accuracies.tolist())

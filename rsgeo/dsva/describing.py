"""`describe_classes`: CLIP's estimate of how strongly each class shows each attribute."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.windows import Window

from rsgeo.core.errors import InputError
from rsgeo.core.staging import check_targets, staged
from rsgeo.dsva.class_table import ClassTable
from rsgeo.dsva.figures import save_heat_map
from rsgeo.dsva.mapping import Run, is_run, strongest
from rsgeo.dsva.vocabulary import read_vocabulary
from rsgeo.encoders import Readout, load_encoder
from rsgeo.encoders.prompts import class_texts
from rsgeo.encoders.resizing import resize_images
from rsgeo.labels import Labels, read_classes, read_labels
from rsgeo.progress import track
from rsgeo.scene import Scene, open_scenes

log = logging.getLogger(__name__)

MOST_EXAMPLES = 100
CHIPS_A_FEATURE = 4
STRONGEST = 5
Examples = dict[int, list[Callable[[], np.ndarray]]]  # for each row of the labels, readers of its images


def describe_classes(
    classes: str | Path | Sequence[str] | None = None,
    output: str | Path = "attributes.csv",
    *,
    probes: str | Path | None = None,
    labels: str | Path | None = None,
    label_field: str | None = None,
    scene: str | Path | None = None,
    chip_size: int = 64,
    vocabulary: str | Path | None = None,
    model: str | Path = "clip",
    precision: str = "auto",
    device: str = "auto",
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write the table of class attributes and its heat map. Returns what `rsgeo attributes --json` prints.

    A class is scored on its `probes` or on its `labels` in `scene`, and on its name where it has neither.
    """
    source, output = probes or labels, Path(output).expanduser()
    if probes and labels:
        raise InputError("`probes` and `labels` both give examples. Pass one of them.")
    if not (classes or source):
        raise InputError("There are no classes to describe. Pass `classes`, `probes` or `labels`.")
    if bool(scene) != bool(source and not Path(source).expanduser().is_dir()):
        raise InputError(
            "Pass `scene` together with `labels` of points or polygons, or `probes` with a folder."
        )
    if output.suffix.lower() != ".csv":
        raise InputError(f"The table is a CSV file, but `output` is {output}. End its name with .csv.")

    words, legend = read_vocabulary(vocabulary), read_classes(classes) if classes else None
    scenes = open_scenes([scene])[0] if scene else []
    inputs = [Path(path).expanduser() for path in (classes, vocabulary) if isinstance(path, str | Path)]
    inputs += [file for opened in scenes for file in opened.files]
    readers: dict[int, list[Callable[[], np.ndarray]]] = {}
    if source:
        given = read_labels(
            source, field=label_field, legend=legend, grids=[opened.grid for opened in scenes]
        )
        legend, inputs = given.legend, [*inputs, *given.files]
        examples = _chips(given, scenes[0], chip_size) if scenes else _images(given)
        if unused := len(given.table) - len(examples):
            log.warning(f"{unused} example(s) of {source} have no class, or lie off the scene or on nodata.")
        for row, images in examples.items():
            readers.setdefault(int(given.indices[row]), []).extend(images)
    assert legend
    targets = [output, output.with_suffix(".png")]
    check_targets(targets, overwrite=overwrite, inputs=inputs)

    model = Run.open(model, precision, device).base_model if is_run(model) else model
    encoder = load_encoder(model, precision=precision, device=device)
    features = class_texts(encoder, [entry.phrases for entry in legend])
    for k, reads in track(readers.items(), "Encoding examples", len(readers)):
        spaced = reads[:: -(-len(reads) // MOST_EXAMPLES)]
        pixels = np.concatenate([resize_images(read()[None], encoder.native_size) for read in spaced])
        features[k] = encoder.encode_images(pixels, Readout(encoder.native_size))["embedding"].mean(0)
    table = ClassTable(
        tuple(entry.name for entry in legend),
        words.names,
        features @ encoder.encode_texts(words.prompts).T,
        tuple("images" if k in readers else "name" for k in range(len(legend))),
    )
    with staged(targets, overwrite=overwrite, inputs=inputs) as (draft, picture):
        table.write(draft)
        save_heat_map(table, words.groups, picture)
    rows = zip(
        table.classes, table.sources, strongest(table.comparable(), words.names, STRONGEST), strict=True
    )
    return {
        "table": str(targets[0]),
        "picture": str(targets[1]),
        "classes": [{"name": name, "source": origin, "strongest": top} for name, origin, top in rows],
    }


def _images(labels: Labels) -> Examples:
    return {row: [partial(labels.read_image, row)] for row in np.flatnonzero(labels.indices >= 0).tolist()}


def _chips(labels: Labels, scene: Scene, size: int) -> Examples:
    """A chip around each point, and a few spread over each line or polygon."""

    def read(row: int, col: int) -> np.ndarray:
        height, width = (min(size, side) for side in scene.grid.shape)
        top, left = np.clip(
            [row - size // 2, col - size // 2], 0, np.subtract(scene.grid.shape, (height, width))
        )
        return scene.read(Window(int(left), int(top), width, height)).rgb

    examples: Examples = {}
    for feature, rows, cols, _ in labels.footprints(scene.grid):
        picks = np.unique(((np.arange(CHIPS_A_FEATURE) + 0.5) / CHIPS_A_FEATURE * len(rows)).astype(int))
        for row, col in zip(rows[picks].tolist(), cols[picks].tolist(), strict=True):
            if scene.read(Window(col, row, 1, 1)).valid.all():
                examples.setdefault(feature, []).append(partial(read, row, col))
    return examples

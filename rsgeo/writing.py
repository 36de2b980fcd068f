"""From a job's solution to the files of its maps."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rsgeo.classifiers.saved import SavedClassifier
from rsgeo.classifiers.suggestions import report_look_alikes
from rsgeo.core.errors import InputError
from rsgeo.core.legend import Legend
from rsgeo.core.staging import check_targets, staged
from rsgeo.features.extents import Extent
from rsgeo.job import Job, paths_among
from rsgeo.labels import review_layer, shots_layer
from rsgeo.products import MapPaths, MapWriter, check_outputs
from rsgeo.products.results import MapResult, SceneMap, ShotCounts
from rsgeo.rerun import record_run

log = logging.getLogger(__name__)

REVIEW_POINTS = 80
STRANGE_SHARE = 0.01


def write_maps(job: Job, output: str | Path | None, overwrite: bool) -> MapResult:
    solution, maps = job.solution, []
    for extent, paths in zip(job.extents, checked_paths(job, output, overwrite), strict=True):
        if extent.site in solution.sites:
            with job.fitter.attempt(extent.site):
                with open_writer(job, extent, paths, overwrite) as writer:
                    for part in job.paint(extent, extent.grid.window):
                        writer.write(part.window, part.classes, part.confidence, part.rgb, part.valid)
                    edits = {"min_area": job.options.min_area, "overrides": job.overrides(extent)}
                    made = finish_map(job, extent, writer, **edits)
                maps.append(made)
    return finish_job(job, maps, overwrite)


def checked_paths(
    job: Job, output: str | Path | None, overwrite: bool, labels: Sequence[Any] = ()
) -> list[MapPaths]:
    """The files of each map. `output` is a folder if it is one, ends in a slash, or is for several maps."""
    folder = checked_output(output)
    is_map = folder is not None and folder.suffix.lower() in (".tif", ".tiff")
    if folder and is_map and job.several:
        raise InputError(
            f"There are several scenes, so -o must be a folder, such as {folder.with_suffix('')}. "
            "For one map from several dates, add --stack."
        )
    if folder and (is_map or not (job.several or names_folder(output))):
        names = [folder]
    else:
        parts = (extent.part for extent in job.extents)
        names = [(folder or part.folder or Path()) / f"{part.name}.classes.tif" for part in parts]
    return check_free(job, [*map(MapPaths.for_output, names)], overwrite, labels)


def checked_output(output: Any) -> Path | None:
    if not isinstance(output, str | os.PathLike | None):
        raise InputError(f"The output is a path, not {type(output).__name__}.")
    return None if output is None else Path(output).expanduser()


def names_folder(output: Any) -> bool:
    return Path(output).expanduser().is_dir() or str(output).endswith(("/", "\\"))


def check_free(job: Job, targets: list[MapPaths], overwrite: bool, labels: Sequence[Any]) -> list[MapPaths]:
    """Raise now, before the long work, if these maps could not be written."""
    files = job.files
    for paths in targets:
        check_outputs(paths, overwrite=overwrite, inputs=files, labels=paths_among([*labels, *job.labels]))
    if job.options.attention:
        path = Path(job.options.attention)
        if path.suffix.lower() != ".png" or path.resolve() in {paths.picture.resolve() for paths in targets}:
            raise InputError(f"--attention is {path}. Give a PNG file of its own, such as attention.png.")
        check_targets([path], overwrite=overwrite, inputs=files)
    return targets


def open_writer(
    job: Job, extent: Extent, paths: MapPaths, overwrite: bool, legend: Legend = (), **more: Any
) -> MapWriter:
    """The writer of one map's files, with the settings that they record, and `more` of them."""
    solution, runtime = job.solution, job.fitter.runtime
    fitted, models = solution.sites[extent.site], runtime.models
    settings = {
        "run": record_run(job.inputs, job.classes, job.labels, job.options),
        "scene": extent.part.locations,
        **fitted.classifier.site.scenes[0].settings,
        "method": runtime.options.method,
        "detail": runtime.options.level,
        "model": models.first.name,
        "second_model": models.second and models.second.name,
        "dsva": models.run and models.run.path.name,
        "precision": models.first.precision,
        "shots": int(solution.used.sum()),
        "picked_shots": int(fitted.picks.used.sum()),
        "seed": runtime.options.seed,
        "solved": [entry.name for entry in solution.legend],
        **fitted.classifier.space.settings,
        **more,
    }
    return MapWriter(
        replace(paths, chosen_at=job.read_at),
        extent.grid,
        legend or solution.labels.legend,
        settings,
        overwrite=overwrite,
        inputs=job.files,
        labels=paths_among(job.labels),
    )


def finish_map(job: Job, extent: Extent, writer: MapWriter, **edits: Any) -> SceneMap:
    """Add the layers and the classifier to the pixels that a writer was given."""
    solution = job.solution
    fitted = solution.sites[extent.site]
    classifier, attributes = fitted.classifier, fitted.classifier.attributes
    picked = fitted.picks.table(solution.legend, classifier.site.grid)
    cells, probabilities = classifier.candidates(extent.window)
    strange = probabilities[extent.holds(cells.places)].sum(1) < 0.5
    if strange.sum() > STRANGE_SHARE * len(strange):
        log.warning(
            "About %.0f%% of %s is unlike every example, and has low confidence. It may be of a class "
            "that is not listed. The review layer leads with it.",
            100 * np.mean(strange),
            extent.part.source,
        )
    report_look_alikes(probabilities, solution.legend, fitted.support)
    areas = writer.finish(
        shots_layer(solution.labels, solution.used, solution.notes, picked, extent.grid.crs),
        review_layer(job.suggest(extent, REVIEW_POINTS)),
        smooth=job.options.smooth,
        shapes=job.shapes,
        describe=attributes.describe if attributes else None,
        classifier=SavedClassifier.of(
            classifier, solution.legend, fitted.support, job.fitter.runtime
        ).to_bytes(),
        **edits,
    )
    return SceneMap(extent.part.source, writer.paths, areas)


def finish_job(job: Job, maps: list[SceneMap], overwrite: bool) -> MapResult:
    """Draw the attention, if it was asked for, and sum the job up."""
    solution = job.solution
    first = next(iter(solution.sites.values())).classifier
    if job.options.attention and first.attributes:
        with staged([Path(job.options.attention)], overwrite=overwrite, inputs=job.files) as (draft,):
            cells, probabilities = first.candidates()
            first.attributes.save_attention(cells.places, probabilities, solution.legend, draft)
    picked = sum(int(fitted.picks.used.sum()) for fitted in solution.sites.values())
    counts = ShotCounts(int(solution.used.sum()), int((~solution.used).sum()), picked, solution.doubtful)
    return MapResult(maps, list(job.fitter.failures), solution.labels.legend, counts)

"""From a job's solution to the files of its maps."""

import filecmp
import logging
import os
import shutil
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from rasterio.windows import union

from rsgeo.batch import Fingerprints, stored_fingerprint
from rsgeo.classifiers.saved import SavedClassifier
from rsgeo.classifiers.suggestions import report_doubts
from rsgeo.core.errors import InputError
from rsgeo.core.legend import Legend
from rsgeo.core.staging import check_targets, same_file, staged
from rsgeo.core.windows import moved
from rsgeo.features.extents import Extent
from rsgeo.job import Job, paths_among
from rsgeo.labels import review_layer, shots_layer
from rsgeo.products import MapPaths, MapWriter, check_outputs
from rsgeo.products.areas import group_areas, read_areas
from rsgeo.products.changes import UpdateWriter
from rsgeo.products.results import MapResult, SceneMap, ShotCounts
from rsgeo.products.tables import is_totals, write_totals
from rsgeo.rerun import record_run

log = logging.getLogger(__name__)

REVIEW_POINTS = 80
TOTALS = "totals.csv"


def write_maps(job: Job, output: str | Path | None, overwrite: bool) -> MapResult:
    """Write each map. Of several, those that are current are skipped, and their areas are summed."""
    _keep_old_map(job, output, overwrite)
    planned = [pair for pair in _plan(job, output) if pair[0].site in job.solution.sites]
    totals = _checked_totals(job, output, [paths for _, paths in planned], overwrite)
    fingerprints = [*map(Fingerprints(job).of, (extent for extent, _ in planned))] if totals else [None]
    current = [
        paths
        for (_, paths), fingerprint in zip(planned, fingerprints, strict=True)
        if fingerprint and fingerprint == stored_fingerprint(paths)
    ]
    check_free(job, [paths for _, paths in planned if paths not in current], overwrite, ())
    if current:
        log.info("Skipping %d of %d maps, which are finished and current.", len(current), len(planned))
    maps, legend = [], job.solution.labels.legend
    for (extent, paths), fingerprint in zip(planned, fingerprints, strict=True):
        with job.fitter.attempt(extent.site):
            if paths in current:
                areas = read_areas(paths.classes)
                maps.append(SceneMap(extent.part.source, paths, areas, group_areas(legend, areas), True))
            else:
                maps.append(_write_map(job, extent, paths, overwrite, fingerprint))
    if totals:
        with staged([totals], overwrite=True, inputs=job.files) as (draft,):
            write_totals(draft, legend, [(made.paths.classes.name, made.areas) for made in maps])
    return replace(finish_job(job, maps, overwrite), totals=totals)


def _write_map(
    job: Job, extent: Extent, paths: MapPaths, overwrite: bool, fingerprint: str | None
) -> SceneMap:
    with open_writer(job, extent, paths, overwrite, fingerprint=fingerprint) as writer:
        for part in job.paint(extent, extent.grid.window, probabilities=job.options.probabilities):
            writer.write(*part)
        overrides, layers = job.overrides(extent), {}
        if job.register:
            verdicts = job.verdicts(job.solution, extent.site)
            layers["parcels"] = job.register.layer(
                verdicts, job.solution, extent, overrides, job.options.min_confidence, whole=not job.several
            )
        return finish_map(
            job, extent, writer, min_area=job.options.min_area, overrides=overrides, layers=layers
        )


def checked_paths(job: Job, output: str | Path | None, overwrite: bool, labels: Sequence[Any] = ()) -> None:
    """Raise before the fit if the maps could not be written. Those that may be current are checked later."""
    _keep_old_map(job, output, overwrite)
    targets = [paths for _, paths in _plan(job, output)]
    several = _checked_totals(job, output, targets, overwrite)
    for paths in targets:
        check_free(job, [paths], overwrite or bool(several and stored_fingerprint(paths)), labels)


def _keep_old_map(job: Job, output: str | Path | None, overwrite: bool) -> None:
    """Copy a map that its update is to replace, so that a rerun finds the same changes.

    The copy is named by the map's time, so a run that fails and is repeated makes only one.
    """
    targets = [path for _, paths in _plan(job, output) for path in paths.all] if job.old else []
    if not job.old or not any(same_file(target, job.old.files[0]) for target in targets):
        return
    check_targets(targets, overwrite=overwrite, inputs=[f for f in job.files if f not in job.old.files])
    old = job.old.files[0]
    stem = f"{old.stem}.{time.strftime('%Y%m%d-%H%M%S', time.localtime(old.stat().st_mtime))}"
    beside = [
        file
        for file in old.parent.iterdir()
        if old.stem == file.stem or file.name.startswith((f"{old.name}.", f"{old.name}-wal"))
    ]
    for file in filter(Path.is_file, {*job.old.files, *beside}):
        copy = file.with_name(stem + file.name.removeprefix(old.stem))
        with staged([copy], overwrite=copy.is_file() and filecmp.cmp(file, copy)) as (draft,):
            shutil.copy2(file, draft)
    log.info("The map to update is kept as %s.", stem + old.suffix)
    job.move_old(str(old.with_stem(stem)) + "".join(str(job.old_source).partition("|")[1:]))


def _plan(job: Job, output: str | Path | None) -> list[tuple[Extent, MapPaths]]:
    """What each map covers, and its files.

    `output` is a folder if it is one, ends in a slash, or is for several maps and does not end in .tif.
    """
    path = checked_output(output)
    if path and (_names_map(path) or not (job.several or names_folder(output))):
        return [(_joined(job, path), MapPaths.for_output(path))]
    return [
        (
            extent,
            MapPaths.for_output((path or extent.part.folder or Path()) / f"{extent.part.name}.classes.tif"),
        )
        for extent in job.extents
    ]


def _joined(job: Job, output: Path) -> Extent:
    """One extent for all the tiles of an image."""
    first, *others = job.extents
    if not job.several:
        return first
    if job.fitter.failures or any(extent.site != first.site for extent in others):
        causes = "".join(f"\n{failure.error}" for failure in job.fitter.failures)
        raise InputError(
            "There are several scenes, which are not tiles of one image, so `output` must be a folder, "
            f"such as {output.with_suffix('')}. For one map from several dates, add `stack`.{causes}"
        )
    window = union(*(extent.window for extent in job.extents))
    locations = tuple(location for extent in job.extents for location in extent.part.locations)
    source = f"{first.part.source} and {len(others)} more"
    part = replace(first.part, source=source, locations=locations, window=window)
    return replace(first, part=part, window=window, grid=job.fitter.sites[first.site].grid.crop(window))


def _checked_totals(
    job: Job, output: str | Path | None, targets: list[MapPaths], overwrite: bool
) -> Path | None:
    """Where the table of totals goes, if there are several maps."""
    if not job.several or _names_map(checked_output(output)):
        return None
    path = targets[0].classes.with_name(TOTALS)
    check_targets([path], overwrite=overwrite or is_totals(path), inputs=job.files)
    return path


def _names_map(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() in (".tif", ".tiff")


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
            raise InputError(f"`attention` is {path}. Give a PNG file of its own, such as attention.png.")
        check_targets([path], overwrite=overwrite, inputs=files)
    return targets


def open_writer(
    job: Job, extent: Extent, paths: MapPaths, overwrite: bool, legend: Legend = (), **more: Any
) -> MapWriter:
    """The writer of one map's files, with the settings that they record, and `more` of them."""
    solution, runtime = job.solution, job.fitter.runtime
    fitted, models = solution.sites[extent.site], runtime.models
    settings = {
        "run": record_run(job.inputs, job.classes, job.labels, replace(job.options, update=job.old_source)),
        "scene": extent.part.locations,
        "dates": [scene.date.isoformat() for scene in job.fitter.sites[extent.site].scenes if scene.date],
        **fitted.classifier.units.site.scenes[0].settings,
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
        **fitted.classifier.units.space.settings,
        **({"checks_parcels": True} if job.checks_parcels else {}),
        **more,
    }
    kind: Any = MapWriter
    if old := job.old:
        grid, top, left = fitted.posterior.units.site.grid, extent.window.row_off, extent.window.col_off
        kind = partial(UpdateWriter, before=lambda window: old.read(grid, moved(window, top, left)))
    return kind(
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
    posterior, attributes = fitted.posterior, fitted.classifier.units.attributes
    picked = fitted.picks.table(solution.legend, posterior.units.site.grid)
    report_doubts(posterior, extent)
    areas = writer.finish(
        shots_layer(solution.labels, solution.used, solution.notes, picked, extent.grid.crs),
        review_layer(job.suggest(extent, REVIEW_POINTS)),
        smooth=job.options.smooth,
        shapes=job.shapes,
        describe=attributes.describe if attributes else None,
        classifier=SavedClassifier.of(posterior, job.fitter.runtime, fitted.lessons).to_bytes(),
        **edits,
    )
    return SceneMap(extent.part.source, writer.paths, areas, group_areas(writer.legend, areas))


def finish_job(job: Job, maps: list[SceneMap], overwrite: bool) -> MapResult:
    """Draw the attention, if it was asked for, and sum the job up."""
    solution = job.solution
    first = next(iter(solution.sites.values())).posterior
    if job.options.attention and first.units.attributes:
        with staged([Path(job.options.attention)], overwrite=overwrite, inputs=job.files) as (draft,):
            cells, probabilities = first.candidates()
            first.units.attributes.save_attention(cells.places, probabilities, solution.legend, draft)
    picked = sum(int(fitted.picks.used.sum()) for fitted in solution.sites.values())
    counts = ShotCounts(int(solution.used.sum()), int((~solution.used).sum()), picked, solution.doubtful)
    return MapResult(maps, list(job.fitter.failures), solution.labels.legend, counts)

"""`map_change`: two dates' maps that agree wherever the imagery does, and what turned into what."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rsgeo.comparison import Comparison
from rsgeo.core.errors import InputError, in_python_terms
from rsgeo.core.staging import check_targets, scratch_folder, staged, write_error
from rsgeo.features.extents import Extent, on_one_grid
from rsgeo.job import Job, label_inputs
from rsgeo.options import Options
from rsgeo.products import MapPaths, MapWriter, burn_overrides
from rsgeo.products.areas import Ground
from rsgeo.products.results import ChangeResult, SceneMap
from rsgeo.products.transitions import change_codes, change_legend, with_ends, write_table
from rsgeo.rerun import with_earlier_settings
from rsgeo.scene import Failure, Scene
from rsgeo.scene.memory import listed
from rsgeo.writing import check_free, checked_output, finish_job, finish_map, names_folder, open_writer


@in_python_terms
def map_change(
    before: Any,
    after: Any,
    classes: Any = None,
    *,
    labels: Any = None,
    output: str | Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> ChangeResult:
    """Map two dates of one place, and the change between them. The arguments are those of `map_scene`.

    A pixel has changed if its class differs and its imagery does too. Any other gets one class on both
    dates. Beside `output` and its usual files go `OUT.before.tif`, `OUT.after.tif` and the table `OUT.csv`.
    """
    scenes, given = [*listed(before), *listed(after)], label_inputs(labels)
    job = _Pair(scenes, classes, Options.of(with_earlier_settings(scenes, given, options)))
    targets = check_free(job, _paths(job.extents[1], output), overwrite, given)
    table = targets[2].classes.with_suffix(".csv")
    check_targets([table], overwrite=overwrite, inputs=job.files)
    solution = job.fit(given)
    if job.fitter.failures:
        raise InputError("\n".join(failure.error for failure in job.fitter.failures))
    legend, (first, second) = solution.labels.legend, job.extents
    source = f"{first.part.source} to {second.part.source}"
    with ExitStack() as stack:
        change = stack.enter_context(
            open_writer(job, second, targets[2], overwrite, change_legend(legend), change=True)
        )
        (draft,) = stack.enter_context(staged([table], overwrite=overwrite, inputs=job.files))
        writers = [
            stack.enter_context(open_writer(job, extent, paths, overwrite))
            for extent, paths in zip(job.extents, targets, strict=False)
        ]
        try:
            comparison = Comparison(job, stack.enter_context(scratch_folder(draft.parent)))
            pixels, area_m2 = _write_pixels(job, comparison, writers, change)
            write_table(draft, legend, pixels, area_m2 if first.grid.resolution else None)
        except OSError as error:
            raise write_error(targets[2].classes, error) from error
        maps = [finish_map(job, *pair) for pair in zip(job.extents, writers, strict=True)]
        areas = change.finish(
            smooth=job.options.smooth, shapes=job.shapes, describe=partial(with_ends, legend)
        )
    result = finish_job(job, [*maps, SceneMap(source, change.paths, areas)], overwrite)
    return ChangeResult(result.maps, result.failures, result.legend, result.shots, table)


class _Pair(Job):
    """Two scenes on one grid, each with a map of its own."""

    VERB = "change"

    def open(self, options: Options) -> tuple[list[Scene], list[Failure]]:
        if options.stack:
            raise InputError(
                "--stack makes one map of several dates, so it cannot show change. Leave it out."
            )
        scenes, failures = super().open(options)
        if failures:
            raise InputError("\n".join(failure.error for failure in failures))
        if len(scenes) != 2:
            raise InputError(
                f"A change map takes two dates of one place, and these inputs hold {len(scenes)} image(s): "
                f"{', '.join(scene.source for scene in scenes[:5])}. Give the earlier and the later one."
            )
        first, second = scenes
        if first.date and second.date and first.date > second.date:
            raise InputError(
                f"{first.source} is of {first.date}, and {second.source} of {second.date}. "
                "Give the earlier image first."
            )
        return on_one_grid(scenes), []


def _paths(later: Extent, output: str | Path | None) -> list[MapPaths]:
    """Of the earlier map, the later map and the change."""
    path = checked_output(output)
    if path is None or names_folder(output):
        path = (path or later.part.folder or Path()) / f"{later.part.name}.change.tif"
    change = MapPaths.for_output(path)
    ending = change.classes.suffix
    return [
        *(MapPaths.beside(change.classes.with_suffix(f".{d}{ending}")) for d in ("before", "after")),
        change,
    ]


def _write_pixels(
    job: Job, comparison: Comparison, writers: list[MapWriter], change: MapWriter
) -> tuple[np.ndarray, np.ndarray]:
    """Give the three maps their pixels. Returns the number and the area [before, after] of each pair."""
    grid, count = change.grid, len(job.solution.labels.legend)
    ground, size, codes = Ground(grid), count + 1, np.pad(change_codes(count), (1, 0))
    overrides, tally = [*map(job.overrides, job.extents)], np.zeros((2, size**2))
    for date, extent in enumerate(job.extents):
        for part in job.paint(extent, grid.window):
            comparison.add(date, part)
            for writer in [writers[date], change][: 1 + date]:
                writer.show(part.window, part.rgb, part.valid)
    for window, dates, imagery in comparison.reconciled():
        for (classes, percent), shapes, writer in zip(dates, overrides, writers, strict=True):
            burn_overrides(classes, percent, grid.crop(window), shapes, np.arange(1, size))
            writer.write(window, classes, percent / 100)
        before, after = dates
        both = np.minimum(before.percent, after.percent)
        drawn = np.maximum(before.percent, after.percent) == 100
        sure = np.where(
            before.classes == after.classes,
            np.maximum(both, 100 - imagery),
            np.where(drawn, both, np.minimum(both, imagery)),
        )
        change.write(window, codes[before.classes, after.classes], sure / 100)
        pairs = (before.classes * size + after.classes).ravel()
        tally += [
            np.bincount(pairs, weights, size**2) for weights in (None, ground.pixel_areas(window).ravel())
        ]
    pixels, area_m2 = tally.reshape(2, size, size)[:, 1:, 1:]
    return pixels, area_m2

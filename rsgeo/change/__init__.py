"""`map_change`: where the ground changed between dates, and what turned into what."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
from rasterio.windows import Window

from rsgeo.change.delivering import ChangeResult, Outputs, write_change
from rsgeo.change.finished import are_maps, compare_maps
from rsgeo.change.reconciling import reconcile
from rsgeo.change.series import Series
from rsgeo.core.errors import InputError, hiding_credentials
from rsgeo.core.legend import Legend
from rsgeo.core.staging import check_targets
from rsgeo.core.windows import moved
from rsgeo.job import Job, label_inputs
from rsgeo.labels import read_classes, read_labels
from rsgeo.mapper import Mapper
from rsgeo.products import MapWriter
from rsgeo.products.results import SceneMap
from rsgeo.products.transitions import check_classes
from rsgeo.rerun import with_earlier_settings
from rsgeo.scene.memory import listed
from rsgeo.writing import check_free, finish_job, finish_map, open_writer

__all__ = ["ChangeResult", "map_change"]

SHOWN_WINDOW = 512


@hiding_credentials
def map_change(
    before: Any,
    after: Any = None,
    classes: Any = None,
    *,
    labels: Any = None,
    labels_before: Any = None,
    labels_after: Any = None,
    output: str | Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> ChangeResult:
    """Map the change between images of one place, or between finished maps of it.

    `after` may be a list of later dates, or `before` a folder or cube of them all. `labels_before` and
    `labels_after` hold on the first and the last date only. The other arguments are those of `map_scene`.

    With no classes, or with `unchanged` and `changed`, there is one map, of where the ground changed. With
    other classes each date gets a map too, and these agree wherever the imagery does.
    """
    inputs, given = [*listed(before), *listed(after)], label_inputs(labels)
    ends = [label_inputs(labels_before), label_inputs(labels_after)]
    for name in ("update", "parcels", "probabilities"):
        if options.get(name):
            raise InputError(f"`{name}` is for a single map, not for change. Leave it out.")
    if are_maps(inputs):
        if given or any(ends):
            raise InputError("Finished maps are compared as they are. Leave `labels` out, or give images.")
        return compare_maps(inputs, classes, output, overwrite, options)
    mapper = Mapper(inputs, classes, change=True, **with_earlier_settings(inputs, given, options))
    job, files = mapper._job, list[Path]()
    for date, own in zip((0, -1), ends, strict=True):
        given += [_on_date(job, date, own, files)] if own else []
    first, *between, last = job.scenes
    outputs = Outputs.named(output, last.folder, last.name, len(job.scenes))
    names = ["before", *(scene.name for scene in between), "after"]
    targets = check_free(job, [*map(outputs.of_date, names), outputs.change], overwrite, given)
    check_targets([*outputs.files.values()], overwrite=overwrite, inputs=job.files)
    check_targets([path for paths in targets for path in paths.all], overwrite=overwrite, inputs=files)
    mapper.fit(given)
    if job.maps_where:
        return ChangeResult(**vars(mapper.write(outputs.change.classes, overwrite)))
    if job.fitter.failures:
        raise InputError("\n".join(failure.error for failure in job.fitter.failures))
    check_classes(mapper.legend)

    with outputs.drafting(overwrite, job.files) as (stack, drafts, folder):

        def opened(date: int, number: int, legend: Legend = (), **settings: Any) -> MapWriter:
            writer = open_writer(job, job.extents[date], targets[number], overwrite, legend, **settings)
            _show(stack.enter_context(writer), job, date)
            return writer

        series = _reconciled(job, folder)
        maps = [_write_date(job, series, date, opened(date, date)) for date in range(len(names))]
        settings = {"change": True, "classes": [entry.name for entry in mapper.legend]}
        areas = write_change(
            series,
            drafts,
            lambda legend: opened(-1, -1, legend, **settings),
            smooth=job.options.smooth,
            shapes=job.shapes,
        )
    maps.append(SceneMap(f"{first.source} to {last.source}", outputs.change, areas))
    fields: dict[str, Any] = {**vars(finish_job(job, maps, overwrite)), **outputs.files}
    return ChangeResult(**fields)


def _on_date(job: Job, date: int, inputs: Sequence[Any], files: list[Path]) -> gpd.GeoDataFrame:
    """Labels that are tied to one date, whatever their own fields say. Adds what was read to `files`."""
    scene, field = job.scenes[date], job.options.label_field
    legend = None if job.classes is None else read_classes(job.classes)
    labels = read_labels(inputs, field=field, legend=legend, grids=[scene.grid])
    files += labels.files
    table = labels.table[(labels.indices >= 0) | labels.table["override"]]
    return (
        table[["class", "override", "geometry"]]
        .assign(scene=scene.name)
        .rename(columns={"class": field or "class"})
    )


def _reconciled(job: Job, folder: Path) -> Series:
    days = [scene.date for scene in job.scenes]
    distinct = all(days) and len(set(days)) == len(days)
    dates = [str(scene.date) if distinct else scene.name for scene in job.scenes]
    series = Series(folder, job.extents[0].grid, job.solution.labels.legend, dates)
    reconcile(job, series)
    if job.options.min_area:
        series.sieve(job.options.min_area)
    for date, extent in enumerate(job.extents):
        if (overrides := job.overrides(extent)) is not None:
            series.draw(date, overrides)
    return series


def _write_date(job: Job, series: Series, date: int, writer: MapWriter) -> SceneMap:
    for top, classes in series.classes[date].strips():
        percent = series.percent[date].read(top, len(classes))
        writer.write(Window(0, top, *classes.shape[::-1]), classes, percent / np.float32(100))
    return finish_map(job, job.extents[date], writer)


def _show(writer: MapWriter, job: Job, date: int) -> None:
    area = job.extents[date].window
    for window in writer.grid.windows(SHOWN_WINDOW):
        block = job.scenes[date].read(moved(window, area.row_off, area.col_off))
        writer.show(window, block.rgb, block.valid)

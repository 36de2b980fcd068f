"""Change between finished maps, ours or another program's, which are compared as they are."""

import logging
import os
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from rsgeo.change.delivering import ChangeResult, Outputs, write_change
from rsgeo.change.series import Series
from rsgeo.core.errors import InputError
from rsgeo.core.legend import Legend, has_names, name_key
from rsgeo.core.mapfile import MapFile, open_raster, read_map
from rsgeo.core.windows import moved
from rsgeo.features.alignment import common_grid
from rsgeo.labels import OldMap, read_classes, share_legend
from rsgeo.options import OPTIONS, Options
from rsgeo.products import MapWriter, check_min_area, check_outputs
from rsgeo.products.results import SceneMap, ShotCounts
from rsgeo.products.transitions import check_classes
from rsgeo.rerun import record_run
from rsgeo.scene.regions import Polygons, read_polygons

log = logging.getLogger(__name__)

USED_OPTIONS = ("aoi", "min_area", "smooth")
FEW_VALUES, MOST_VALUES = 16, 255
"""A band with few values is a map. With more, it is one if most pixels equal their neighbours."""
SAMPLED_ROWS = 64
WINDOW = 1024


def are_maps(inputs: Sequence[Any]) -> bool:
    """Whether the inputs are class maps, and not images."""
    found = [*map(_is_map, inputs)]
    if any(found) and not all(found):
        raise InputError(
            f"{inputs[found.index(True)]} is a finished map, and not every other input is one. Give only "
            "images or only maps. To bring a map up to date from an image, map the image with `update`."
        )
    return any(found)


def compare_maps(
    inputs: Sequence[Any], classes: Any, output: Any, overwrite: bool, given: Mapping[str, Any]
) -> ChangeResult:
    options, files = Options.of(given), [*map(read_map, inputs)]
    if len(files) < 2:
        raise InputError(f"Change takes two dates or more, and there is only {files[0].path}. Add another.")
    for name, option in OPTIONS.items():
        if name not in USED_OPTIONS and getattr(options, name) not in (option.default, []):
            log.warning("`%s` is for images, and does nothing for finished maps.", name)
    _check_names(files)
    listed = None if classes is None else read_classes(classes)
    maps, sources = [OldMap(file.path, listed) for file in files], [str(file.path) for file in files]
    check_classes(legend := listed or share_legend(maps))
    whole = common_grid([file.grid for file in files], sources, extend=len(files) > 2)
    aoi = read_polygons(options.aoi, "`aoi`", [whole]) if options.aoi else None
    area = None if aoi is None else Polygons.on(whole, aoi)
    if not (bounds := area.bounds() if area else whole.window):
        raise InputError(f"`aoi` lies outside {sources[0]}. Check its place and its coordinate system.")
    grid, last = whole.crop(bounds), files[-1].path
    check_min_area(grid, options.min_area)
    outputs = Outputs.named(output, last.parent, last.stem, len(files))
    kept = [path for file in files for path in file.files]
    kept += [Path(one) for one in (classes, *options.aoi) if isinstance(one, str | os.PathLike)]
    check_outputs(outputs.change, overwrite=overwrite, inputs=kept)
    stems = [file.path.stem for file in files]
    run = record_run(inputs, classes, [], options)
    settings = {"run": run, "change": True, "classes": [entry.name for entry in legend]}
    colours = np.array([(0, 0, 0), *(entry.colour for entry in legend)], np.uint8)

    with outputs.drafting(overwrite, kept) as (stack, drafts, folder):
        series = Series(folder, grid, legend, stems if len(set(stems)) == len(stems) else sources)
        for window in grid.windows(WINDOW):
            place = moved(window, bounds.row_off, bounds.col_off)
            read = np.array([one.read(whole, place) + 1 for one in maps]) * (
                area.covers(place) if area else 1
            )
            series.write(window, read, np.full_like(read, 100), np.zeros_like(read[0]))
        if options.min_area:
            series.sieve(options.min_area)

        def opened(changes: Legend) -> MapWriter:
            writer = MapWriter(outputs.change, grid, changes, settings, overwrite=overwrite, inputs=kept)
            for window, places, *_ in series.strips():
                writer.show(window, colours[places[-1]], places[-1] > 0)
            return stack.enter_context(writer)

        areas = write_change(series, drafts, opened, smooth=options.smooth, shapes={"aoi": aoi})
    made = SceneMap(f"{sources[0]} to {sources[-1]}", outputs.change, areas)
    return ChangeResult([made], [], legend, ShotCounts(0, 0, 0, 0), **outputs.files)


def _is_map(given: Any) -> bool:
    if not isinstance(given, str | os.PathLike) or not os.path.isfile(path := Path(given).expanduser()):  # noqa: PTH113
        return False
    try:
        with open_raster(path) as file:
            if file.count != 1 or "RSGEO_FORMAT" in file.tags():
                return file.count == 1
            rows = file.read(1, out_shape=(min(SAMPLED_ROWS, file.height), file.width), masked=True)
    except InputError:  # an archive or a product's metadata
        return False
    rows = np.ma.masked_equal(np.ma.masked_invalid(rows), 0)
    values = np.unique(rows.compressed())
    if not 0 < len(values) <= MOST_VALUES or (values != values.round()).any():
        return False
    return len(values) <= FEW_VALUES or (rows[:, 1:] == rows[:, :-1]).mean() > 0.5


def _check_names(files: Sequence[MapFile]) -> None:
    for first, second in pairwise(file for file in files if has_names(file.legend)):
        if not {name_key(c.name) for c in first.legend} & {name_key(c.name) for c in second.legend}:
            raise InputError(
                f"{first.path} and {second.path} have no class name in common, so all the ground would "
                "count as changed. Give both the same classes with `rsgeo regroup`."
            )

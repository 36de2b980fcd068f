"""Merges the classes of a finished map into groups."""

import itertools
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np

from rsgeo import progress
from rsgeo.core.errors import InputError, hiding_credentials
from rsgeo.core.legend import NO_CLASS, Legend, grouped
from rsgeo.core.mapfile import MapFile, class_indices, open_raster, read_map
from rsgeo.labels import read_groups
from rsgeo.products.areas import check_min_area
from rsgeo.products.maps import MapWriter
from rsgeo.products.paths import MapPaths
from rsgeo.products.previous import read_own_layer
from rsgeo.products.results import MapResult, SceneMap, ShotCounts

log = logging.getLogger(__name__)

BLOCK = 2048


@hiding_credentials
def regroup(
    map: str | Path,
    classes: Any = None,
    *,
    output: str | Path | None = None,
    overwrite: bool = False,
    min_area: float | None = None,
    smooth: bool = False,
) -> MapResult:
    """Write a map, ours or another program's, again with its classes merged into groups.

    `classes` is a class list, as a path or lines, whose indented lines belong to the line above. Without it
    the map's own groups are used. Groups are numbered in the list's order, and a class that is not listed
    follows them. `min_area` and `smooth` apply to the merged map. `output` is MAP.groups.tif by default.
    """
    file = read_map(map)
    check_min_area(file.grid, min_area)
    legend, places = _groups(file, classes)
    paths = MapPaths.for_output(output or file.path.with_suffix(".groups.tif"))
    settings = {**file.settings, "fingerprint": None, "regrouped": str(file.path.absolute())}
    inputs = [*file.files, *([Path(classes).expanduser()] if isinstance(classes, str | Path) else [])]
    values, windows = np.append(places + 1, 0), file.grid.windows(BLOCK)  # NO_CLASS takes the last
    with MapWriter(paths, file.grid, legend, settings, overwrite=overwrite, inputs=inputs) as writer:
        with open_raster(file.path) as codes, open_raster(file.confidence or file.path) as percent:
            for window in progress.track(windows, "Merging the classes", len(windows)):
                indices = class_indices(codes.read(1, window=window, masked=True), file.legend)
                confidence = percent.read(1, window=window) / 100 if file.confidence else None
                writer.write(window, values[indices], confidence)
        shots, overrides = _shots(file, legend, places)
        areas = writer.finish(shots, min_area=min_area, smooth=smooth, overrides=overrides)
    return MapResult([SceneMap(str(map), paths, areas)], [], legend, ShotCounts(0, 0, 0, 0))


def _groups(file: MapFile, classes: Any) -> tuple[Legend, np.ndarray]:
    """The new legend, and the place in it of each of the map's classes."""
    if classes is None:
        if not any(c.group for c in file.legend):
            raise InputError(f"The classes of {file.path} have no groups. List them in `classes`.")
        legend, own = grouped(file.legend)
        return legend, np.array(own)
    legend, places = read_groups(classes, file.legend)
    rest = [c for c, place in zip(file.legend, places, strict=True) if place == NO_CLASS]
    if len(rest) == len(file.legend):
        names = ", ".join(c.name for c in rest[:10])
        raise InputError(f"`classes` names no class of {file.path}, which has {names}.")
    if rest:
        log.warning("These classes are in no group, and stay apart: %s.", ", ".join(c.name for c in rest))
    taken = {c.code for c in legend}
    free = (code for code in itertools.count(len(legend) + 1) if code not in taken)
    places[places == NO_CLASS] = len(legend) + np.arange(len(rest))
    return (*legend, *(replace(c, code=next(free), group="") for c in rest)), places


def _shots(
    file: MapFile, legend: Legend, places: np.ndarray
) -> tuple[gpd.GeoDataFrame | None, gpd.GeoDataFrame | None]:
    """The map's examples under their groups' names, and the overrides among them.

    An assessment needs the examples to leave their ground out, and overrides must outlast the sieve.
    """
    shots = read_own_layer(file, "shots")
    if shots is None or not {"class", "used"} <= {*shots.columns}:
        return None, None
    index = shots["class"].map({c.name: place for c, place in zip(file.legend, places, strict=True)})
    shots["class"] = index.map({place: c.name for place, c in enumerate(legend)}).fillna(shots["class"])
    drawn = shots.reindex(columns=["used", "override"]).eq(True).all(axis=1) & index.notna()
    return shots, shots.assign(index=index)[drawn]

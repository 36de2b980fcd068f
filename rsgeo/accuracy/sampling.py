"""Draws a stratified random sample of a map's pixels."""

import logging
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from rsgeo.accuracy import design
from rsgeo.accuracy.mapset import MapSet
from rsgeo.core.errors import InputError, hiding_credentials
from rsgeo.core.legend import NO_CLASS, LandClass, Legend
from rsgeo.core.staging import staged
from rsgeo.labels.entries import NEUTRAL
from rsgeo.products.geopackage import write_layer
from rsgeo.products.paths import check_geopackage_path, output_path
from rsgeo.products.previous import keep_edits
from rsgeo.products.styles import labelling_style
from rsgeo.vectors import DEGREES

log = logging.getLogger(__name__)

USUAL_POINTS = 300
MOST_POINTS = 100_000
RARE_CLASS_POINTS = 50


@dataclass(frozen=True)
class Stratum:
    """A class of the map, its `share` (0 to 1) of the classified ground, and the `points` drawn in it."""

    name: str
    code: int
    share: float
    points: int


@dataclass(frozen=True)
class Sample:
    output: Path
    points: int
    seed: int
    strata: list[Stratum]


@hiding_credentials
def sample(
    map: str | Path,
    n: int | None = None,
    *,
    output: str | Path | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Sample:
    """Write `n` random points, stratified by the map's classes, as a GeoPackage to fill in for `assess`.

    `n` defaults to 300, or 20 a class if that is more, and `output` to `<map>.sample.gpkg`. The points do
    not show the map's class. `map` may be a folder of maps, which are sampled as one.
    """
    if n is not None and not 1 <= n <= MOST_POINTS:
        raise InputError(f"`n` is {n:,}. Give 1 to {MOST_POINTS:,} points.")
    maps = MapSet(map)
    path = output_path(output, "`output`", ".gpkg") or (
        maps.path / "sample.gpkg" if maps.is_folder else maps.path.with_suffix(".sample.gpkg")
    )
    check_geopackage_path(path)
    for note in maps.notes:
        log.warning(note)
    with staged([path], overwrite=overwrite, inputs=maps.files) as (draft,):
        areas, free = maps.census.areas, maps.census.free
        if n is None:  # enough for every class to get an interval, as a change map has many
            n = min(max(USUAL_POINTS, 2 * design.MIN_POINTS * int(np.count_nonzero(free))), int(free.sum()))
        counts = allocate(n, np.array([area.share for area in areas]), free)
        style = labelling_style(_choices(maps), points=True, blank="to label")
        write_layer(
            draft, "sample", _points(maps, counts, seed), "Fill in class, in the order of number.", style
        )
        keep_edits(path, "sample")
    if (counts < np.minimum(design.MIN_POINTS, free)).any():
        log.warning(
            "%d points are too few for error-adjusted areas, which need %d a class. Set `n` to %d or more.",
            *(n, design.MIN_POINTS, design.MIN_POINTS * np.count_nonzero(free)),
        )
    strata = [Stratum(a.name, a.code, a.share, int(count)) for a, count in zip(areas, counts, strict=True)]
    return Sample(path, n, seed, strata)


def allocate(n: int, shares: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Points for each class: a floor, so that rare classes are measured too, and otherwise by area."""
    classes = int(np.count_nonzero(pixels))
    if not classes:
        raise InputError(
            "The map has no classified pixels apart from its shots, so there is nothing to sample."
        )
    if not classes <= n <= pixels.sum():
        raise InputError(
            f"`n` is {n:,}, but the map has {classes} classes and {pixels.sum():,} pixels to draw from. "
            "Give a number between the two."
        )
    floor = min(max(design.MIN_POINTS, n // (2 * classes)), RARE_CLASS_POINTS, n // classes)
    counts = np.minimum(floor, pixels)
    for _ in range(n - counts.sum()):
        counts[np.where(counts < pixels, shares / (counts + 0.5), -1).argmax()] += 1
    return counts


def _points(maps: MapSet, counts: np.ndarray, seed: int) -> gpd.GeoDataFrame:
    rng, census = np.random.default_rng(seed), maps.census
    drawn = rng.permutation(_draw(maps, counts, rng))
    common = census.extent, seed, len(drawn), int(np.count_nonzero(counts))
    strata = [
        (area.code, free, area.area_m2 or area.pixels)
        for area, free in zip(census.areas, census.free.tolist(), strict=True)
    ]
    draws = [
        design.Draw._make([*common, number, row, col, *strata[k]])
        for number, (row, col, k) in enumerate(drawn.tolist(), 1)
    ]
    empty = pd.Series(None, range(len(drawn)), object)
    table = {"number": empty.index + 1, "class": empty, "note": empty, design.FIELD: [str(t) for t in draws]}
    owners, crs, points = maps.owners(drawn[:, 0]), maps.grids[0].crs, np.empty(len(drawn), object)
    if maps.is_folder:
        table["map"] = [maps.maps[owner].path.name for owner in owners]
    if any(grid.crs != crs for grid in maps.grids):
        crs = DEGREES
    for owner, (grid, first_row) in enumerate(zip(maps.grids, maps.first_rows, strict=True)):
        rows, cols, _ = drawn[owners == owner].T
        own = gpd.GeoSeries.from_xy(*grid.xy(rows - first_row, cols), crs=grid.crs)
        points[owners == owner] = own.to_crs(crs) if crs else own
    return gpd.GeoDataFrame(table, geometry=points, crs=crs)


def _choices(maps: MapSet) -> Legend:
    """The classes to fill in. A change map lists only the changes that it found, and others may be true."""
    settings = maps.maps[0].file.settings
    names = settings.get("classes", ()) if settings.get("change") else ()
    found = {entry.name for entry in maps.legend}
    others = [name for old, new in permutations(names, 2) if (name := f"{old} to {new}") not in found]
    return (*maps.legend, *(LandClass(name, 0, NEUTRAL) for name in others))


def _draw(maps: MapSet, counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows of (row, column, class). Pixels are chosen by their rank within their class, in reading order."""
    free = maps.census.free
    classes = np.repeat(np.arange(len(counts)), counts)
    ranks = np.concatenate([rng.choice(*pair, replace=False) for pair in zip(free, counts, strict=True)])
    rows, cols = np.empty((2, len(ranks)), int)
    for mapped, first_row in zip(maps.maps, maps.first_rows, strict=True):
        for window, strip in mapped.strips("Drawing the sample"):
            strip[mapped.under_shots.covers(window)] = NO_CLASS
            sizes = np.bincount(strip.ravel() + 1, minlength=len(counts) + 1)
            here = (ranks >= 0) & (ranks < sizes[classes + 1])
            for index in np.unique(classes[here]):
                wanted = here & (classes == index)
                row, cols[wanted] = np.divmod(np.flatnonzero(strip == index)[ranks[wanted]], window.width)
                rows[wanted] = first_row + window.row_off + row
            ranks -= sizes[classes + 1]
    return np.column_stack([rows, cols, classes])

"""The legends, the polygons' fields, the tables and the chart of a change map."""

from collections.abc import Collection, Sequence
from itertools import pairwise, permutations
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np

from rsgeo.core.errors import InputError
from rsgeo.core.legend import LandClass, Legend
from rsgeo.core.spreadsheet import write_csv
from rsgeo.products.areas import AreaUnit, area_unit

NO_CHANGE = LandClass("no change", 1, (200, 200, 200))
UNCLASSIFIED = LandClass("unclassified", 0, (235, 235, 235))
MOST_CLASSES = 100
TINT = 0.3
"""A change has the colour of its new class, with so much of the old one's."""
MOST_TICKS = 24


def check_classes(legend: Legend) -> None:
    if len(legend) > MOST_CLASSES:
        raise InputError(
            f"A change map has at most {MOST_CLASSES} classes, not {len(legend):,}. Merge some of them."
        )


def change_legend(legend: Legend, occurring: Collection[int]) -> Legend:
    """No change, then the changes whose codes occur."""
    changes = [NO_CHANGE]
    for code, (old, new) in enumerate(permutations(legend, 2), 2):
        if code in occurring:
            mixed = np.rint(np.array([TINT, 1 - TINT]) @ [old.colour, new.colour]).astype(int)
            changes.append(LandClass(f"{old.name} to {new.name}", code, tuple(mixed.tolist())))
    return tuple(changes)


def change_codes(count: int) -> np.ndarray:
    """The change map's code [before, after] for each two places in a legend of `count` classes."""
    codes = np.full((count, count), NO_CHANGE.code, np.uint16)
    codes[~np.eye(count, dtype=bool)] = 2 + np.arange(count * (count - 1))
    return codes


def date_legend(dates: Sequence[str]) -> Legend:
    """No change, then each later date under its number, from dark to light."""
    from matplotlib import colormaps

    colours = colormaps["viridis"](np.linspace(0, 1, len(dates) - 1), bytes=True)[:, :3].tolist()
    return NO_CHANGE, *(LandClass(date, n + 2, tuple(colours[n])) for n, date in enumerate(dates[1:]))


def with_ends(legend: Legend, polygons: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """A change map's polygons with the fields `before` and `after`, which are empty for no change."""
    ends = [(None, None), *permutations([entry.name for entry in legend], 2)]
    before, after = np.array(ends, object)[polygons["code"].to_numpy() - 1].T
    return polygons.assign(before=before, after=after)


def write_steps(path: Path, legend: Legend, dates: Sequence[str], tally: np.ndarray, metric: bool) -> None:
    """`tally` [steps, 2, before, after] has pixels and areas, which are square metres if `metric`."""
    codes = change_codes(len(legend))
    rows = (
        (legend[i].name, legend[j].name, int(codes[i, j]), *_sizes(step[:, i, j], metric), *ends)
        for ends, step in zip(pairwise(dates), tally, strict=True)
        for i, j in np.argwhere(step[0])
    )
    write_csv(path, ("from", "to", "code", "pixels", "hectares", "from_date", "to_date"), rows)


def write_areas(path: Path, legend: Legend, dates: Sequence[str], tally: np.ndarray, metric: bool) -> None:
    """`tally` [dates, 2, 1 + classes] starts with the ground that only other dates show."""
    rows = (
        (date, entry.name, *_sizes(sizes, metric))
        for date, own in zip(dates, tally, strict=True)
        for entry, sizes in zip((UNCLASSIFIED, *legend), own.T, strict=True)
        if sizes[0] or entry is not UNCLASSIFIED
    )
    write_csv(path, ("date", "class", "pixels", "hectares"), rows)


def write_chart(path: Path, legend: Legend, dates: Sequence[str], areas: np.ndarray, metric: bool) -> None:
    """A stacked bar for each date, from `areas` [dates, 1 + classes]."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    unit = (metric and area_unit(areas[0])) or AreaUnit("pixels", 1)
    shown = [
        (entry, own) for entry, own in zip((*legend, UNCLASSIFIED), np.roll(areas.T, -1, 0), strict=True)
    ]
    with rc_context({"text.parse_math": False}):
        figure = Figure((9, 5), layout="constrained")
        axes, places, bottom, bars = figure.subplots(), np.arange(len(dates)), np.zeros(len(dates)), {}
        for entry, own in shown:
            if own.any():
                bars[entry.name] = axes.bar(
                    places, own / unit.m2, 0.8, bottom, color=np.divide(entry.colour, 255)
                )
                bottom += own / unit.m2
        step = -(-len(dates) // MOST_TICKS)
        axes.set_xticks(places[::step], dates[::step], rotation=45, ha="right")
        axes.set_ylabel(f"Area ({unit.name})")
        handles: Any = bars.values()
        figure.legend(handles, bars, loc="outside right upper", reverse=True, ncols=len(bars) // 22 + 1)
        figure.savefig(path, dpi=120)


def _sizes(tally: np.ndarray, metric: bool) -> tuple[int, float | None]:
    return int(tally[0]), round(float(tally[1]) / 1e4, 6) if metric else None

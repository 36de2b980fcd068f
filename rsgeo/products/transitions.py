"""The legend, the polygons' fields and the table of a change map."""

from itertools import permutations
from pathlib import Path

import geopandas as gpd
import numpy as np

from rsgeo.core.errors import InputError
from rsgeo.core.legend import LandClass, Legend
from rsgeo.core.spreadsheet import write_csv

NO_CHANGE = LandClass("no change", 1, (200, 200, 200))
MOST_CLASSES = 100
TINT = 0.3
"""A change has the colour of its new class, with so much of the old one's."""


def change_legend(legend: Legend) -> Legend:
    """No change, then every change from one class to another, with codes that count up from 1."""
    if len(legend) > MOST_CLASSES:
        raise InputError(
            f"A change map has at most {MOST_CLASSES} classes, not {len(legend):,}. Merge some of them."
        )
    changes = [NO_CHANGE]
    for code, (old, new) in enumerate(permutations(legend, 2), 2):
        red, green, blue = np.rint(np.array([TINT, 1 - TINT]) @ [old.colour, new.colour]).astype(int).tolist()
        changes.append(LandClass(f"{old.name} to {new.name}", code, (red, green, blue)))
    return tuple(changes)


def change_codes(count: int) -> np.ndarray:
    """The change map's code [before, after] for each two places in a legend of `count` classes."""
    codes = np.full((count, count), NO_CHANGE.code, np.uint16)
    codes[~np.eye(count, dtype=bool)] = 2 + np.arange(count * (count - 1))
    return codes


def with_ends(legend: Legend, polygons: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """A change map's polygons with the fields `before` and `after`, which are empty for no change."""
    ends = [(None, None), *permutations([entry.name for entry in legend], 2)]
    before, after = np.array(ends, object)[polygons["code"].to_numpy() - 1].T
    return polygons.assign(before=before, after=after)


def write_table(path: Path, legend: Legend, pixels: np.ndarray, area_m2: np.ndarray | None) -> None:
    """A row for each pair [before, after], those of unchanged ground included."""
    codes = change_codes(len(legend))
    rows = (
        (
            legend[i].name,
            legend[j].name,
            int(codes[i, j]),
            int(pixels[i, j]),
            None if area_m2 is None else round(float(area_m2[i, j]) / 1e4, 6),
        )
        for i, j in np.ndindex(codes.shape)
    )
    write_csv(path, ("from", "to", "code", "pixels", "hectares"), rows)

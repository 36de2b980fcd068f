"""Tables of areas: a map's own, and the totals of several maps."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rsgeo.core.legend import Legend
from rsgeo.core.spreadsheet import write_csv
from rsgeo.products.areas import ClassArea, area_unit, group_areas, summed_areas

TOTAL = "total"


def area_table(legend: Legend, areas: Sequence[ClassArea]) -> pd.DataFrame:
    """A row for each class, then one for each group."""
    return _with_unit(_rows(legend, areas), areas)


def write_totals(path: Path, legend: Legend, maps: Sequence[tuple[str, Sequence[ClassArea]]]) -> None:
    """The area table of each named map, and that of them all."""
    total = summed_areas(legend, list(zip(*(areas for _, areas in maps), strict=True)))
    tables = [_rows(legend, areas).assign(map=name) for name, areas in [*maps, (TOTAL, total)]]
    table = _with_unit(pd.concat(tables), total).set_index("map").reset_index()
    write_csv(path, list(table.columns), table.itertuples(index=False, name=None))


def is_totals(path: Path) -> bool:
    """Whether `write_totals` wrote this file, so that it holds nothing that the maps do not."""
    return path.is_file() and path.read_bytes().startswith('"map","level","name",'.encode("utf-8-sig"))


def _rows(legend: Legend, areas: Sequence[ClassArea]) -> pd.DataFrame:
    groups = group_areas(legend, areas)
    rows = [*areas, *groups]
    table = pd.DataFrame(
        {
            "level": ["class"] * len(areas) + ["group"] * len(groups),
            "name": [row.name for row in rows],
            "code": [row.code for row in rows],
            "group": [c.group or c.name for c in legend] + [group.name for group in groups],
            "share": [round(row.share, 6) for row in rows],
            "pixels": [row.pixels for row in rows],
            "area_m2": np.array([row.area_m2 for row in rows], float).round(4),
        }
    )
    return table if groups else table.drop(columns="group")


def _with_unit(table: pd.DataFrame, areas: Sequence[ClassArea]) -> pd.DataFrame:
    """Square metres suit programs. People get a second column, in a unit that suits the map."""
    if unit := area_unit(area.area_m2 for area in areas):
        table[f"area_{unit.name.replace('²', '2')}"] = (table["area_m2"] / unit.m2).round(6)
    return table

"""Tables of coordinates, WKT or GeoJSON: CSV files and spreadsheets."""

import itertools
import re
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from python_calamine import CalamineError, CalamineWorkbook

from rsgeo.core.errors import InputError
from rsgeo.core.textfile import HEADER_ROWS, SEPARATORS, Rows, read_text, rows_below, split_rows, trimmed
from rsgeo.vectors.geometry import DEGREES
from rsgeo.vectors.source import SHEET_SUFFIXES, check_size

_X_AND_Y_HEADINGS = (
    (r"lon|long|lng|longitude|longitud", r"lat|latitude|latitud"),
    (r"x|xcoord|coordx", r"y|ycoord|coordy"),
    (r"east|easting", r"north|northing"),
)
_WKT_HEADINGS = r"wkt|geometry|geom"
_EARTH_ENGINE = ".geo"
# A point or comma groups thousands only where it recurs, or where the other one marks the decimals.
_THOUSANDS = re.compile(r"-?\d{1,3}([ ,.'])\d{3}(?:(?:\1\d{3})*(?!\1)[.,]\d+|(?:\1\d{3})+|(?<= \d{3}))")
_DEGREES_MINUTES = re.compile(
    r"""([-NSEW]?) ?(\d+(?:\.\d+)?) ?[°º]? ?"""
    r"""(?:([0-5]?\d(?:\.\d+)?) ?['′’] ?(?:([0-5]?\d(?:\.\d+)?) ?["″”']* ?)?)?([NSEW]?)"""
)


class NoCoordinates(InputError):
    """A table holds no places."""


def read_sheets(path: Path) -> dict[str, Rows]:
    """The cells of each sheet of a workbook, as text."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                for name in book.sheet_names
            }
    except (CalamineError, OSError) as error:
        raise InputError(f"Cannot read {path} as a workbook: {error}. Save it again, or as CSV.") from error
    return {
        name: trimmed({line: [_cell_text(cell) for cell in row] for line, row in enumerate(rows, 1)})
        for name, rows in sheets.items()
    }


def _cell_text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def read_table(path: Path, sheet: str | int | None = None) -> gpd.GeoDataFrame:
    """Rows of coordinates or shapes. Other columns stay text, so that 007 or NA survive.

    Without `sheet`, a workbook must have one sheet of places.
    """
    if path.suffix.lower() in SHEET_SUFFIXES:
        sheets = read_sheets(path)
    else:
        text = read_text(path)
        check_size(path, text.count("\n") - 1)
        sheets, sheet = {"": split_rows(text, path, SEPARATORS + "|", _geometry_columns)}, None
    headers = {
        name: line
        for number, (name, rows) in enumerate(sheets.items())
        for line, cells in reversed(list(itertools.islice(rows.items(), HEADER_ROWS)))
        if sheet in (None, name, number) and _geometry_columns(cells)
    }
    if not headers:
        raise NoCoordinates(
            f"{path} has no coordinate columns. Head them lon and lat, x and y, easting and northing, or WKT."
        )
    name, header = next(iter(headers.items()))
    if len(headers) > 1:
        raise InputError(
            f"{path} has places in several sheets. Name one of {', '.join(headers)}, "
            f'as in "{path}|layername={name}".'
        )
    table = _as_table(sheets[name], header, path)
    return _locate_rows(table, _geometry_columns(sheets[name][header]), path)


def _geometry_columns(headings: list[str]) -> list[str]:
    """The headings of x and y, or of shapes, or none. A heading may add words: POINT_X, `Longitude (deg)`."""

    def find(pattern: str) -> list[str]:
        exact = [name for name in headings if re.fullmatch(pattern, name, re.I)]
        return exact or [
            name for name in headings if re.search(rf"(?<![a-z])({pattern})(?![a-z])", name[:100], re.I)
        ]

    if _EARTH_ENGINE in headings:
        return [_EARTH_ENGINE]
    for x_pattern, y_pattern in _X_AND_Y_HEADINGS:
        x, y = find(x_pattern), find(y_pattern)
        if len(x) == len(y) == 1 and x != y:
            return x + y
    return [name for name in headings if re.fullmatch(_WKT_HEADINGS, name, re.I)][:1]


def _as_table(rows: Rows, header: int, path: Path) -> pd.DataFrame:
    """The rows below the headings, indexed by their line in the file."""
    headings, rows = rows[header], rows_below(rows, header)
    rows = {line: cells for line, cells in rows.items() if cells[0].casefold() not in ("total", "sum")}
    for line, cells in rows.items():
        if len(cells) > len(headings):
            raise InputError(
                f"Line {line} of {path} has more cells than there are headings. "
                "Head every column, and put quotes around values that contain the separator."
            )
    names = [h if h and h not in headings[:i] else f"{h or 'column'}_{i + 1}" for i, h in enumerate(headings)]
    filled = [
        [cell or None for cell in cells] + [None] * (len(names) - len(cells)) for cells in rows.values()
    ]
    return pd.DataFrame(filled, index=list(rows), columns=names, dtype=object)


def _locate_rows(table: pd.DataFrame, columns: list[str], path: Path) -> gpd.GeoDataFrame:
    def check(column: str, unread: np.ndarray, expected: str) -> None:
        if len(bad := table[column][unread & table[column].notna()]):
            raise InputError(
                f"Line {bad.index[0]} of {path} has '{bad.iloc[0][:40]}' as {column}. Write {expected}."
            )

    texts = table[columns[0]].to_numpy()
    crs = DEGREES if re.search(_X_AND_Y_HEADINGS[0][0], columns[0], re.I) else None
    if len(columns) == 2:
        axes = [table[column].map(_coordinate, na_action="ignore").to_numpy(float) for column in columns]
        for column, axis in zip(columns, axes, strict=True):
            check(column, ~np.isfinite(axis), "a plain decimal number, such as -54.61")
        geometry = np.where(np.isnan(axes).any(axis=0), None, shapely.points(*axes))
    elif columns == [_EARTH_ENGINE]:
        geometry = shapely.from_geojson(texts, on_invalid="ignore")
        check(columns[0], shapely.is_missing(geometry), "a GeoJSON geometry")
        systems = set(table[columns[0]].str.extract(r"(EPSG:\d+)")[0][~shapely.is_empty(geometry)].dropna())
        crs = systems.pop() if len(systems) == 1 else DEGREES
    else:
        geometry = shapely.from_wkt(texts, on_invalid="ignore")
        check(columns[0], shapely.is_missing(geometry), "WKT, such as POINT (16.35 50.96)")
    table = table.drop(columns=columns).rename(columns={"geometry": "user_geometry"}).reset_index(drop=True)
    return gpd.GeoDataFrame(table, geometry=gpd.GeoSeries(geometry), crs=crs)


def _coordinate(text: str) -> float:
    """A decimal number, or degrees as a GPS unit shows them: 50°59'24"N. NaN if it is neither."""
    if grouped := _THOUSANDS.fullmatch(text := text.replace("−", "-")):
        text = text.replace(grouped[1], "")
    try:
        return float(text := text.replace(",", "."))
    except ValueError:
        if not (found := _DEGREES_MINUTES.fullmatch(text)):
            return np.nan
    before, degrees, minutes, seconds, after = found.groups("0")
    sign = -1 if set(before + after) & set("-SW") else 1
    return sign * (float(degrees) + float(minutes) / 60 + float(seconds) / 3600)

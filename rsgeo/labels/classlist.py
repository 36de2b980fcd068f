"""Class lists: `name | code | #colour | description | ...`, a table, a style, a map or a published legend."""

import logging
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from rsgeo.core.errors import InputError
from rsgeo.core.legend import NO_CLASS, LandClass, Legend, name_key
from rsgeo.core.mapfile import read_map
from rsgeo.core.textfile import Rows, read_text
from rsgeo.labels.colours import parse_colour
from rsgeo.labels.corrections import saved_legend
from rsgeo.labels.entries import (
    Entry,
    as_entries,
    join_namesakes,
    make_legend,
    mappable,
    with_other,
    without_nodata,
)
from rsgeo.labels.headings import HEX, is_value, take_headings
from rsgeo.labels.lines import SYNTAX, read_rows
from rsgeo.labels.matching import as_code, match_labels, quoted, tidy
from rsgeo.labels.rasters import RASTER_SUFFIXES, raster_entries
from rsgeo.labels.standards import standard_lines
from rsgeo.labels.symbology import colour_map_entries, qml_entries
from rsgeo.vectors import SHEET_SUFFIXES, Source, read_sheets

log = logging.getLogger(__name__)

MAX_BYTES = 5_000_000
_GIVEN = "the legend"

# Meant as colours, surely, but they would pass for descriptions.
_COLOUR_LIKE = re.compile(
    r"#\w+|rgba?\(.*|\d+([, ]+\d+){2,3}|(?=.*\d)[0-9a-f]{6}"
    r"|((dark|light) ?)?(red|green|blue|yellow|gr[ae]y|brown|black|white|purple|pink|cyan|magenta)",
    re.I,
)
_NUMBER_LIKE = re.compile(r"\d+(\.\d+)+|\d+,\d+")


type ClassList = str | os.PathLike[str] | Sequence[str] | Legend


def read_classes(source: ClassList) -> Legend:
    """Read a class list from a file, from its lines or by a published legend's name, or complete a legend."""
    entries, origin = _read(source)
    return with_other(make_legend(entries, origin)) if origin == _GIVEN else _legend(entries, origin)


def parse_classes(lines: Sequence[str], origin: str = "the class list") -> Legend:
    """Read a class list from its lines, such as `["water", "forest | 311"]`. `origin` is named in errors."""
    return _legend(_parse(lines, origin), origin)


def read_groups(source: ClassList, legend: Legend) -> tuple[Legend, np.ndarray]:
    """The upper level of a class list, and the place in it of each class of `legend`, or NO_CLASS.

    Groups keep the list's order, and any code and colour on their line. The list may give a class of `legend`
    by its name or its code.
    """
    entries, origin = _read(source)
    groups = {name_key(e.group or e.name): Entry(e.group or e.name) for e in entries}
    groups |= {name_key(e.name): e for e in entries if not e.group}
    order = {key: place for place, key in enumerate(groups)}
    places, headings = np.full(len(legend), NO_CLASS), _headings(entries)
    by_name = match_labels(np.array([e.name for e in entries], object), legend)
    by_code = match_labels(np.array([str(e.code) for e in entries], object), legend)
    absent = []
    for entry, named, coded in zip(entries, by_name, by_code, strict=True):
        # The code on an outer line is the new map's. It tells a class only where the map has no names.
        if entry in headings or not (entry.group or legend[coded].name == str(entry.code)):
            coded = NO_CLASS
        member, place = named if named >= 0 else coded, order[name_key(entry.group or entry.name)]
        if member < 0:
            absent += [entry.name] * (entry not in headings)
        elif places[member] not in (NO_CLASS, place):
            raise InputError(f"{origin} puts '{legend[member].name}' in two groups. Keep it in one.")
        else:
            places[member] = place
    if absent:
        log.warning("%s lists %s, which the map does not have.", origin, quoted(absent))
    return make_legend(list(groups.values()), origin), places


def _read(source: ClassList) -> tuple[list[Entry], str]:
    """The lines of a class list, with those that head a group, and its name for messages."""
    if isinstance(source, str | os.PathLike):
        return _read_file(os.fspath(source)), os.fspath(source)
    items = list(source) if isinstance(source, Iterable) and not isinstance(source, Mapping) else [source]
    if items and all(isinstance(item, LandClass) for item in items):
        return as_entries(cast(Legend, items)), _GIVEN
    for item in items:
        if not isinstance(item, str):
            raise InputError(
                f"Classes must be a path, a list of names or a legend, not {type(item).__name__}."
            )
    return _parse(cast(list[str], items), "the class list"), "the class list"


def _parse(lines: Sequence[str], origin: str) -> list[Entry]:
    written = [line for line in lines if line.strip()]
    if len(written) == 1:
        lines = standard_lines(written[0]) or lines
    entries = colour_map_entries(lines, origin) or _entries(*read_rows(lines, origin), origin)
    if len(entries) == 1 and re.search("[,;]", entries[0].name) and not any("|" in line for line in lines):
        raise InputError(
            f"{origin} has only '{entries[0].name[:60]}'. Write one class a line or, if that is one name, "
            "end the line with |."
        )
    return without_nodata(entries, origin)


def _read_file(origin: str) -> list[Entry]:
    path = Path(origin.partition("|layername=")[0]).expanduser()
    suffix = path.suffix.lower()
    if not os.path.isfile(path) and standard_lines(origin):  # noqa: PTH113 (Path's own raises on long names)
        return _parse([origin], origin)
    if suffix in RASTER_SUFFIXES - {".dat", ".asc"}:
        return join_namesakes(raster_entries(read_map(path)))
    if suffix == ".gpkg":
        source = Source.parse(path)
        for layer in source.layers():
            if legend := saved_legend(source.metadata(layer), origin):
                return as_entries(legend)
        raise InputError(f"{origin} is not a map that rsgeo made. If it holds labels, give it to `labels`.")
    if suffix in SHEET_SUFFIXES:
        rows = next(filter(None, read_sheets(Source.parse(path).path).values()), {})
        return without_nodata(_entries(rows, {}, origin), origin)
    text = read_text(origin, MAX_BYTES)
    if re.match(r"\s*<(\?xml|!DOCTYPE qgis|qgis)", text):
        return without_nodata(qml_entries(text, origin), origin)
    return _parse(text.splitlines(), origin)


def _headings(entries: list[Entry]) -> set[Entry]:
    groups = {name_key(entry.group) for entry in entries if entry.group}
    return {entry for entry in entries if not entry.group and name_key(entry.name) in groups}


def _legend(entries: list[Entry], origin: str) -> Legend:
    if headings := _headings(entries):
        names = quoted([entry.name for entry in entries if entry in headings])
        log.info("%s: the lines under %s are the classes, in groups of those names.", origin, names)
    return mappable(make_legend([entry for entry in entries if entry not in headings], origin), origin)


def _entries(rows: Rows, parents: dict[int, int], origin: str) -> list[Entry]:
    rows, roles = take_headings(rows, origin)
    entries = {}
    for number, cells in rows.items():
        try:
            entries[number] = _headed_entry(cells, roles) if roles else _entry(cells)
        except ValueError as error:
            raise InputError(f"{origin}, line {number}: {error}.") from None
    for number, parent in parents.items():
        if not roles and number in entries and parent in entries:  # a table has a column for groups
            entries[number] = replace(entries[number], group=entries[parent].name)
    return list(entries.values())


def _entry(cells: list[str]) -> Entry:
    """Without headings, a part is known by its form; the first that is text is the name."""
    cells = [cell for cell in map(tidy, cells) if cell]
    words = [cell for cell in cells if not is_value(cell)]
    codes = [code for cell in cells if (code := as_code(cell)) is not None]
    colours = [cell for cell in cells if re.fullmatch(HEX, cell)]
    if len(codes) > 1 or len(colours) > 1:
        raise ValueError(f"a class has one code and one colour at most. Write {SYNTAX}")
    if not words and not codes:
        raise ValueError(f"the class has no name. Write {SYNTAX}")
    name, *descriptions = words or [str(codes[0])]
    if re.search(r"#[0-9a-fA-F]{6}\b", name):
        raise ValueError(f"'{name}' runs a name and a colour together. Write {SYNTAX}")
    for number in filter(_NUMBER_LIKE.fullmatch, words):
        raise ValueError(f"the code '{number}' is not a whole number. Write one from 0 to 65535")
    for description in filter(_COLOUR_LIKE.fullmatch, descriptions):
        raise ValueError(f"write the colour '{description}' as #rrggbb, such as #3070d0")
    colour = parse_colour(colours[0]) if colours else None
    return Entry(name, codes[0] if codes else None, colour, tuple(descriptions))


def _headed_entry(cells: list[str], roles: list[str | None]) -> Entry:
    cells = [tidy(cell) for cell in cells]
    if any(cells[len(roles) :]):
        raise ValueError("there are more cells than headings. Put quotes around text that has a separator")
    filled = [(role, cell) for role, cell in zip(roles, cells, strict=False) if cell]
    parts = dict(filled)
    if {"red", "green", "blue"} <= set(parts):
        parts.setdefault("colour", "{red} {green} {blue}".format_map(parts))
    if "name" not in parts:
        raise ValueError("the class has no name. Add one, or remove the line")
    if "code" in parts and as_code(parts["code"]) is None:
        raise ValueError(f"the code '{parts['code']}' is not a whole number. Write one, or leave it empty")
    return Entry(
        parts["name"],
        as_code(parts.get("code", "")),
        parse_colour(parts["colour"]) if "colour" in parts else None,
        tuple(cell for role, cell in filled if role == "description"),
        parts.get("group", ""),
    )

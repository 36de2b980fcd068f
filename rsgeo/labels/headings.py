"""Find the headings of a class list, and what each column holds."""

import logging
import re
from collections.abc import Sequence

from rsgeo.core.errors import InputError
from rsgeo.core.legend import name_key
from rsgeo.core.textfile import Rows
from rsgeo.labels.matching import as_code, quoted

log = logging.getLogger(__name__)
HEX = r"#(?:[0-9a-fA-F]{6}|[0-9a-fA-F]{3})"
_HEADINGS = {
    "code": r"(\w+ )?(code|value|id|number)|class ?(code|value|id)|gridcode|no\.?|nr\.?|c[oó]digo",
    "colour": r"(\w+ )?(colou?r|hex|rgb)( code)?|couleur|farbe",
    "red": "r|red",
    "green": "g|green",
    "blue": "b|blue",
    "description": r"(\w+ )?(descriptions?|desc|prompts?|english)( ?\d+)?",
    "group": r"(class )?group( name)?|parent( class)?|macro ?class",
    "name": r"(class|label|category|land ?cover|land ?use|lulc)( ?(names?|type|class|label))? ?\d?"
    r"|names?|classes|labels|classe|clase|klasse|nom|nombre|nome",
}


def is_value(cell: str) -> bool:
    return as_code(cell) is not None or bool(re.fullmatch(HEX, cell.strip()))


def take_headings(rows: Rows, origin: str) -> tuple[Rows, list[str | None]]:
    """The rows of classes, and what each column holds if headings say."""
    if not (line := heading_line(rows)):
        return rows, []
    headings = [cell.strip() for cell in rows[line]]
    if titles := [" ".join(cells).strip() for number, cells in rows.items() if number < line]:
        log.warning("%s: skipping %s above the headings.", origin, quoted(titles))
    rows = {number: cells for number, cells in rows.items() if number > line and cells != rows[line]}
    if sum(map(bool, headings)) == 1:
        log.info("%s: '%s' is taken as a heading.", origin, "".join(headings))
        return rows, []

    def values(column: int) -> list[str]:
        return [cells[column] for cells in rows.values() if column < len(cells) and cells[column].strip()]

    roles = [_role(heading) for heading in headings]
    names = [column for column, role in enumerate(roles) if role == "name"]
    codes = [column for column, role in enumerate(roles) if role == "code"]
    # Of several levels of names the finest is the legend; a `class` column of numbers holds codes.
    name = max(names, key=lambda column: len({v for v in values(column) if as_code(v) is None}))
    codes = codes or [c for c in names if c != name and all(as_code(v) is not None for v in values(c))]
    codes = [c for c in codes if re.search("code|value", headings[c], re.I)] or codes
    if len(codes) > 1:
        raise InputError(f"{origin} has codes in {quoted([headings[c] for c in codes])}. Keep one of them.")
    roles = [None if role in ("name", "code") else role for role in roles]
    for column, role in [(name, "name"), *((column, "code") for column in codes)]:
        roles[column] = role
    if ignored := [heading for heading, role in zip(headings, roles, strict=True) if heading and not role]:
        log.warning(
            "%s: ignoring %s. The columns read are name, code, colour, description and group.",
            origin,
            quoted(ignored),
        )
    return rows, roles


def heading_line(rows: Rows) -> int:
    """The line that heads the columns, or 0. "Class 1" above "Class 2" heads nothing."""
    found = {
        tuple(cells): number
        for number, cells in reversed(list(rows.items())[:5])
        if "name" in map(_role, cells) and not any(map(is_value, cells))
    }
    widest = [number for cells, number in found.items() if heads_columns(cells)]
    return min(widest or (found.values() if len(found) == 1 else [0]))


def heads_columns(cells: Sequence[str]) -> bool:
    return sum(map(bool, map(_role, cells))) > 1


def without_foreign_headings(rows: Rows, origin: str) -> Rows:
    """Words above a column of codes are headings, in whatever language."""
    (line, first), *others = rows.items()
    heads_codes = any(
        heading.strip() and all(is_value("".join(cells[column : column + 1])) for _, cells in others)
        for column, heading in enumerate(first)
    )
    if not others or not heads_codes or any(map(is_value, first)) or heading_line(rows):
        return rows
    log.warning("%s: line %d is taken as headings (%s).", origin, line, quoted(first))
    return dict(others)


def _role(heading: str) -> str | None:
    return next((role for role, words in _HEADINGS.items() if re.fullmatch(words, name_key(heading))), None)

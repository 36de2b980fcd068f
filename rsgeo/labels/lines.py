"""Cut the lines of a class list into cells, whether they were typed or saved from a spreadsheet."""

import itertools
import logging
import re
from collections.abc import Sequence

from rsgeo.core.errors import InputError
from rsgeo.core.legend import name_key
from rsgeo.core.textfile import SEPARATORS, Rows, split_rows
from rsgeo.labels.headings import heading_line, heads_columns, is_value, without_foreign_headings
from rsgeo.labels.matching import quoted, tidy

log = logging.getLogger(__name__)

MAX_LINE = 10_000
MIN_INDENT = 2
SYNTAX = "'name | code | #rrggbb | description'"

_COMMENT = re.compile(r'\s*"?(#(?![0-9a-fA-F]{6}"?\s*[|,;\t])|//)|sep=.$|```')
_REMARK = re.compile(
    r"(source|notes?|author|date|version|updated|created|project|title)\s*:.*|totals?\b[\W\d]*|https?://\S+"
    r"|(page \d|(exported|generated|printed|prepared|created) (on|by|from|at)\b).*|[^|]*:",
    re.I,
)
_TITLE = r"\b(legende?|leyenda|classes|class list|classification|nomenclature|categories)\b"
_LIKELY_TITLE = r"\b(land ?cover|land ?use|lulc|map|(19|20)\d\d)\b"
_BULLET = re.compile(r"^\s*(?:[-*•–·▪]|[a-z]\))\s+")
_NUMBERED = (
    re.compile(r"[(\[]?(?P<code>\d{1,5}(?:\.\d+)*)(?:\s*(?P<mark>[-–—.):=\]])+\s*|\s+)(?P<name>[^\W\d].*)"),
    re.compile(r"(?P<name>[^\W\d].*?)(?:\s*(?P<mark>[:=(]|\s[-–—])\s*|\s+)(?P<code>\d{1,5})\)?"),
)
_PUNCTUATION = "\ue000"  # stands in for a comma that separates nothing


def read_rows(source: Sequence[str], origin: str) -> tuple[Rows, dict[int, int]]:
    """The cells of each line that may be a class or a heading, and the line above each indented one."""
    for number, line in enumerate(source, 1):
        if len(line) > MAX_LINE or "\n" in line.strip() or line.lstrip().startswith(("{", "<?", '["')):
            raise InputError(f"{origin}, line {number} is not a class. Write one class a line, as {SYNTAX}.")
    lines = {
        number: re.sub(r"^(\d+[.)])\t", r"\1 ", _BULLET.sub("", re.split(r"\s#\s", line)[0].strip("\r\n")))
        for number, line in enumerate(source, 1)
        if _bare(line).strip("|-=:*_ ") and not _COMMENT.match(line)
    }
    parents = _parents({number: source[number - 1] for number in lines})
    # A line with all the others under it may be a title. One of several is a group, whatever its words.
    groups = set(parents.values()) if len(lines) > len(parents) + 1 else set()
    lines |= {number: lines[number].rstrip().removesuffix(":") for number in groups}
    remarks = [lines.pop(n) for n in list(lines) if _REMARK.fullmatch(_bare(lines[n]))]
    while lines and len(remarks) < 20 and min(lines) not in groups and _is_title(min(lines), lines, source):
        remarks.append(lines.pop(min(lines)))
    if remarks:
        log.warning("%s: not taking %s as classes.", origin, quoted([_bare(line) for line in remarks]))
    if not any("|" in line for line in lines.values()) and (table := _table(lines, origin)):
        rows = without_foreign_headings(table, origin)
    else:
        rows = {number: _typed_cells(line) for number, line in lines.items()}
    return _unnumbered(rows, groups), parents


def _parents(lines: dict[int, str]) -> dict[int, int]:
    """For each indented line, the outermost line above it. One stray space is no indent."""
    parents, top, margin, digits = {}, 0, 0, 0
    for number, line in lines.items():
        found = re.match(r"(\s*)(\d*)(\t?)", line)
        assert found
        indent = len(found[1].expandtabs(4))
        aligned = found[2] and indent + len(found[2]) == margin + digits  # numbers set flush right
        if top and indent >= margin + MIN_INDENT and not aligned:
            parents[number] = top
        else:
            # Below "10<tab>water", a line that starts with a tab only lacks its code.
            top, margin, digits = 0 if found[3] else number, indent, len(found[2])
    return parents


def _bare(line: str) -> str:
    return tidy(line).strip(SEPARATORS + '" ')


def _is_title(number: int, lines: dict[int, str], source: Sequence[str]) -> bool:
    """Whether the first line is set off from the list, by its words or by its form."""
    line, below = _bare(lines[number]), [n for n in lines if n > number]
    if not below or re.search(r"[|;\t]|,\S|^\d{1,3}\b", line) or _BULLET.match(source[number - 1]):
        return False
    gap = not _bare(source[number])
    return bool(
        re.search(_TITLE, line, re.I)
        or (gap and re.search(_LIKELY_TITLE, line, re.I))
        or re.fullmatch(r"[-=*_]{3,}", _bare(source[number]))
        or all(_BULLET.match(source[n - 1]) for n in below)
        or (len(below) > 2 - gap and all(_NUMBERED[0].fullmatch(_bare(lines[n])) for n in below))
    )


def _table(lines: dict[int, str], origin: str) -> Rows:
    """Commas and semicolons cut only where the whole file shows itself a table; otherwise no rows."""
    text = [lines.get(number, "") for number in range(1, max(lines, default=0) + 1)]
    rows = split_rows("\n".join(text), origin, is_header=heads_columns)
    if len(rows.get(heading_line(rows), [])) > 1:
        return rows
    rows = split_rows("\n".join(map(_guard_prose, text)), origin)
    rows = {number: [cell.replace(_PUNCTUATION, ",") for cell in cells] for number, cells in rows.items()}
    several = [number for number, cells in rows.items() if sum(map(bool, cells)) > 1]
    valued = [number for number in several if any(map(is_value, rows[number]))]
    all_cut = all(set(SEPARATORS) & set(_guard_prose(lines[number])) for number in rows)
    if not several or any("\t" in lines[number] for number in several) or (valued and all_cut):
        return rows
    if valued or (all_cut and len(rows) > 1):
        number = (valued or several)[0]
        raise InputError(
            f"{origin}, line {number}: cannot tell whether '{lines[number]}' is one name or several columns. "
            f"Write {SYNTAX}, or add headings such as 'name' and 'description'. "
            "If it is one name, end the line with |."
        )
    return {}


def _guard_prose(line: str) -> str:
    """A comma and a space between words is punctuation: "Beaches, dunes, sands"."""
    pieces = line.split(",")
    for before, piece in itertools.pairwise(pieces):
        if re.match(r' +[^\s"]', piece) and not is_value(piece) and not is_value(before):
            line = line.replace(f"{before},{piece}", f"{before}{_PUNCTUATION}{piece}")
    return line


def _typed_cells(line: str) -> list[str]:
    line = line.strip().rstrip(SEPARATORS + " ")
    if re.fullmatch(r'"([^"]|"")*"', line):  # a spreadsheet quotes the whole line if it has a comma
        line = line[1:-1].replace('""', '"')
    return [re.sub(r'^"([^"]*)"$', r"\1", cell.strip()) for cell in line.split("|")]


def _unnumbered(rows: Rows, groups: set[int]) -> Rows:
    """Where most lines read like "10 water", "1. water" or "water = 1", the numbers are codes."""
    if len(rows.get(heading_line(rows), [])) > 1:
        return rows
    for pattern in _NUMBERED:
        found = {n: match for n, cells in rows.items() if (match := pattern.fullmatch(tidy(cells[0])))}
        marked = all(match["mark"] for match in found.values())
        codes = [match["code"].replace(".", "") for match in found.values()]
        distinct = len(set(codes)) == len(codes)
        names = {name_key(match["name"]) for match in found.values()}
        enough = 3 * len(found) >= 2 * len(rows) and (marked or (distinct and len(names) == len(found) > 1))
        if not enough or (not marked and pattern is _NUMBERED[1] and len(found) < len(rows)):
            continue
        for (number, match), code in zip(found.items(), codes, strict=True):
            rest = rows[number][1:]
            coded = any(cell.strip().isdecimal() for cell in rest)
            rows[number] = [match["name"], *rest, *[code] * (distinct and not coded)]
        # "1 Artificial surfaces" only heads "1.1 Urban fabric".
        parents = {match["code"].rpartition(".")[0] for match in found.values()}
        headings = {number for number, match in found.items() if match["code"] in parents} - groups
        return {number: cells for number, cells in rows.items() if number not in headings}
    return rows

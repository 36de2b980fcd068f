"""Text files and tables that people type or save from a spreadsheet."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from rsgeo.core.errors import InputError
from rsgeo.core.spreadsheet import unescape

Rows = dict[int, list[str]]  # cells by line number

SEPARATORS = "\t;,"
MAX_BYTES = 200_000_000
HEADER_ROWS = 20  # titles may stand above the headings
INVISIBLE = dict.fromkeys([*range(9), *range(14, 28), 127, 0x200B, 0x200E, 0x200F, 0x2060, 0xFEFF])

_SAMPLED_ROWS = 200
_END = "\0"
# "#", "#12" and "#3070d0" are cells where others follow them.
_COMMENT = re.compile(r"#(?!(\d*|[0-9a-fA-F]{6}) *[\n|])|sep=.?$|```")


def check_name(path: str | Path) -> None:
    """GDAL, and the files that record a run, hold a name only as UTF-8."""
    if (shown := str(path).encode(errors="replace").decode()) != str(path):
        raise InputError(f"The name of {shown} is not UTF-8. Rename the file or folder.")


def read_text(path: str | Path, max_bytes: int = MAX_BYTES) -> str:
    """The text of a UTF-8 file, with or without a byte-order mark."""
    check_name(path)
    file = Path(path).expanduser()
    try:
        if file.stat().st_size > max_bytes:
            raise InputError(f"{path} is over the limit of {max_bytes // 10**6} MB. Keep only what you need.")
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if text is None or "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, as 'CSV UTF-8').")
    return text


def split_rows(
    text: str,
    origin: object,
    separators: str = SEPARATORS,
    is_header: Callable[[list[str]], object] = lambda cells: False,
) -> Rows:
    """Cut text into trimmed cells, without comments, empty rows and empty columns at either side.

    The separator is the one that yields a row that `is_header`, or else the most rows of one width.
    """
    csv.field_size_limit(MAX_BYTES)  # a polygon's WKT outgrows the default

    def merit(separator: str) -> tuple[bool, int]:
        sample = [cells for _, cells in itertools.islice(_rows(text, separator), _SAMPLED_ROWS)]
        widths = Counter(len(cells) for cells in sample if len(cells) > 1)
        return any(map(is_header, sample[:HEADER_ROWS])), max(widths.values(), default=0)

    separator = max(separators, key=merit)
    rows = dict(_rows(f"{text}\n{_END}", separator))
    for line, cells in rows.items():
        for cell in (cell for cell in cells if "\n" in cell):
            if cell.endswith(_END) or sum(separator in part for part in cell.split("\n")[1:]) > 2:
                raise InputError(
                    f"{origin}, line {line} opens a quote that swallows other rows. Close or remove it."
                )
    return trimmed(rows)


def trimmed(rows: Rows) -> Rows:
    """Rows without stray spaces, and without the empty rows and margins that spreadsheets leave."""
    kept = {}
    for line, cells in rows.items():
        cells = [unescape(cell.translate(INVISIBLE).replace("\xa0", " ").strip()) for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            kept[line] = cells
    margin = min((next(i for i, cell in enumerate(cells) if cell) for cells in kept.values()), default=0)
    return {line: cells[margin:] for line, cells in kept.items()}


def find_header(rows: Rows, **headings: str) -> tuple[dict[str, int], Rows]:
    """The columns of the first row that holds the first heading (a pattern), and the rows below it."""
    for line, cells in itertools.islice(rows.items(), HEADER_ROWS):
        columns: dict[str, int] = {}
        for index, cell in enumerate(cells):
            for role, pattern in headings.items():
                if re.fullmatch(pattern, re.sub(r"[\W_]", "", cell), re.IGNORECASE):
                    columns.setdefault(role, index)
        if next(iter(headings)) in columns:
            return columns, rows_below(rows, line)
    return {}, rows


def rows_below(rows: Rows, header: int) -> Rows:
    """The rows below the headings on line `header`, without the repeats that joining files leaves."""
    return {line: cells for line, cells in rows.items() if line > header and cells != rows[header]}


def cell_at(cells: list[str], column: int | None) -> str:
    return cells[column] if column is not None and column < len(cells) else ""


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    line = 1
    for cells in reader:
        filled = "\n".join(cells).strip()
        if filled and not _COMMENT.match(filled):
            yield line, cells
        line = reader.line_num + 1

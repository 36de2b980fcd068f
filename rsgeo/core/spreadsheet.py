"""CSV files that are safe to open in a spreadsheet."""

import csv
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

# A spreadsheet runs a cell that starts with one of these, full-width forms included.
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def write_csv(path: str | Path, header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Write a table. Numbers stay numbers, None and NaN are empty, and text can never be a formula."""
    # Excel needs the byte-order mark to see UTF-8. Quoting all text keeps a ";" in a name from
    # starting a new cell where the spreadsheet splits on semicolons too.
    with Path(path).open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(_escape, header))
        writer.writerows(map(_escape, row) for row in rows)


def unescape(cell: str) -> str:
    """The text that `write_csv` was given for this cell."""
    return cell[1:] if cell.startswith("'") and _needs_guard(cell) else cell


def _escape(value: object) -> object:
    if isinstance(value, float) and math.isnan(value):
        return None
    return f"'{value}" if isinstance(value, str) and _needs_guard(value) else value


def _needs_guard(text: str) -> bool:
    # Text that already looks guarded is guarded again, so that `unescape` is exact.
    return text.lstrip("'").lstrip().startswith(_FORMULA_STARTS)

"""A vector for each class, as a CSV: our attribute tables, or anyone's word or knowledge-graph embeddings."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from rsgeo.core.errors import InputError
from rsgeo.core.legend import name_key
from rsgeo.core.spreadsheet import write_csv
from rsgeo.core.textfile import SEPARATORS, Rows, cell_at, find_header, read_text, split_rows
from rsgeo.dsva.vocabulary import MAX_ATTRIBUTES

FORMAT = 1
_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)


def class_key(name: str) -> str:
    """`DenseResidential`, `dense-residential` and `dense residential` are one class."""
    return re.sub(r"[ -]", "", name_key(name))


@dataclass(frozen=True, eq=False)
class ClassTable:
    """`values` [K, A]. `sources` say what each row was measured on: images, name, or nothing known."""

    classes: tuple[str, ...]
    columns: tuple[str, ...]
    values: np.ndarray
    sources: tuple[str, ...]

    def comparable(self) -> np.ndarray:
        """The values around their mean, with unit spread. Names and images score on different scales."""
        result = np.zeros_like(self.values)
        for source in set(self.sources):
            rows = np.array(self.sources) == source
            values = self.values[rows]
            centred = values - (values.mean(0) if len(values) > 1 else values.mean())
            result[rows] = centred / (centred.std() or 1)
        return result

    def rows_of(self, names: Sequence[str], origin: object) -> list[int]:
        known = {class_key(name): row for row, name in enumerate(self.classes)}
        if missing := [name for name in names if class_key(name) not in known]:
            near = get_close_matches(missing[0], self.classes, n=1)
            raise InputError(
                f"{origin} has no row for {len(missing)} class(es), such as '{missing[0]}'"
                + (f" (the nearest is '{near[0]}')" if near else "")
                + ". Give each class of the data set a row that starts with its name."
            )
        return [known[class_key(name)] for name in names]

    def write(self, path: Path) -> None:
        rows = zip(self.classes, self.sources, self.values.astype(float).round(5).tolist(), strict=True)
        write_csv(
            path,
            ("class", "model-labelled from", "rsgeo format", *self.columns),
            ((name, source, FORMAT, *values) for name, source, values in rows),
        )


def read_class_table(path: str | Path) -> ClassTable:
    """Read rows of a class name and its numbers, with or without headings, or word2vec's text format."""
    path = Path(path).expanduser()
    text = read_text(path)
    rows = split_rows(text, path)
    if sum(len(cells) > 2 for cells in rows.values()) < 2:
        rows = split_rows(text, path, SEPARATORS + " ")
    ours, _ = find_header(rows, version="rsgeoformat", source="modellabelledfrom")
    header, rows = _take_header(rows)
    if len(rows) < 2:
        raise InputError(f"{path} has no rows of numbers. Give each class a row: its name, then its vector.")

    width = max(len(header), *map(len, rows.values()))
    first = next(iter(rows.values()))
    label = next((i for i, cell in enumerate(first) if cell and not _NUMBER.fullmatch(cell)), 0)
    # Numbers before the name are row numbers or class codes, unless the name comes last.
    start = label + 1 if label < width - 1 else 0
    numeric = [i for i in range(start, width) if i != label and i not in ours.values()]
    if not 2 <= len(numeric) <= MAX_ATTRIBUTES:
        raise InputError(f"{path} has {len(numeric):,} number(s) a class. Give from 2 to {MAX_ATTRIBUTES:,}.")
    if newer := {cell_at(cells, ours["version"]) for cells in rows.values() if ours} - {str(FORMAT)}:
        raise InputError(f"{path} has format {min(newer)}, and this rsgeo reads {FORMAT}. Upgrade rsgeo.")

    values = [[_number(cells, i, f"{path}, line {line}") for i in numeric] for line, cells in rows.items()]
    classes = tuple(cell_at(cells, label) for cells in rows.values())
    key, count = Counter(map(class_key, classes)).most_common(1)[0]
    if count > 1:
        name = next(name for name in classes if class_key(name) == key)
        raise InputError(f"{path} has {count} rows for '{name}'. Keep one.")
    return ClassTable(
        classes,
        tuple(cell_at(header, i) or f"dimension {n}" for n, i in enumerate(numeric, 1)),
        np.array(values, np.float32),
        tuple(cell_at(cells, ours.get("source")) for cells in rows.values()),
    )


def _take_header(rows: Rows) -> tuple[list[str], Rows]:
    """Whatever stands above the first row of numbers is titles, the last of them the headings."""
    header: list[str] = []
    for line, cells in rows.items():
        numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
        is_counting = not header and _is_counting(cells)
        if len(numbers) >= 2 and len(cells) > 2 and not is_counting:
            return header, {n: row for n, row in rows.items() if n >= line and row != header}
        header = cells if len(cells) > 2 else []
    return [], {}


def _is_counting(cells: list[str]) -> bool:
    """pandas heads unnamed columns 0, 1, 2..."""
    counts = ([str(first + n) for n in range(len(cells) - 1)] for first in (0, 1))
    return cells[0].lower() in ("", "class", "name", "label", "word") and cells[1:] in counts


def _number(cells: list[str], column: int, place: str) -> float:
    cell = cell_at(cells, column)
    if _NUMBER.fullmatch(cell) and abs(value := float(cell.replace(",", ".").replace("−", "-"))) < 1e15:
        return value
    raise InputError(
        f"{place}, column {column + 1}: '{cell}' is not a usable number. "
        "Give each class its name and then as many numbers as the others."
    )

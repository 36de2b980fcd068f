"""The attributes: words for what can be seen in a scene, in groups."""

import logging
from dataclasses import dataclass
from pathlib import Path

from rsgeo.core.errors import InputError
from rsgeo.core.legend import name_key
from rsgeo.core.textfile import cell_at, find_header, read_text, split_rows

log = logging.getLogger(__name__)

BUILT_IN = Path(__file__).with_name("vocabulary.csv")
MAX_ATTRIBUTES = 4096


@dataclass(frozen=True)
class Vocabulary:
    names: tuple[str, ...]
    groups: tuple[str, ...]

    @property
    def prompts(self) -> list[str]:
        return [f"This photo contains {name}" for name in self.names]


def read_vocabulary(path: str | Path | None = None) -> Vocabulary:
    """Read a table with the columns `attribute` and `group`, or one attribute a line."""
    path = Path(path or BUILT_IN).expanduser()
    rows = split_rows(read_text(path), path)
    columns, rows = find_header(rows, attribute=r"attributes?(name)?", group=r"groups?|category|type")
    if not columns and (wide := [line for line, cells in rows.items() if len(cells) > 1]):
        raise InputError(
            f"{path}, line {wide[0]} has several columns, but none is headed 'attribute'. "
            "Start the file with the line 'group,attribute', or write one attribute a line."
        )
    found: dict[str, tuple[str, str]] = {}
    for line, cells in rows.items():
        name = " ".join(cell_at(cells, columns.get("attribute", 0)).split())
        if not name:
            raise InputError(f"{path}, line {line} has no attribute. Add one, or remove the line.")
        if name_key(name) in found:
            log.warning(f"{path}, line {line} repeats '{name}', which counts once.")
        found.setdefault(name_key(name), (name, cell_at(cells, columns.get("group"))))
    if not 2 <= len(found) <= MAX_ATTRIBUTES:
        raise InputError(f"{path} has {len(found):,} attribute(s). Give from 2 to {MAX_ATTRIBUTES:,}.")
    return Vocabulary(*zip(*found.values(), strict=True))

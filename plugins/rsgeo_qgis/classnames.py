"""Class names typed into a dialog. The engine reads the lines; this only cuts the text into them."""

from __future__ import annotations

import re
import textwrap
from pathlib import Path

from .scratch import scratch_file

PROPERTY = "rsgeo/classes"
"""An example layer keeps its class list here, so that a class with no point yet is still mapped."""


def typed_lines(text: str) -> list[str]:
    """Indentation makes groups, so it stays. A single line is a list, since batch mode has room for one."""
    lines = [line.rstrip() for line in text.splitlines() if line.strip()]
    if len(lines) == 1:
        return list(filter(None, map(str.strip, lines[0].split(";" if ";" in lines[0] else ","))))
    return textwrap.dedent("\n".join(lines)).splitlines()


def is_typed(text: str) -> bool:
    """Whether a field for a file holds a list of names instead. A class file has an ending."""
    return len(typed_lines(text)) > 1 and not re.search(r"\.\w+$", text)


def typed_names(text: str) -> list[str]:
    """The names that a label may have. A line with deeper lines under it is a group, and no class."""
    lines = [line.expandtabs() for line in typed_lines(text) if not line.lstrip().startswith("#")]
    depths = [len(line) - len(line.lstrip()) for line in lines]
    leaves = (line for line, depth, below in zip(lines, depths, [*depths[1:], 0]) if below <= depth)
    return list(dict.fromkeys(filter(None, (line.partition("|")[0].strip() for line in leaves))))


def as_file(text: str) -> str:
    path = scratch_file("class names", ".txt")
    Path(path).write_text("".join(f"{line}\n" for line in typed_lines(text)), encoding="utf-8")
    return path

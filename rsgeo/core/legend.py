"""The classes of a map, as every stage sees them."""

import unicodedata
from dataclasses import dataclass, field


@dataclass(frozen=True)
class LandClass:
    """One legend entry. `code` is its value in the GeoTIFF; `descriptions` feed the text encoder.

    `group` names the broader class that it belongs to, such as "building" for "dark roof", or is empty.
    `aliases` are other values by which labels may give it, such as "W" for water.
    `defaults` names the parts that rsgeo chose, "code" or "colour", which give way to any that labels state.
    """

    name: str
    code: int
    colour: tuple[int, int, int]
    descriptions: tuple[str, ...] = ()
    group: str = ""
    aliases: tuple[str, ...] = ()
    defaults: tuple[str, ...] = field(default=(), compare=False, repr=False)

    @property
    def phrases(self) -> tuple[str, ...]:
        """What the text encoder reads for this class."""
        return self.descriptions or (self.name.replace("_", " "),)


Legend = tuple[LandClass, ...]
NO_CLASS = -1
"""Stands for no class, where classes are given by their places in a legend."""
OTHER = "other"
"""The class of everything else, in a map of one class of interest."""


def nodata_of(legend: Legend) -> int:
    """The value of unclassified pixels: 0, unless a class has that code."""
    codes = {entry.code for entry in legend}
    return 0 if 0 not in codes else 255 if max(codes) < 255 else 65_535


def is_search(legend: Legend) -> bool:
    """Whether the map is of one class of interest, against everything else."""
    return len(legend) == 2 and name_key(legend[1].name) == OTHER


def has_names(legend: Legend) -> bool:
    """Whether the classes are more than bare numbers."""
    return any(entry.name != str(entry.code) for entry in legend)


def grouped(legend: Legend) -> tuple[Legend, list[int]]:
    """The legend's upper level, numbered from 1, and each class's place in it.

    A class outside any group stands for itself. A group takes the colour of its first class.
    """
    groups: dict[str, LandClass] = {}
    names = [entry.group or entry.name for entry in legend]
    for name, entry in zip(names, legend, strict=True):
        groups.setdefault(name_key(name), LandClass(name, len(groups) + 1, entry.colour))
    return tuple(groups.values()), [groups[name_key(name)].code - 1 for name in names]


def name_key(name: str) -> str:
    """The form in which two spellings of one class name are equal."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("_", " ").casefold().rstrip(".,; ").split())

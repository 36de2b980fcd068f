"""The classes of a map, as every stage sees them."""

import unicodedata
from dataclasses import dataclass, field


@dataclass(frozen=True)
class LandClass:
    """One legend entry. `code` is its value in the GeoTIFF; `descriptions` feed the text encoder.

    `defaults` names the parts that rsgeo chose, "code" or "colour", which give way to any that labels state.
    """

    name: str
    code: int
    colour: tuple[int, int, int]
    descriptions: tuple[str, ...] = ()
    defaults: tuple[str, ...] = field(default=(), compare=False, repr=False)

    @property
    def phrases(self) -> tuple[str, ...]:
        """What the text encoder reads for this class."""
        return self.descriptions or (self.name.replace("_", " "),)


Legend = tuple[LandClass, ...]
OTHER = "other"
"""The class of everything else, in a map of one class of interest."""


def nodata_of(legend: Legend) -> int:
    """The value of unclassified pixels: 0, unless a class has that code."""
    codes = {entry.code for entry in legend}
    return 0 if 0 not in codes else 255 if max(codes) < 255 else 65_535


def is_search(legend: Legend) -> bool:
    """Whether the map is of one class of interest, against everything else."""
    return len(legend) == 2 and name_key(legend[1].name) == OTHER


def name_key(name: str) -> str:
    """The form in which two spellings of one class name are equal."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("_", " ").casefold().rstrip(".,; ").split())

"""What is known of the names in published legends: plainer words for each, and how its ground looks."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rsgeo.core.legend import LandClass, Legend, name_key

TRAITS = GREEN, BRIGHT, ROUGH, WET, RARE = range(5)
_FILLERS = frozenset({"and", "area", "cover", "land", "of", "or", "surface", "the", "use", "with", "zone"})
_NEGATION = re.compile(r"\b(?:no|non|not|without|except)\b.*")
FINE_GROUND = "buildings", "roads", "pavement", "trees", "grass", "bare ground", "water"
COARSE_GROUND = "built-up", "forest", "grassland", "cropland", "bare ground", "water"
FINE_METRES = 3.0
"""In pixels finer than this, single buildings and roads show."""


class Entry(NamedTuple):
    """An entry with no phrases is an adjective."""

    phrases: tuple[str, ...]
    traits: np.ndarray


def explained(legend: Legend) -> list[tuple[str, ...]]:
    """Each class's phrases, with the glossary's for them, bar those that would fit another class too."""
    own = [frozenset().union(*map(words, entry.phrases)) for entry in legend]
    offers = [
        dict.fromkeys(
            more for key in map(words, entry.phrases) if key in entries() for more in entries()[key].phrases
        )
        for entry in legend
    ]
    named = Counter(word for one in own for word in one)
    offered = Counter(more for offer in offers for more in offer)

    def is_free(phrase: str, own: frozenset[str]) -> bool:
        return offered[phrase] == 1 and any(named[word] == (word in own) for word in words(phrase))

    return [
        tuple(dict.fromkeys([*entry.phrases, *(more for more in offer if is_free(more, one))]))
        for entry, one, offer in zip(legend, own, offers, strict=True)
    ]


def traits(legend: Legend) -> np.ndarray:
    """[K, 5] how each class looks by the entries within its phrases, and NaN where they do not say."""
    rows = []
    for entry in legend:
        found = _describing(entry)
        ground, state = (_mean([one for one in found if bool(one.phrases) == noun]) for noun in (True, False))
        rows.append(np.where(np.isnan(state), ground, state))
    return np.array(rows, np.float32)


def rarity(legend: Legend) -> np.ndarray:
    """[K] from 0 for a class that is common or unknown, to 3 for one that few scenes hold."""
    return np.nan_to_num(traits(legend)[:, RARE])


def with_background(sought: LandClass, resolution: float | None) -> Legend:
    """A class of interest, then the common kinds of ground that are not it."""
    own = {phrase for one in _describing(sought) for phrase in one.phrases}
    common = FINE_GROUND if (resolution or 1.0) < FINE_METRES else COARSE_GROUND
    others = [name for name in common if own.isdisjoint(entries()[words(name)].phrases)]
    return sought, *(LandClass(name, 0, sought.colour) for name in others or common)


def words(phrase: str) -> frozenset[str]:
    """In a form that ignores case, order, numbers, punctuation and plurals."""
    return frozenset(word.removesuffix("s") for word in re.findall(r"[^\W\d]+", name_key(phrase))) - _FILLERS


@cache
def entries() -> dict[frozenset[str], Entry]:
    found: dict[frozenset[str], Entry] = {}
    for line in Path(__file__).with_suffix(".txt").read_text().splitlines():
        if line and not line.startswith("#"):
            names, phrases, numbers = line.split(": ")
            values = np.array([np.nan if number == "-" else float(number) for number in numbers.split()])
            entry = Entry(tuple(filter(None, phrases.split(", "))), values)
            found |= dict.fromkeys(map(words, names.split(", ")), entry)
    return found


def _describing(entry: LandClass) -> list[Entry]:
    return [one for phrase in entry.phrases for one in _within(phrase)] or _within(entry.name)


def _within(phrase: str) -> list[Entry]:
    """The longest entries that are part of a phrase. What follows "no" or "non" is not its ground."""
    own = words(phrase if words(phrase) in entries() else _NEGATION.sub("", name_key(phrase)))
    keys = [key for key in entries() if key <= own]
    return [entries()[key] for key in keys if not any(key < other for other in keys)]


def _mean(found: Sequence[Entry]) -> np.ndarray:
    values = np.reshape([one.traits for one in found], (-1, len(TRAITS)))
    return np.ma.masked_invalid(values).mean(0).filled(np.nan) if found else np.full(len(TRAITS), np.nan)

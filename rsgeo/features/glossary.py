"""What is known of the names in published legends: plainer words for each, and how its ground looks."""

import re
import unicodedata
from collections import Counter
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
    """A kind of ground: its names in legends, what a caption would call it, and its `TRAITS`."""

    names: tuple[str, ...]
    phrases: tuple[str, ...]
    traits: np.ndarray


def phrases(land_class: LandClass) -> tuple[str, ...]:
    """A class's name or descriptions, in English where `translations` has them."""
    return tuple(translations().get(words(phrase), phrase) for phrase in land_class.phrases)


def explained(legend: Legend) -> list[tuple[str, ...]]:
    """Each class's phrases, with the glossary's for them, bar those that would fit another class too."""
    own = [frozenset().union(*map(words, phrases(one))) for one in legend]
    offers = [
        dict.fromkeys(more for phrase in phrases(one) for entry in _within(phrase) for more in entry.phrases)
        for one in legend
    ]
    named = Counter(word for one in own for word in one)
    offered = Counter(more for offer in offers for more in offer)

    def is_free(phrase: str, own: frozenset[str]) -> bool:
        return offered[phrase] == 1 and any(named[word] == (word in own) for word in words(phrase))

    return [
        tuple(dict.fromkeys([*phrases(one), *(more for more in offer if is_free(more, its_words))]))
        for one, its_words, offer in zip(legend, own, offers, strict=True)
    ]


def traits(legend: Legend) -> np.ndarray:
    """[K, 5] the mean traits of the entries within each class's phrases, or NaN if there are none."""
    rows = np.full((len(legend), len(TRAITS)), np.nan, np.float32)
    for row, land_class in zip(rows, legend, strict=True):
        if found := _describing(land_class):
            row[:] = np.mean([entry.traits for entry in found], 0)
    return rows


def rarity(legend: Legend) -> np.ndarray:
    """[K] from 0 for a class that is common or unknown, to 3 for one that few scenes hold."""
    return np.nan_to_num(traits(legend)[:, RARE])


def with_background(sought: LandClass, resolution: float | None) -> Legend:
    """A class of interest, then the common kinds of ground that are not it."""
    own = {phrase for one in _describing(sought) for phrase in one.phrases}
    common = FINE_GROUND if (resolution or 1.0) < FINE_METRES else COARSE_GROUND
    others = [name for name in common if own.isdisjoint(by_words()[words(name)].phrases)]
    return sought, *(LandClass(name, 0, sought.colour) for name in others or common)


def words(phrase: str) -> frozenset[str]:
    """In a form that ignores case, accents, order, numbers, punctuation and plurals."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", name_key(phrase)))
    return frozenset(word.removesuffix("s") for word in re.findall(r"[^\W\d]+", plain)) - _FILLERS


@cache
def entries() -> list[Entry]:
    return [
        Entry(tuple(names), tuple(phrases), np.array(numbers.split(), float))
        for names, phrases, (numbers,) in read_table("glossary.txt")
    ]


@cache
def by_words() -> dict[frozenset[str], Entry]:
    """Each entry under its names. A phrase has its first entry's traits, but a river is not also a lake."""
    captions = {
        words(phrase): entry._replace(phrases=(phrase,))
        for entry in reversed(entries())
        for phrase in entry.phrases
    }
    return captions | {words(name): entry for entry in entries() for name in entry.names}


@cache
def translations() -> dict[frozenset[str], str]:
    """The English for common names in other languages."""
    found = {words(name): english for (english,), names in read_table("translations.txt") for name in names}
    return {key: english for key, english in found.items() if key not in by_words()}


def read_table(file: str) -> list[list[list[str]]]:
    """The lines of a file beside this one, split at colons and then at commas."""
    lines = Path(__file__).with_name(file).read_text("utf-8").splitlines()
    return [[part.split(", ") for part in line.split(": ")] for line in lines if line and line[0] != "#"]


def _describing(land_class: LandClass) -> list[Entry]:
    return [entry for phrase in phrases(land_class) for entry in _within(phrase)] or _within(land_class.name)


def _within(phrase: str) -> list[Entry]:
    """The longest entries that are part of a phrase. What follows "no" or "non" is not its ground."""
    own = words(phrase if words(phrase) in by_words() else _NEGATION.sub("", name_key(phrase)))
    keys = [key for key in by_words() if key <= own]
    return [by_words()[key] for key in keys if not any(key < other for other in keys)]

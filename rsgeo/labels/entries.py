"""From classes as they were typed to a legend: duplicates, codes and colours."""

import itertools
import logging
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rsgeo.core.errors import InputError
from rsgeo.core.legend import OTHER, LandClass, Legend, is_search, name_key
from rsgeo.labels.colours import Colour, assign_colours
from rsgeo.labels.matching import field_key, quoted

log = logging.getLogger(__name__)

MAX_CLASSES = 5_000
MAX_CODE = 65_535
NEUTRAL = (216, 216, 208)
_NODATA = ("nodata", "unclassified", "nodatavalue", "fill")  # all but the first only with a code


@dataclass(frozen=True)
class Entry:
    """A class whose code and colour may still be open."""

    name: str
    code: int | None = None
    colour: Colour | None = None
    descriptions: tuple[str, ...] = ()
    group: str = ""
    aliases: tuple[str, ...] = ()
    defaults: tuple[str, ...] = ()


def make_legend(entries: Sequence[Entry], origin: str) -> Legend:
    """Merge repeats and fill in codes and colours. `origin` names the input in messages."""
    entries = _merge_repeats(entries, origin)
    if len(entries) > MAX_CLASSES:
        raise InputError(
            f"{origin} has {len(entries):,} classes and the limit is {MAX_CLASSES:,}. "
            "Check that it holds class names, or merge some."
        )
    texts = [", ".join([entry.name, *entry.descriptions]) for entry in entries]
    colours = assign_colours(
        texts, [e.colour or (NEUTRAL if name_key(e.name) == OTHER else None) for e in entries]
    )
    return tuple(
        LandClass(e.name, code, colour, e.descriptions, e.group, e.aliases, e.defaults + _open_parts(e))
        for e, code, colour in zip(entries, _codes(entries, origin), colours, strict=True)
    )


def as_entries(legend: Legend) -> list[Entry]:
    return [Entry(c.name, c.code, c.colour, c.descriptions, c.group, c.aliases, c.defaults) for c in legend]


def without_nodata(entries: list[Entry], origin: str) -> list[Entry]:
    """Other programs list their nodata value among the classes."""
    blank = [e for e in entries if field_key(e.name) in _NODATA[: 1 if e.code is None else None]]
    if blank:
        log.info("%s: %s is not a class.", origin, quoted([entry.name for entry in blank]))
    return [entry for entry in entries if entry not in blank]


def join_namesakes(entries: Sequence[Entry]) -> list[Entry]:
    """Values that a style or a raster gives one name are one class, with the code of the first."""
    joined: dict[str, Entry] = {}
    for entry in entries:
        if (first := joined.setdefault(name_key(entry.name), entry)) is not entry:
            aliases = *first.aliases, *entry.aliases, *[str(entry.code)] * (entry.code is not None)
            joined[name_key(entry.name)] = replace(first, aliases=aliases)
    return list(joined.values())


def with_other(legend: Legend) -> Legend:
    """One class of interest gains a last class for everything else."""
    if len(legend) == 1 and name_key(legend[0].name) != OTHER:
        return make_legend([*as_entries(legend), Entry(OTHER)], legend[0].name)
    return legend[::-1] if is_search(legend[::-1]) else legend


def mappable(legend: Legend, origin: str) -> Legend:
    """The legend as a map needs it. Warns of names that the text encoder cannot read."""
    legend = with_other(legend)
    if len(legend) < 2:
        raise InputError(
            f"There are no classes to find in {origin}. Name at least one in the `classes` file."
        )
    unread = [entry.name for entry in legend if not any(map(_could_be_english, entry.phrases))]
    if unread:
        log.warning(
            "The text encoder understands English best and will make little of %s. "
            "Add a description in the `classes` file, as in '%s | English words for it'.",
            quoted(unread),
            unread[0],
        )
    return legend


def _open_parts(entry: Entry) -> tuple[str, ...]:
    return tuple(part for part in ("code", "colour") if getattr(entry, part) is None)


def _could_be_english(phrase: str) -> bool:
    letters = [letter for letter in unicodedata.normalize("NFC", phrase) if letter.isalpha()]
    return bool(letters) and all(map(str.isascii, letters))


def _merge_repeats(entries: Sequence[Entry], origin: str) -> list[Entry]:
    merged: dict[str, Entry] = {}
    repeated = []
    for entry in entries:
        key = name_key(entry.name)
        if first := merged.get(key):
            for what in ("code", "colour", "group"):
                if len({getattr(first, what), getattr(entry, what)} - {None, ""}) > 1:
                    raise InputError(
                        f"{origin} lists '{entry.name}' twice with different {what}s. Remove or rename one."
                    )
            repeated.append(first.name)
            entry = replace(
                first,
                code=entry.code if first.code is None else first.code,
                colour=first.colour or entry.colour,
                group=first.group or entry.group,
                descriptions=tuple(dict.fromkeys(first.descriptions + entry.descriptions)),
            )
        merged[key] = entry
    if repeated:
        log.warning("%s repeats %s. Each counts once.", origin, quoted(list(dict.fromkeys(repeated))))
    return list(merged.values())


def _codes(entries: Sequence[Entry], origin: str) -> list[int]:
    """A class with no code gets its place in the list or, if that is taken, the lowest free code."""
    owners: dict[int, str] = {}
    for entry in entries:
        if entry.code is None:
            continue
        if not 0 <= entry.code <= MAX_CODE:
            raise InputError(
                f"{origin} gives '{entry.name}' the code {entry.code}. Use a code from 0 to {MAX_CODE}."
            )
        if owners.setdefault(entry.code, entry.name) != entry.name:
            raise InputError(
                f"{origin} gives the code {entry.code} to both '{owners[entry.code]}' and '{entry.name}'. "
                "Give each class its own."
            )
    if 0 in owners and MAX_CODE in owners:
        raise InputError(
            f"{origin} has both the codes 0 and {MAX_CODE}. Leave one free for the map's nodata."
        )
    codes = [
        place if e.code is None and place not in owners else e.code for place, e in enumerate(entries, 1)
    ]
    taken = set(codes)
    free = (code for code in itertools.count(1) if code not in taken)
    return [next(free) if code is None else code for code in codes]

"""Labels whose class is not in the legend: a new class, or a slip."""

import difflib
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rsgeo.core.errors import InputError
from rsgeo.core.legend import OTHER, Legend, is_search, name_key
from rsgeo.labels.entries import MAX_CODE, Entry, as_entries, make_legend
from rsgeo.labels.matching import MISSPELT, as_code, is_the_rest, match_labels, nearest_name, quoted

log = logging.getLogger(__name__)

_ALIKE = 0.9


def join_legends(legends: Sequence[Legend | None], origin: str) -> Legend:
    """The classes of the first legend, then those that only later ones have."""
    joined: Legend = ()
    for legend in filter(None, legends):
        names, codes = {name_key(entry.name) for entry in joined}, {entry.code for entry in joined}
        new = [entry for entry in as_entries(legend) if name_key(entry.name) not in names]
        if joined and new:
            new = [replace(entry, code=None) if entry.code in codes else entry for entry in new]
            joined = make_legend(as_entries(joined) + new, origin)
        joined = joined or legend
    return tuple(replace(entry, defaults=()) for entry in joined)


def extend_legend(legend: Legend, texts: np.ndarray, origin: str) -> Legend:
    """Add the classes that labels name, in alphabetical order, so that row order cannot change the map."""
    spellings: dict[str, str] = {}
    counts = Counter(texts[match_labels(texts, legend) < 0])
    for text in sorted(counts, key=lambda text: (-counts[text], text.swapcase())):
        spellings.setdefault(name_key(text), text)
    if not spellings:
        return legend
    new = sorted(spellings.values(), key=lambda text: (as_code(text) or 0, name_key(text)))
    if not legend and len(new) < 20:
        for name in (name for name in new if as_code(name) is None and not is_the_rest(name, "")):
            if all(is_the_rest(text, name) for text in new if text != name):
                new = [name]
                break
    _warn_of_lookalikes(new[:200], origin)
    if legend:
        slips = [
            text for text in new[:100] if as_code(text) is not None or nearest_name(text, legend, MISSPELT)
        ]
        refuse_unlisted(np.array(slips, object), legend, origin)
        log.warning("Adding %s to the classes that were saved.", quoted(new))
    # Numbers that a GeoTIFF cannot hold as classes, such as -1, are names only.
    coded = all(0 <= (as_code(text) or 0) <= MAX_CODE for text in new)
    return make_legend(
        as_entries(legend) + [Entry(text, as_code(text) if coded else None) for text in new], origin
    )


def _warn_of_lookalikes(names: list[str], origin: str) -> None:
    """With no list to check against, a misspelling would quietly become a class of its own."""
    words = {name_key(name): name for name in names if not any(map(str.isdigit, name))}
    for key, name in words.items():
        for other in difflib.get_close_matches(key, [word for word in words if word > key], 1, _ALIKE):
            log.warning("%s has both '%s' and '%s'. They count as two classes.", origin, name, words[other])


def refuse_unlisted(texts: np.ndarray, legend: Legend, origin: str) -> None:
    if not len(texts):
        return
    counts = Counter(texts)
    codes = quoted([entry.code for entry in legend]).replace("'", "")
    strays = [
        f"'{text[:60]}' (nearest: '{nearest_name(text, legend)}')"
        if as_code(text) is None
        else f"{text} (the list's codes: {codes})"
        for text, _ in counts.most_common(5)
    ]
    more = f" and {len(counts) - 5:,} more" if len(counts) > 5 else ""
    raise InputError(
        f"{origin} has labels that are not in the class list: {', '.join(strays)}{more}. "
        "Correct them, or add them to the --classes file."
        + f" Label what is not {legend[0].name} as '{OTHER}'."
        * is_search(legend)
    )

"""What labels add to a legend: new classes, unless they are slips, and their own codes and colours."""

import contextlib
import difflib
import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from rsgeo.core.errors import InputError
from rsgeo.core.legend import OTHER, Legend, is_search, name_key
from rsgeo.labels.colours import Colour, parse_colour
from rsgeo.labels.columns import OURS
from rsgeo.labels.entries import MAX_CODE, Entry, as_entries, make_legend
from rsgeo.labels.fields import field_rank, says_class
from rsgeo.labels.matching import (
    MISSPELT,
    as_code,
    field_key,
    is_the_rest,
    label_texts,
    match_labels,
    nearest_name,
    quoted,
)

log = logging.getLogger(__name__)

_ALIKE = 0.9
_MAY_BE_CODE = r"id|num(ber)?|no|nr|.*(code|value|val)|(type|name|cat|veg)(id|no)"
_COLOUR = r"(class|mc)?(colou?r|hex|rgb|couleur|farbe)(code|hex)?|fill"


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
    keys = {name_key(text) for text in set(texts)}
    if groups := sorted({entry.group for entry in legend if entry.group and name_key(entry.group) in keys}):
        raise InputError(
            f"{origin} has labels of {quoted(groups)}, which the class list makes a group. Label the classes "
            "under it or, if it is a class itself, remove their indent."
        )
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
        "Correct them, or add them to the `classes` file."
        + f" Label what is not {legend[0].name} as '{OTHER}'."
        * is_search(legend)
    )


def with_stated(legend: Legend, table: pd.DataFrame, indices: np.ndarray, origin: str) -> Legend:
    """The legend with the labels' codes and colours in place of defaults. Rows of index -1 are ignored."""
    fields = {field_key(name): name for name in table.columns if name not in (*OURS, "geometry")}
    if not fields or not any(entry.defaults for entry in legend):
        return legend
    repeated = np.sum(indices >= 0) > len(set(indices[indices >= 0])) > 1

    def by_class(*keys: str) -> dict[int, str]:
        """Each class's value in these fields; nothing if one has several."""
        texts = [label_texts(table[fields[key]]) for key in keys]
        pairs = {
            (int(i), " ".join(row)) for i, *row in zip(indices, *texts, strict=True) if i >= 0 and all(row)
        }
        return dict(pairs) if len(dict(pairs)) == len(pairs) else {}

    codes: dict[int, int | None] = {}
    fixed = {entry.code: index for index, entry in enumerate(legend) if "code" not in entry.defaults}
    # ArcGIS writes `Classvalue` into its maps, and keeps a `Classcode` of its own beside it.
    for key in sorted(fields, key=lambda key: (field_rank(key.removeprefix("user")), "value" not in key)):
        # A serial number also gives each class one value, where each has one label.
        if says_class(key) or (repeated and re.fullmatch(_MAY_BE_CODE, key)):
            found = {i: as_code(text) for i, text in by_class(key).items() if "code" in legend[i].defaults}
            usable = {code for code in found.values() if code is not None and 0 <= code < MAX_CODE}
            if found and len(usable - fixed.keys()) == len(found):
                codes = found
                if any(legend[index].code != code for index, code in codes.items()):
                    log.info("Taking the classes' codes from the field '%s' of %s.", fields[key], origin)
                break
    colours: dict[int, Colour] = {}
    spellings: list[tuple[str, ...]] = [(key,) for key in fields if re.fullmatch(_COLOUR, key)]
    # Without codes or repeats, red, green and blue may as well be the image's own values.
    spellings += [("red", "green", "blue")] * (
        {"red", "green", "blue"} <= set(fields) and bool(codes or repeated)
    )
    for keys in spellings:
        with contextlib.suppress(ValueError):
            colours |= {index: parse_colour(text) for index, text in by_class(*keys).items()}
    if not codes and not colours:
        return legend
    entries = []
    for index, entry in enumerate(legend):
        code = codes.get(index) if "code" in entry.defaults else entry.code
        colour = colours.get(index) if "colour" in entry.defaults else entry.colour
        entries.append(Entry(entry.name, code, colour, entry.descriptions, entry.group, entry.aliases))
    return make_legend(entries, origin)

"""Find the field of a table that holds the class."""

import re

import numpy as np
import pandas as pd

from rsgeo.core.errors import InputError
from rsgeo.core.legend import Legend, name_key
from rsgeo.labels.dates import is_when
from rsgeo.labels.matching import as_code, field_key, label_texts, match_labels, quoted

_CLASS_WORDS = r"class|classe|clase|klasse?|label|landcover|landuse|lulc|lc|cover|category"
# How strongly a field's name says "class", surest first. Names lose case and punctuation before the match.
_NAME_RANKS = (
    r"class",
    rf"({_CLASS_WORDS})(names?|nam|label|class|type|id|code|value|val|no|num)?|mc(name|info|id)|macroclass.*",
    r".*(class|clase|klas|label|cover|landuse|lulc|categor|kategor|type|tipo|level|niveau|nivel|legend).*"
    r"|c(name|info|id)|.*code\d*|value|dn|clc.*|truth|reference",
    r".*(name|nom|nombre|nome)|folder",
)
_UNNAMED = len(_NAME_RANKS)
_SAYS_CLASS = 2  # the last rank at which a name alone is evidence
_NEVER = r"f?id|systemindex|objectid|ogcfid|uuid|shape(area|leng|length)|area|time|colou?r"
_NEVER += r"|notes?|comments?|remarks?"


def find_class_field(
    table: pd.DataFrame,
    origin: str,
    field: str | None = None,
    legend: Legend | None = None,
    option: str = "label_field",
) -> str:
    """The column named by `field`, or else the one that holds classes. `option` is named in errors."""
    columns = [name for name in table.columns if table[name].dtype.name != "geometry"]
    if field is not None:
        if (found := named_field(table, field)) is None:
            raise InputError(
                f"{origin} has no field '{field}'. Give `{option}` one of {quoted(columns, 30)}."
            )
        return found
    candidates = class_fields(table, legend)
    if len(candidates) == 1:
        return candidates[0]
    if not columns:
        raise InputError(f"{origin} has no fields. Add a text field 'class', or restore a shapefile's .dbf.")
    examples = (
        f"{name} ({quoted([text for text in pd.unique(label_texts(table[name])) if text], 3) or 'empty'})"
        for name in (candidates or columns)[:12]
    )
    raise InputError(
        f"Cannot tell which field of {origin} holds the class. Choose with `{option}`: {'; '.join(examples)}."
    )


def named_field(table: pd.DataFrame, field: str) -> str | None:
    """The column that a person means by `field`, in any letter case."""
    if field in table.columns:
        return field
    return next((name for name in table.columns if name_key(name) == name_key(field)), None)


def says_class(name: str) -> bool:
    """Whether a field's name alone suggests that it holds classes."""
    return field_rank(name) <= _SAYS_CLASS


def class_fields(table: pd.DataFrame, legend: Legend | None) -> list[str]:
    """The best candidates: one if the choice is sound, several if it is ambiguous, or none."""
    columns = [name for name in table.columns if table[name].dtype.name != "geometry"]
    columns = [name for name in columns if not is_when(name) and name.casefold() != "override"]
    texts = {name: label_texts(table[name]) for name in columns if table[name].dtype.kind not in "bmM"}
    values = {name: {text for text in pd.unique(column) if text} for name, column in texts.items()}
    for name in texts:
        if (
            field_rank(name) == 0 and not values[name]
        ):  # still to be filled in: no other field stands in for it
            return [name]
    numeric = {name for name in texts if all(_is_number(text) for text in values[name])}
    names = [n for n in texts if values[n] and (n not in numeric or None not in map(as_code, values[n]))]

    if legend is not None:
        # Any serial number matches codes 1, 2, 3, so numbers count only under a name that says "class".
        eligible = [name for name in names if name not in numeric or says_class(name)]
        shares = {n: np.mean(match_labels(texts[n][texts[n] != ""], legend) >= 0) for n in eligible}
        if fitting := [name for name in eligible if shares[name] >= 0.5]:
            fitting = [name for name in fitting if field_rank(name) == 0 and name not in numeric] or fitting
            fitting = [name for name in fitting if name not in numeric] or fitting
            if fitting[0] in numeric and all(entry.code == n for n, entry in enumerate(legend, 1)):
                # Places in a list match any numbering, so names beside the numbers must agree with the list.
                spelled = [n for n in names if n not in numeric and field_rank(n) < _UNNAMED]
                if twins := [n for n in spelled if _refines(texts, n, fitting[0], both_ways=True)]:
                    return _best_named(twins)[:1]
            best = max(shares[name] for name in fitting)
            return _distinct(_best_named([name for name in fitting if shares[name] == best]), texts)

    if "classvalue" in map(field_key, names):  # ArcGIS's other code is not what its maps hold
        names = [name for name in names if field_key(name) != "classcode"]
    if len(names) > 1:
        names = [name for name in names if not re.fullmatch(_NEVER, field_key(name))]
        names = [name for name in names if name not in numeric or says_class(name)]
        names = [name for name in names if len(values[name]) > 1 or field_rank(name) <= 1] or names
        # A name left at its default says less than the codes beside it.
        coded = [n for n in names if n in numeric and 1 < len(values[n]) < len(table)]
        names = [n for n in names if len(values[n]) > 1 or field_rank(n) not in map(field_rank, coded)]
    words = [name for name in names if name not in numeric]
    repeating = [name for name in words if len(values[name]) < np.sum(texts[name] != "")]
    best_named = _best_named([name for name in names if says_class(name)])
    if not best_named:
        return _distinct(repeating or words or names, texts)
    # The text encoder reads names, so a field of codes gives way to one that spells the same classes out.
    spelled = [name for name in words if name in repeating or says_class(name)]
    twins = [name for name in spelled if _refines(texts, name, best_named[0], both_ways=True)]
    return _distinct(
        [name for name in best_named if name in words] or _best_named(twins) or best_named, texts
    )


def field_rank(name: str) -> int:
    """How surely a field's name says that it holds classes; 0 is surest."""
    return next(
        (r for r, pattern in enumerate(_NAME_RANKS) if re.fullmatch(pattern, field_key(name))), _UNNAMED
    )


def filled_fields(table: pd.DataFrame, legend: Legend | None) -> dict[str, np.ndarray]:
    """The values of the likeliest class fields, less row numbers and the like."""
    texts = {name: label_texts(table[name]) for name in class_fields(table, legend)}
    return {n: t[t != ""] for n, t in texts.items() if any(t) and not re.fullmatch(_NEVER, field_key(n))}


def has_classes(table: pd.DataFrame, legend: Legend | None, parts: int = 1) -> bool:
    """Whether some field plainly holds classes. `parts` is the number of files that the table joins."""
    for name, texts in filled_fields(table, legend).items():
        distinct = set(texts)
        # "Polygon 1" names a shape, and any count matches a list's codes.
        serial = any(re.search(r"\d", text) for text in distinct) and (legend or field_rank(name) < _UNNAMED)
        repeating = len(distinct) > 1 and (len(distinct) < len(texts) or len(texts) == parts)
        if says_class(name) or (
            not serial and ((match_labels(texts, legend) >= 0).any() if legend else repeating)
        ):
            return True
    return False


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?", text))


def _best_named(names: list[str]) -> list[str]:
    return [name for name in names if field_rank(name) == min(map(field_rank, names))]


def _refines(texts: dict[str, np.ndarray], fine: str, coarse: str, both_ways: bool = False) -> bool:
    """Whether each value of `fine` goes with a single value of `coarse`."""
    pairs = {(name_key(a), name_key(b)) for a, b in set(zip(texts[fine], texts[coarse], strict=True))}
    return len(pairs) == len({a for a, _ in pairs}) and (not both_ways or _refines(texts, coarse, fine))


def _distinct(names: list[str], texts: dict[str, np.ndarray]) -> list[str]:
    """One name if the candidates say the same, or are levels of one legend, where the finest wins."""
    if len(names) < 2:
        return names
    if len({re.sub(r"(?<!\d)\d(?!\d)", "", field_key(name)) for name in names}) == 1:
        for fine in sorted(names, reverse=True):
            if all(_refines(texts, fine, coarse) for coarse in names):
                return [fine]
    same = all(np.array_equal(texts[names[0]], texts[name]) for name in names)
    return names[:1] if same else names

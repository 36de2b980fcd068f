"""Match what people type as a class, a name or a code, to a legend."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from rsgeo.core.errors import InputError
from rsgeo.core.legend import Legend, is_search, name_key
from rsgeo.core.textfile import INVISIBLE

MISSPELT = 0.82  # likeness to a class above which a new name is more likely a slip than a new class
SKIPS = ("skip", "skipped", "?")

_THE_REST = r"others?|no|not|non|false|negative|absent|absence|background|rest|(everything |all )?else|none|0"
_THE_CLASS = ("yes", "true", "positive", "present", "presence", "target")


def tidy(text: str) -> str:
    """Text without stray spaces, and with accents composed (macOS decomposes them in folder names)."""
    return " ".join(unicodedata.normalize("NFC", text).translate(INVISIBLE).split())


def field_key(name: str) -> str:
    """A field's name without case and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def quoted(names: Sequence[object], most: int = 8) -> str:
    """A short list for a message."""
    shown = ", ".join(f"'{str(name)[:60]}'" for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def as_code(text: str) -> int | None:
    """The whole number that a text spells: 311, 311.0 or 311,0."""
    found = re.fullmatch(r"([-+]?\d{1,18})(?:[.,]0{1,2}|\.0{4,})?", text.strip())
    return int(found[1]) if found else None


def label_texts(values: pd.Series) -> np.ndarray:
    """A field's values as tidy text; "" where there is none."""
    spelled = np.array([str(value) for value in values.to_numpy(object, na_value="")], object)
    positions, distinct = pd.factorize(spelled)
    texts = [tidy(value) for value in distinct]
    return np.array([t if (code := as_code(t)) is None else str(code) for t in texts], object)[positions]


def is_the_rest(text: str, name: str) -> bool:
    """Whether a label means "anything but `name`", as "background" and "not water" do."""
    negation = rf"(not|non|no)[- ]?(an? )?{re.escape(name_key(name).removesuffix('s'))}s?"
    return bool(re.fullmatch(f"{_THE_REST}|{negation}", name_key(text)))


def match_labels(texts: np.ndarray, legend: Legend) -> np.ndarray:
    """The legend index of each label text, by name or else by code; -1 where there is none."""
    positions, distinct = pd.factorize(texts)
    keys = [name_key(text) for text in distinct]
    known: dict[str, int] = {}
    if is_search(legend):
        known = dict.fromkeys(_THE_CLASS, 0) | {key: 1 for key in keys if is_the_rest(key, legend[0].name)}
    known |= {name_key(alias): index for index, entry in enumerate(legend) for alias in entry.aliases}
    for form in ("{code} {name}", "{code}", "{name}"):
        known |= {form.format(code=c.code, name=name_key(c.name)): i for i, c in enumerate(legend)}
    return np.array([known.get(key, -1) for key in keys], dtype=int)[positions]


def refuse_shifted(texts: Collection[str], legend: Legend, origin: str) -> None:
    """Codes that count from 0 would match a legend that counts from 1, each with the wrong class."""
    from_one = sorted(entry.code for entry in legend) == list(range(1, len(legend) + 1))
    if from_one and not is_search(legend) and "0" in texts and str(len(legend)) not in texts:
        raise InputError(
            f"{origin} has the value 0 but not {len(legend)}, so it may count from 0 where the classes count "
            f"from 1. Give the classes its codes, as in '{legend[0].name} | 0', or make 0 its nodata."
        )


def nearest_name(text: str, legend: Legend, cutoff: float = 0.0) -> str | None:
    """The class spelled most like a text, if its likeness (0 to 1) reaches `cutoff`."""
    names = {name_key(entry.name): entry.name for entry in legend}
    key = name_key(text)[:200]
    containing = [name for name in names if not cutoff and (key in name or name in key)]
    nearest = difflib.get_close_matches(key, containing or names, n=1, cutoff=cutoff)
    return names[nearest[0]] if nearest else None

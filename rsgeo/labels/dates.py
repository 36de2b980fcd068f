"""Which scenes a label teaches from, going by its date or scene field."""

import datetime as dt
import logging
import re
from collections.abc import Sequence
from pathlib import PureWindowsPath

import numpy as np
import pandas as pd
from dateutil import parser

from rsgeo.core.errors import InputError
from rsgeo.labels.matching import field_key, label_texts, quoted

log = logging.getLogger(__name__)

SAME_SEASON = 45  # days

_DATE_WORDS = r"date|datetime|datum|fecha|acquired"
# The surest names come first. When a row was last edited says nothing about the ground.
_SCENE_FIELDS = (r"(user)*(scene|image|img|raster)(name|id|file)?",)
_DATE_FIELDS = (
    rf"(scene|image|img|acq|acquisition|sensing)({_DATE_WORDS}|year)",
    _DATE_WORDS,
    rf"(obs|observation|survey|field|visit|sample|label|ref|reference|event)({_DATE_WORDS})|date(of|obs|acq|surv).*",
    r"(obs|survey|ref)?(year|yr)|jahr|ann[eé]e|a[nñ]o|anno",
)
_DAY_OR_MONTH_FIRST = re.compile(r"(\d\d?)([-/. ])(\d\d?)\2\d\d")
_TIME_OF_DAY = r"[T ]\s*\d\d?:\d\d.*"
_EXCEL_EPOCH = dt.date(1899, 12, 30)


def is_when(column: str) -> bool:
    """Whether a field says which date or scene a label is for."""
    return any(re.fullmatch(pattern, field_key(column)) for pattern in _SCENE_FIELDS + _DATE_FIELDS)


def when(table: pd.DataFrame) -> np.ndarray:
    """For each row a text that is equal for labels of one date and scene, and "" where it has neither."""
    scenes, dates = _texts(table, _SCENE_FIELDS), _texts(table, _DATE_FIELDS)
    positions, distinct = pd.factorize(dates)
    return scenes + np.array([str(_period(text, True) or "") for text in distinct], object)[positions]


def scene_matrix(
    table: pd.DataFrame,
    classes: np.ndarray,
    scenes: Sequence[tuple[str, dt.date | None]],
    reached: np.ndarray,
    origin: str,
) -> np.ndarray:
    """Whether each row applies to each scene. `reached` [rows, scenes] says which scenes it lies on."""
    names, dates = _texts(table, _SCENE_FIELDS), _texts(table, _DATE_FIELDS)
    named = _named(names, [name for name, _ in scenes])
    days = np.array([date.toordinal() if date else np.nan for _, date in scenes], float)
    positions, texts = pd.factorize(np.where(dates == "", names, dates))

    def read(day_first: bool) -> tuple:
        periods = np.array([_period(text, day_first) or (np.nan, np.nan) for text in texts]).reshape(-1, 2)
        first, last = periods[positions].T[..., None]
        gaps = np.maximum(np.maximum(first - days, days - last), 0)
        gaps = np.where(named.any(axis=1, keepdims=True), np.where(named, 0, np.inf), gaps)
        if named.any():  # so the field does name scenes, and the others are not here
            gaps[(names != "") & np.isnan(first[:, 0]) & ~named.any(axis=1)] = np.inf
        return _nearest(gaps, reached, classes), (gaps == 0).any(axis=1), np.isfinite(gaps).any(axis=1)

    readings = sorted(map(read, _day_orders(texts)), key=lambda reading: -reading[1].sum())
    (matrix, exact, compared), (rival, rival_exact, _) = readings[0], readings[-1]
    if exact.sum() == rival_exact.sum() and len(differing := np.flatnonzero((matrix != rival).any(axis=1))):
        raise InputError(
            f"{origin} has the date {texts[positions[differing[0]]]}, which could start with the day or the "
            "month. Write dates as year-month-day, such as 2024-02-01."
        )
    taught, given = matrix.any(axis=1), (classes >= 0) & (texts[positions] != "")
    for rows, fate in (
        (compared & ~exact & taught, "match no scene's date, so each teaches from the nearest"),
        (
            ~compared & ~exact & taught & (len(scenes) > 1),
            "cannot be matched to a scene, so they teach from all",
        ),
        (~taught, "are for another date or scene, and are not used"),
    ):
        if (rows := rows & given).any():
            examples = quoted(list(texts[np.unique(positions[rows])]), 3)
            log.warning("%s label(s) of %s (%s) %s.", f"{rows.sum():,}", origin, examples, fate)
    return matrix


def _nearest(gaps: np.ndarray, reached: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """`gaps` are days from each label to each scene: NaN where unknown, infinite for another scene."""
    reached = reached | ~reached.any(axis=1, keepdims=True)
    unknown = np.isnan(gaps) & reached
    gaps = np.where(reached & ~unknown, gaps, np.inf)
    least = gaps.min(axis=1, keepdims=True, initial=np.inf)
    matrix = (reached & ~unknown & (gaps == least)) | (unknown & (least > 0))
    # A survey's dates match a scene by chance at most. Labels made for a scene cover most of its classes,
    # and then those of other seasons would only mislead it.
    labelled = len(np.unique(classes[classes >= 0]))
    for scene, gap in enumerate(gaps.T):
        own = np.unique(classes[(gap == 0) & (classes >= 0)])
        if 2 * len(own) > labelled:
            replaced = matrix[:, scene] & ~unknown[:, scene] & (gap > SAME_SEASON) & np.isin(classes, own)
            matrix[replaced] = False
    return matrix


def _texts(table: pd.DataFrame, patterns: Sequence[str]) -> np.ndarray:
    """Each row's value in the surest of the fields that it fills."""
    texts = np.full(len(table), "", object)
    for pattern in patterns:
        for column in table.columns:
            if column != "image" and re.fullmatch(pattern, field_key(column)):
                days = table[column].astype("string").str.replace(_TIME_OF_DAY, "", regex=True)
                texts = np.where(texts == "", label_texts(days), texts)
    return texts


def _named(texts: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Whether each text names each scene: as a whole or, failing that, by some of its words."""

    def words(text: str) -> str:
        stem = re.sub(r"\.[a-z]\w{1,3}$", "", PureWindowsPath(text).name.casefold())
        return " ".join(["", *re.findall(r"[^\W_]+", stem), ""])

    scenes = [words(name) for name in names]
    positions, distinct = pd.factorize(texts)
    matches = [
        [scene == text if text in scenes else text in scene for scene in scenes]
        if text.strip()
        else [False] * len(scenes)
        for text in map(words, distinct)
    ]
    return np.array(matches, bool).reshape(len(distinct), len(scenes))[positions]


def _day_orders(texts: np.ndarray) -> list[bool]:
    """Whether the day comes first in dates such as 01/02/2024: both answers, if the column does not tell."""
    found = [match for text in texts if (match := _DAY_OR_MONTH_FIRST.match(text))]
    if any(int(match[3]) > 12 for match in found):
        return [False]
    return [True] if not found or any(int(m[1]) > 12 or m[2] == "." for m in found) else [True, False]


def _period(text: str, day_first: bool) -> tuple[int, int] | None:
    """The first and last day, as ordinals, of a date, month or year."""
    try:
        if re.fullmatch(r"\d{5}", text):  # a spreadsheet's day number
            return ((_EXCEL_EPOCH + dt.timedelta(int(text))).toordinal(),) * 2
        if re.fullmatch(r"\d{12,13}", text):  # milliseconds, from Earth Engine or ArcGIS
            return (dt.datetime.fromtimestamp(int(text) / 1000, dt.UTC).toordinal(),) * 2
        if packed := re.search(r"(?<!\d)((?:19|20)\d\d)([01]\d)([0-3]\d|$)(?!\d)", text):
            text = "-".join(filter(None, packed.groups()))
        day_first = day_first and bool(_DAY_OR_MONTH_FIRST.match(text)) and not re.match(r"\d{4}", text)
        # What the text leaves out comes from the default.
        first, last = (
            parser.parse(text, default=default, dayfirst=day_first, ignoretz=True)
            for default in (dt.datetime(4, 1, 1), dt.datetime(8, 12, 31))
        )
    except ValueError, OverflowError:
        return None
    return (first.toordinal(), last.toordinal()) if 1900 < first.year == last.year < 2200 else None

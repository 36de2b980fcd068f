"""Reads reference features as labels are read, and keeps a map's own answers from passing for the truth."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import geopandas as gpd
import numpy as np
import pandas as pd

from rsgeo.accuracy import design
from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.core.legend import Legend
from rsgeo.labels.corrections import is_ours
from rsgeo.labels.fields import says_class
from rsgeo.labels.inputs import LabelInput, Layer, open_inputs
from rsgeo.labels.matching import SKIPS, as_code, field_key, label_texts, match_labels, quoted
from rsgeo.labels.merging import merge
from rsgeo.vectors import Source

log = logging.getLogger(__name__)

_TRUTH = re.compile(
    r".*truth.*|gt|ref(erence)?(class|label|code|value)?|(true|actual|observed)(class|label)?"
)
_PREDICTION = re.compile(r"classified|classification|pred(ict\w*|class)?|map(ped)?(class|value)?|rastervalu")
_UNFILLED = "-1"  # in ArcGIS's assessment points
_POLYGON_FIELDS = {"name", "code", "area_m2", "confidence"}

type ClassesAt = Callable[[gpd.GeoSeries], np.ndarray]


@dataclass(frozen=True)
class Truth:
    """By feature: its class as text, "" where it has none, and how `rsgeo sample` drew it, if it did.

    `is_map_layer` says that the fields are those of a map's `classes` layer.
    """

    geometry: gpd.GeoSeries
    texts: np.ndarray
    draws: np.ndarray
    field: str
    is_map_layer: bool


def read_truth(
    reference: LabelInput,
    field: str | None,
    legend: Legend,
    grids: Sequence[Grid] = (),
    classes_at: ClassesAt | None = None,
) -> Truth:
    """`classes_at` gives the map's class, as a place in `legend`, at some points."""
    one_layer = not isinstance(reference, gpd.GeoDataFrame) and Source.parse(reference).layer is not None
    opened = open_inputs(reference, field, legend, grids, as_map=one_layer)
    is_map_layer = any({*layer.frame} >= _POLYGON_FIELDS for given in opened for layer in given.layers)
    if classes_at and field is None and not is_map_layer:
        opened = [
            replace(given, layers=[_without_answers(layer, legend, classes_at) for layer in given.layers])
            for given in opened
        ]
    merged = merge(opened, field, legend, "field")
    table, texts = merged.table, label_texts(merged.table["class"])
    unjudged = np.isin([text.casefold() for text in texts], [*SKIPS, _UNFILLED])
    texts[table["note"].notna().to_numpy() | (unjudged & (match_labels(texts, legend) < 0))] = ""
    if not any(texts):
        raise InputError(
            f"{opened[0].origin} has no labels. Fill in the field '{merged.field}' and save the edits."
        )
    draws = label_texts(table[design.FIELD]) if design.FIELD in table else np.full(len(table), "")
    return Truth(table.geometry, texts, draws, merged.field, is_map_layer)


def _without_answers(layer: Layer, legend: Legend, classes_at: ClassesAt) -> Layer:
    """The layer with only the true one of its class fields. Other programs add the map's class beside it."""
    frame = layer.frame
    if is_ours(frame) or design.FIELD in frame:
        return layer
    texts = {name: label_texts(frame[name]) for name in frame.columns if name != "geometry"}
    places = {name: match_labels(column, legend) for name, column in texts.items()}
    predictions = [name for name in texts if _PREDICTION.fullmatch(field_key(name))]
    truths = [name for name in texts if _TRUTH.fullmatch(field_key(name))]

    def holds_classes(name: str) -> bool:
        filled = ~np.isin(texts[name], ["", _UNFILLED])
        if not filled.any():
            return name in truths  # still to be filled in, and no other field stands in for it
        is_text = as_code(texts[name][filled][0]) is None
        is_likely = is_text or says_class(name) or name in (*predictions, *truths)
        return is_likely and 2 * int(np.sum(places[name] >= 0)) >= int(filled.sum())

    def same_classes(a: str, b: str) -> bool:
        pairs = pd.DataFrame({"a": texts[a], "b": texts[b]}).drop_duplicates()
        return pairs["a"].is_unique and pairs["b"].is_unique

    holders = list(filter(holds_classes, texts))
    if len(holders) < 2 and not set(holders) & set(predictions):
        return layer
    if not (kept := [name for name in holders if name in truths]):
        mapped = classes_at(frame.geometry.representative_point())
        echoes = [name for name in holders if (places[name] == mapped)[mapped >= 0].all()]
        kept = [name for name in holders if not any(same_classes(name, echo) for echo in echoes)]
        kept = [name for name in kept if name not in predictions] or kept
        kept = kept or [name for name in echoes if name not in predictions]  # the map may be right everywhere
    # Names are surer than numbers, which match the codes of any legend.
    kept = [name for name in kept if any(t and as_code(t) is None for t in set(texts[name]))] or kept
    if not kept or not all(same_classes(kept[0], name) for name in kept):
        raise InputError(
            f"Cannot tell which field of {layer.origin} holds the true class, since the map's own may be "
            f"among {quoted(holders)}. Choose with `field`."
        )
    log.info("Taking the field '%s' of %s as the truth.", kept[0], layer.origin)
    return replace(layer, frame=frame[[kept[0], "geometry"]])

"""Join the layers of every input into one table of labels."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd

from rsgeo.core.errors import InputError
from rsgeo.core.legend import Legend, is_search, name_key
from rsgeo.labels import corrections
from rsgeo.labels.columns import label_table, stack
from rsgeo.labels.dates import when
from rsgeo.labels.fields import filled_fields, find_class_field, has_classes
from rsgeo.labels.inputs import Input, Layer
from rsgeo.labels.matching import label_texts, match_labels, quoted
from rsgeo.labels.stamps import STAMP, identities

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Merged:
    """By row of `table`: the number of its input, and whether it was `carried` in one of rsgeo's layers."""

    table: gpd.GeoDataFrame
    inputs: np.ndarray
    carried: np.ndarray
    field: str
    picks: int


def merge(
    inputs: Sequence[Input], field: str | None, legend: Legend | None, option: str = "label_field"
) -> Merged:
    """`revision` is null in rows that are new or changed since the last map. Errors ask for `option`."""
    numbers = {layer: number for number, given in enumerate(inputs) for layer in given.layers}
    tables: dict[Layer, gpd.GeoDataFrame] = {}
    alike: dict[frozenset[str], list[Layer]] = defaultdict(list)
    carried, chosen, picks = set(), "class", 0
    for layer, number in numbers.items():
        frame = layer.frame
        if layer.pictures:
            tables[layer] = label_table(
                frame, ["class", "image"], layer.origin, frame["class"], frame["image"]
            )
        elif corrections.is_ours(frame) and (inputs[number].legend or name_key(field or "class") == "class"):
            tables[layer], unchanged = corrections.read_edits(frame, inputs[number].origin)
            picks = max(picks, unchanged)
            carried.add(layer)
        elif len(frame):
            alike[frozenset(frame.columns)].append(layer)
        elif inputs[number].files and not inputs[number].class_list:
            if all(other.frame.empty for other in numbers):
                raise InputError(f"{layer.origin} has no features. Add examples and save the edits.")
            log.warning("%s has no features.", layer.origin)
    # Layers with the same fields are judged together, as the parts of one file.
    groups = [(layers, stack([layer.frame for layer in layers])) for layers in alike.values()]
    named = {} if field else _classes_by_name(groups, legend)
    for layer, name in named.items():
        tables[layer] = label_table(layer.frame, [], layer.origin, [name] * len(layer.frame))
    for layers, whole in (group for group in groups if group[0][0] not in named):
        origin = " and ".join(layer.origin for layer in layers[:3])
        chosen = find_class_field(whole, origin, field, legend, option)
        if field is None and (chosen != "class" or len(numbers) > len(inputs)):
            log.info("Reading classes from the field '%s' of %s.", chosen, origin)
        for layer in layers:
            tables[layer] = label_table(layer.frame, [chosen], layer.origin, layer.frame[chosen])
    ordered = [layer for layer in numbers if layer in tables]
    sizes = [len(tables[layer]) for layer in ordered]
    return Merged(
        stack(
            [tables[layer] for layer in ordered] or [label_table(gpd.GeoDataFrame(geometry=[]), [], "", [])]
        ),
        np.repeat(np.array([numbers[layer] for layer in ordered], int), sizes),
        np.repeat(np.array([layer in carried for layer in ordered], bool), sizes),
        chosen,
        picks,
    )


def _classes_by_name(
    groups: list[tuple[list[Layer], gpd.GeoDataFrame]], legend: Legend | None
) -> dict[Layer, str]:
    """The class of each layer that has no field for it, where the layers are one for each class."""
    bare = [
        layer for layers, whole in groups if not has_classes(whole, legend, len(layers)) for layer in layers
    ]
    names = {layer: layer.named_class(legend) for layer in bare}
    if not legend:
        fits = len(set(names.values())) > 1 and len(bare) == sum(len(layers) for layers, _ in groups)
    elif (match_labels(np.array(list(names.values()), object), legend) >= 0).any():
        fits = True
    else:  # bare shapes are examples of the one class of interest
        fits = is_search(legend) and not any(filled_fields(layer.frame, legend) for layer in bare)
        names = dict.fromkeys(bare, legend[0].name)
    if not fits or not names or not all(names.values()):
        return {}
    log.info("With no class field, each file or layer is one class: %s.", quoted(list(names.values())))
    return names


def without_copies(
    merged: Merged, opened: Sequence[Input], classes: np.ndarray
) -> tuple[gpd.GeoDataFrame, np.ndarray]:
    """The table with one row for each label, and the rows kept. `classes` are equal for equal classes.

    Every map of a job carries every label, so several maps hold copies. An edit to one holds for all.
    """
    table, inputs, carried = merged.table, merged.inputs, merged.carried
    if not carried.any() or inputs[0] == inputs[-1]:
        return table.drop(columns=STAMP, errors="ignore"), np.arange(len(table))
    written, sets, place = identities(table)

    def copies(keys: np.ndarray) -> np.ndarray:
        """A group for each row. Repeats within one input are labels of their own."""
        rows = pd.DataFrame({"key": keys, "input": inputs})
        rows["repeat"] = rows.groupby(["key", "input"]).cumcount()
        return rows.groupby(["key", "repeat"]).ngroup().to_numpy()

    edited = carried & table["revision"].isna().to_numpy()
    origins = copies(written)
    outdated = carried & ~edited & (written != "") & np.isin(origins, origins[edited])
    for number, given in enumerate(opened):
        # A label that is gone from the map that it lay on was deleted there.
        here = inputs == number
        gone = (
            (sets != "") & np.isin(sets, pd.unique(sets[here])) & ~np.isin(origins, origins[here]) & ~edited
        )
        if given.legend and gone.any():
            outdated[gone] |= given.covers(table.geometry[gone])
    same = copies(place + classes + when(table) + label_texts(table["image"]))
    # Of copies that say the same, the edited one is kept, then the newest, then one that a map carried.
    standing = np.where(edited, np.inf, table["revision"].fillna(-1))
    order = np.lexsort((-standing, outdated))
    repeated = np.empty(len(table), bool)
    repeated[order] = pd.Series(same[order]).duplicated()
    kept = np.flatnonzero(~outdated & ~(repeated & np.isin(same, same[carried])))
    table = table.drop(columns=STAMP, errors="ignore")
    own = table.columns.difference([*corrections.OURS, "geometry"])
    for groups in (same, np.where(written == "", -1 - np.arange(len(table)), origins)):
        table[own] = table[own].where(table[own].notna(), table[own].groupby(groups).transform("first"))
    return table.iloc[kept].reset_index(drop=True), kept

"""The `shots` and `review` layers: what we write, and what a person has done to them since."""

import json
import logging
from collections import Counter
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from rsgeo.core.errors import InputError
from rsgeo.core.legend import LandClass, Legend
from rsgeo.core.tags import FORMAT, tagged_legend
from rsgeo.labels.colours import parse_colour
from rsgeo.labels.columns import OURS, add_typed, label_table, stack
from rsgeo.labels.labels import Labels, Unused
from rsgeo.labels.matching import label_texts
from rsgeo.labels.stamps import STAMP, Stamps, stamp

log = logging.getLogger(__name__)

DOCK_FORMAT = 1
_SHOT_TEXTS = ("class", "source", "used", "note", "override")
_REVIEW_TEXTS = ("class", "first", "second", "rank")
_REVIEW_COLUMNS = ("first", "second", "confidence", "rank")


def shots_layer(
    labels: Labels | None, used: np.ndarray, notes: dict[int, str], picked: gpd.GeoDataFrame | None, crs: Any
) -> gpd.GeoDataFrame:
    """Every row of `labels`, used or not, then the model picks. `used` and `notes` go by row.

    `picked` has a `class`, and may have its own `used` and `note`.
    """
    tables = [gpd.GeoDataFrame({name: pd.Series(dtype=object) for name in OURS}, geometry=[], crs=crs)]
    if labels is not None:
        own = labels.table["note"]
        noted = own.where(own.notna(), pd.Series(notes, dtype=object).reindex(own.index))
        noted = noted.map(str, na_action="ignore").astype(object)
        # An override is in use too, so that it is switched off as any other row is.
        tables.append(labels.table.assign(used=np.asarray(used, bool) | (own == Unused.OVERRIDE), note=noted))
    if picked is not None:
        picks = picked.filter(["class", "used", "note", "geometry"])
        tables.append(picks.assign(source="model", used=picks.get("used", True), revision=0, override=False))
    layer = stack(tables).astype({"used": bool, "revision": int, "override": bool})
    label_set = labels.table[["class", "revision", "geometry"]].to_wkb().to_numpy().tolist() if labels else []
    layer[STAMP] = stamp(layer, _SHOT_TEXTS, repr(label_set).encode())
    return layer


def review_layer(points: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """The places to label next, with an empty `class` to fill in.

    If `points` has a `scene`, the answers teach from that scene only.
    """
    layer = points.reset_index(drop=True)
    layer.insert(0, "class", pd.Series(None, layer.index, object))
    layer[STAMP] = stamp(layer, [*_REVIEW_TEXTS, *layer.columns.intersection(["scene"])])
    return layer


def saved_legend(metadata: dict[str, str], origin: str) -> Legend | None:
    """The legend in a layer's tags: a map's, or that of the dock's labels. None if it has none."""
    newer = InputError(f"{origin} was written by a newer rsgeo. Upgrade rsgeo to read it.")
    try:
        if "RSGEO_LEGEND" in metadata:
            if int(metadata.get("RSGEO_FORMAT", FORMAT)) > FORMAT:
                raise newer
            return tagged_legend(metadata)
        if "RSGEO_LIVE" not in metadata:
            return None
        dock = json.loads(metadata["RSGEO_LIVE"])
        if dock["version"] > DOCK_FORMAT:
            raise newer
        return (
            tuple(
                LandClass(
                    c["name"], c["code"], parse_colour(c["colour"]), tuple(c["texts"]), c.get("group") or ""
                )
                for c in dock["classes"]
            )
            or None
        )
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"The legend stored in {origin} is damaged. Export its labels to a new file."
        ) from error


def is_ours(frame: gpd.GeoDataFrame) -> bool:
    """Whether a layer is a `shots` or `review` layer, wherever it has been saved since."""
    columns = set(frame.columns)
    return "class" in columns and (STAMP in columns or {"source", "used", "revision"} <= columns)


def read_edits(frame: gpd.GeoDataFrame, origin: str) -> tuple[gpd.GeoDataFrame, int]:
    """The rows that a person made or changed, and the most unchanged model picks that one class has.

    `revision` is null where the change came since the last map.
    """
    stamps = Stamps(frame, origin)
    is_review = {"first", "second"} <= set(frame.columns) and (frame.empty or stamps.covers("first").any())
    is_shots = not is_review or {"source", "used"} <= set(frame.columns)  # both, in a merge of the two
    ours = [*(OURS if is_shots else ["class"]), *(_REVIEW_COLUMNS if is_review else [])]

    def texts(column: str) -> np.ndarray:
        known = column in ours and column in frame
        return label_texts(frame[column]) if known else np.full(len(frame), "", object)

    replaced = (
        [name for name in ours if name != "override"] + [STAMP] + ["fid"] * _is_serial(frame.get("fid"))
    )
    images = frame["image"].where(texts("image") != "") if "image" in frame and is_shots else None
    table = label_table(frame, replaced, origin, frame["class"], images)
    source = np.array([text.casefold() for text in texts("source")], object)
    for column in ("note", "source", "first", "second", "rank"):
        typed = stamps.changed(column) & (texts(column) != "") & (STAMP in frame)
        if column == "source":
            typed &= ~np.isin(source, ["user", "model"])
        if typed.any():
            add_typed(table, column, frame[column][typed])
    commented = stamps.was("note", Unused.UNCONFIRMED).copy()  # what was kept once stays
    for column in table.columns.difference([*OURS, "geometry"]):
        commented |= (label_texts(table[column]) != "") & ~stamps.covers(column)

    toggled = stamps.changed("used") & stamps.covers("used") & (texts("used") != "")
    off = np.where(toggled, stamps.was("used", True), stamps.was("note", Unused.SWITCHED_OFF))
    confirmed = stamps.was("source", "model") & ~np.isin(source, ["model", ""])
    if STAMP in frame:
        edited = stamps.moved() | stamps.changed("class") | confirmed | toggled
        edited |= table["override"].to_numpy(bool) != stamps.was("override", True)
        by_model = stamps.was("source", "model") & ~edited
    else:
        log.warning(
            "%s has lost its %s column, so only rows whose source is not 'model' count.", origin, STAMP
        )
        edited, by_model = texts("revision") == "", source == "model"
        commented |= by_model  # it may have been corrected, so it is kept
    untouched = (by_model | (stamps.covers("first") & ~edited)) & ~commented

    table[STAMP] = frame.get(STAMP)
    table["source"] = np.where(by_model, "model", "user")
    table["revision"] = pd.Series(pd.to_numeric(texts("revision"), errors="coerce")).fillna(0).mask(edited)
    table["note"] = (
        pd.Series(None, table.index, object).mask(by_model, Unused.UNCONFIRMED).mask(off, Unused.SWITCHED_OFF)
    )
    picks = Counter(table["class"][by_model & untouched])
    if picks:
        log.info(
            "%d unchanged model picks are not taken as labels. To confirm one, set its source to user.",
            picks.total(),
        )
    return table[~untouched], max(picks.values(), default=0)


def _is_serial(values: pd.Series | None) -> bool:
    """QGIS exports a GeoPackage's row numbers as a field `fid`, which nobody typed."""
    return values is not None and values.dtype.kind in "if"

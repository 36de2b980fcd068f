"""Read labels from files, folders, earlier maps and GeoDataFrames, and match them to a legend."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.core.legend import Legend, name_key
from rsgeo.labels.dates import when
from rsgeo.labels.entries import mappable, with_other
from rsgeo.labels.inputs import LabelInput, open_inputs
from rsgeo.labels.labels import Labels, Unused
from rsgeo.labels.legends import extend_legend, join_legends, refuse_unlisted, with_stated
from rsgeo.labels.matching import SKIPS, as_code, match_labels, quoted
from rsgeo.labels.merging import merge, without_copies
from rsgeo.vectors import in_pixels, repaired

log = logging.getLogger(__name__)


def read_labels(
    inputs: LabelInput | Sequence[LabelInput],
    *,
    field: str | None = None,
    legend: Legend | None = None,
    grids: Sequence[Grid] = (),
    saved: Legend | None = None,
) -> Labels:
    """Read examples and match them to `legend`, or make a legend from them.

    `inputs` is a path, a GeoDataFrame or a list of them, and `field` names their class field. `grids` place
    inputs that name no CRS. Without `legend`, the labels extend `saved` and the legends of earlier maps.
    """
    legend = with_other(legend) if legend else None
    opened = open_inputs(inputs, field, legend or saved, grids)
    origin = " and ".join(given.origin for given in opened[:2]) or "the empty list"
    origin += f" and {len(opened) - 2:,} more" * (len(opened) > 2)
    is_map = np.array([given.legend is not None for given in opened], bool)
    saved = join_legends([saved, *(given.legend or given.class_list for given in opened)], origin)
    merged = merge(opened, field, legend or saved)

    texts = merged.table["class"].to_numpy(object)
    notes = merged.table["note"].to_numpy(object, na_value=None, copy=True)
    _rule_out(notes, texts == "", Unused.NO_CLASS)
    skips = [text for text in pd.unique(texts) if text.casefold() in SKIPS]
    _rule_out(notes, np.isin(texts, skips) & (match_labels(texts, legend or saved) < 0), Unused.SKIPPED)
    if (texts == "").all() and not is_map.any() and (len(texts) or not (legend or saved)):
        raise InputError(f"There are no labels in {origin}. Fill in the field '{merged.field}'.")
    dimensions = shapely.get_dimensions(repaired(merged.table.geometry.to_numpy()))
    _rule_out(notes, merged.table["image"].isna().to_numpy() & (dimensions < 0), Unused.NO_GEOMETRY)
    # A class dropped from the list since the last map keeps its rows; only a new name can be a stray.
    wanted, fresh = pd.isna(notes), merged.table["revision"].isna().to_numpy()
    if not wanted.any() and not (legend or saved):
        raise InputError(f"No row of {origin} has both a class and a place. Mend them and save the edits.")
    if legend is None:
        legend = mappable(
            extend_legend(saved, texts[wanted & (fresh | ~is_map[merged.inputs])], origin), origin
        )
    indices = match_labels(texts, legend)
    refuse_unlisted(texts[wanted & fresh & (indices < 0)], legend, origin)
    _rule_out(notes, indices < 0, Unused.UNLISTED)
    names = np.where(indices >= 0, np.array([entry.name for entry in legend], object)[indices], texts)
    renamed = {(text, name) for text, name in set(zip(texts, names, strict=True)) if text != name}
    if renamed := {
        pair for pair in renamed if as_code(pair[0]) is not None or name_key(pair[0]) != name_key(pair[1])
    }:
        log.info("Reading labels as classes: %s.", quoted([" = ".join(pair) for pair in sorted(renamed)]))

    # A correction changes a row's class, and leaves the code beside it as it was.
    original = ~merged.carried | (merged.table["revision"].to_numpy(float) <= 1)
    legend = with_stated(legend, merged.table, np.where(original, indices, -1), origin)
    table, kept = without_copies(merged, opened, names)
    names, notes, indices = names[kept], notes[kept], indices[kept]
    table["class"] = pd.Series(np.where(names == "", None, names), dtype=object)
    table["revision"] = _revisions(table["revision"].to_numpy(float), merged.carried[kept])
    images = _check_places(table, indices, notes, dimensions[kept] == 2, grids)
    table["note"] = pd.Series(notes, dtype=object)
    if counts := Counter(note for note in notes if note not in (None, Unused.OVERRIDE, Unused.SKIPPED)):
        reasons = ", ".join(f"{count:,} ({note})" for note, count in counts.items())
        if not is_map.any() and counts.total() == len(table):
            raise InputError(f"No row of {origin} can be used: {reasons}. Mend them and save the edits.")
        log.warning("Rows of %s that are not used: %s.", origin, reasons)
    files = (*(file for given in opened for file in given.files), *images)
    return Labels(
        legend, table, np.where(pd.isna(notes), indices, -1), files, merged.field, merged.picks, origin
    )


def _rule_out(notes: np.ndarray, rows: np.ndarray, note: Unused) -> None:
    notes[rows & pd.isna(notes)] = note


def _revisions(revisions: np.ndarray, carried: np.ndarray) -> np.ndarray:
    """New labels come after all earlier ones, and corrections to a map after those."""
    fresh = np.isnan(revisions)
    newest = revisions[~fresh].max(initial=0) + 1 + (carried & (fresh & ~carried).any())
    return np.where(fresh, newest, revisions).astype(int)


def _check_places(
    table: gpd.GeoDataFrame,
    indices: np.ndarray,
    notes: np.ndarray,
    is_area: np.ndarray,
    grids: Sequence[Grid],
) -> list[Path]:
    """Note the rows whose place or picture keeps them from teaching, and return the pictures."""
    pictured = table["image"].notna().to_numpy()
    images = [Path(image) for image in table["image"].to_numpy()[pictured]]
    lost = pictured.copy()
    lost[pictured] = [not image.is_file() for image in images]
    _rule_out(notes, lost, Unused.NO_IMAGE)
    marked = table["override"].to_numpy(bool)
    _rule_out(notes, marked & is_area, Unused.OVERRIDE)
    _rule_out(notes, marked, Unused.OVERRIDE_WITHOUT_AREA)
    superseded, tied = _contested(table, np.where(pd.isna(notes) & ~pictured, indices, -1), grids)
    _rule_out(notes, superseded, Unused.SUPERSEDED)
    _rule_out(notes, tied, Unused.DISPUTED)
    return images


def _contested(
    table: gpd.GeoDataFrame, indices: np.ndarray, grids: Sequence[Grid]
) -> tuple[np.ndarray, np.ndarray]:
    """Rows that lose their spot (one shape, or one pixel for points) to a newer label, and rows that tie.

    Labels for different dates do not dispute each other.
    """
    shapes = table.geometry.to_numpy()
    spots = shapely.to_wkb(shapely.normalize(shapely.force_2d(shapes)))
    points = np.flatnonzero((shapely.get_type_id(shapes) == shapely.GeometryType.POINT) & (indices >= 0))
    for number, grid in enumerate(grids):
        col, row = np.floor(shapely.bounds(in_pixels(table.geometry.iloc[points], grid))[:, :2]).T
        on = (col >= 0) & (col < grid.width) & (row >= 0) & (row < grid.height)
        spots[points[on]] = [f"{number} {pixel}" for pixel in (row * grid.width + col)[on].tolist()]
        points = points[~on]
    spots = pd.factorize(spots)[0] * len(table) + pd.factorize(when(table))[0]
    superseded, tied = np.zeros((2, len(table)), bool)
    if len(np.unique(spots[indices >= 0])) == np.sum(indices >= 0):
        return superseded, tied
    claims = pd.DataFrame({"spot": spots, "index": indices, "revision": table["revision"]})
    claims = claims[indices >= 0]
    newest = claims["revision"] == claims.groupby("spot")["revision"].transform("max")
    winners = claims["index"].where(newest).groupby(claims["spot"])
    agreed = (winners.transform("min") == claims["index"]) & (winners.transform("max") == claims["index"])
    superseded[claims.index], tied[claims.index] = ~agreed & ~newest, ~agreed & newest
    return superseded, tied

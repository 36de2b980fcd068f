"""Keep people's own columns beside ours, under names that a GeoPackage can hold."""

from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rsgeo.core.errors import InputError
from rsgeo.labels.matching import label_texts, quoted
from rsgeo.labels.stamps import STAMP
from rsgeo.vectors import DEGREES

OURS = ("class", "source", "used", "note", "revision", "image", "override")
_RESERVED = {*OURS, STAMP, "fid", "geom", "geometry"}
_YES = ("true", "yes", "1", "-1", "t", "y", "x")
_NO = ("false", "no", "0", "f", "n", "")


def label_table(
    frame: gpd.GeoDataFrame,
    without: Sequence[str],
    origin: str,
    classes: ArrayLike,
    images: ArrayLike | None = None,
) -> gpd.GeoDataFrame:
    """A person's columns and ours. A name of theirs that is taken, in any letter case, gains `user_`."""
    theirs = [name for name in frame.columns if name not in without and name != "geometry"]
    flag = next((name for name in theirs if name.casefold() == "override"), None)
    taken = set(_RESERVED)
    names = {}
    for column in sorted(theirs, key=lambda name: name.casefold() in _RESERVED):
        name = column
        while name.casefold() in taken:
            name = f"user_{name}"
        taken.add(name.casefold())
        names[column] = name
    blank = np.full(len(frame), None)
    ours = {
        "geometry": frame.geometry.array,
        "class": label_texts(pd.Series(classes)),
        "source": "user",
        "revision": np.nan,
        "image": blank if images is None else np.asarray(images, object),
        "note": blank,
        "override": False if flag is None else _flags(frame[flag], origin),
    }
    return gpd.GeoDataFrame({names[name]: frame[name].array for name in theirs if name != flag} | ours)


def _flags(values: pd.Series, origin: str) -> np.ndarray:
    texts = np.array([text.casefold() for text in label_texts(values)], object)
    if unread := sorted(set(texts) - {*_YES, *_NO}):
        raise InputError(
            f"The field '{values.name}' of {origin} has {quoted(unread, 3)}. Write true or false."
        )
    return np.isin(texts, _YES)


def add_typed(table: gpd.GeoDataFrame, column: str, typed: pd.Series) -> None:
    """Keep what a person typed over one of our columns, after anything kept there before."""
    if typed.empty:
        return
    name = next((n for n in table.columns if n.casefold() == f"user_{column}"), f"user_{column}")
    kept = _as_text(table.get(name, pd.Series(None, table.index, object)))
    before, typed = kept[typed.index], _as_text(typed)
    kept[typed.index] = typed.where(label_texts(before) == "", before.fillna("") + "; " + typed)
    table[name] = kept


def stack(tables: Sequence[gpd.GeoDataFrame]) -> gpd.GeoDataFrame:
    """Tables one below another, in the first CRS that holds them all. Columns of mixed kinds become text."""
    if len(tables) == 1:
        return tables[0].reset_index(drop=True)
    placed = [table for table in tables if table.crs]
    own = [table.crs for table in placed]
    if any(crs != own[0] for crs in own) and any(crs.geodetic_crs is None for crs in own):
        raise InputError(
            f"The labels are in {quoted(sorted({crs.name for crs in own}))}, and a local grid cannot be "
            "reprojected. Save them all in the image's CRS."
        )
    systems = dict.fromkeys([*(table.crs for table in placed), DEGREES] if placed else [])
    crs = next(
        (crs for crs in systems if all(_fits(table, crs) for table in placed)), next(iter(systems), None)
    )
    spellings: dict[str, str] = {}
    columns: dict[str, list[pd.Series]] = {}
    start = 0
    for table in tables:
        table = table.to_crs(crs) if table.crs else table.set_crs(crs)
        table = table.set_axis(range(start, start + len(table)))
        start += len(table)
        for name in table.columns:
            columns.setdefault(spellings.setdefault(name.casefold(), name), []).append(table[name])
    joined = {}
    for name, pieces in columns.items():
        pieces = [piece for piece in pieces if not piece.isna().all()] or pieces[:1]
        kinds = {piece.dtype.kind for piece in pieces}
        if name != "geometry" and len(kinds) > 1 and not kinds <= set("iuf"):
            pieces = [_as_text(piece) for piece in pieces]
        column = pd.concat(pieces)
        if column.dtype.kind in "biu":  # else the gaps would turn them into floats
            column = column.convert_dtypes()
        joined[name] = column.reindex(range(start))
    return gpd.GeoDataFrame(joined, crs=crs)


def _fits(table: gpd.GeoDataFrame, crs: object) -> bool:
    """Whether a CRS can hold every geometry. A UTM zone cannot hold a point a quarter of the world away."""
    return table.crs == crs or not np.isinf(table.geometry.to_crs(crs).get_coordinates().to_numpy()).any()


def _as_text(values: pd.Series) -> pd.Series:
    return values.astype(object).map(str, na_action="ignore").astype(object)

"""A stamp records a row as rsgeo wrote it, so that a person's edits show when it is read back.

It is plain text in the row, short enough for a shapefile, and so survives copying and re-saving:
`VERSION COLUMN=CHECKSUM... crs=CHECKSUM set=CHECKSUM at=LON,LAT,...`.
"""

import zlib
from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from rsgeo.core.errors import InputError
from rsgeo.labels.matching import label_texts
from rsgeo.vectors import DEGREES, mirrored

STAMP = "rsgeo_row"
VERSION = 1

_SAME_PLACE = 2e-7  # degrees, about 2 cm: the rounding of text formats
_SAME_PLACE_REPROJECTED = 5e-5  # about 5 m: programs differ in their datum shifts
_BOOLEANS = {"true": "1", "false": "0", "t": "1", "f": "0"}


def stamp(layer: gpd.GeoDataFrame, columns: Sequence[str], label_set: bytes = b"") -> pd.Series:
    """A stamp for each row, covering its place and the given columns.

    Layers with the same `label_set` were written with the same labels.
    """
    sums = [[f"{name}={value}" for value in _checksums(layer[name])] for name in columns]
    places = (
        ",".join([f"{n:.8f}" for n in (place[:2] if place[:2] == place[2:4] == place[4:] else place)])
        for place in _places(layer.geometry).tolist()
    )
    shared = f"crs={_crs_checksum(layer)} set={zlib.crc32(label_set):x}"
    rows = zip(*sums, places, strict=True)
    return pd.Series([f"{VERSION} {' '.join(r[:-1])} {shared} at={r[-1]}" for r in rows], layer.index, object)


class Stamps:
    """What the stamps of a layer tell. A row without one counts as new."""

    def __init__(self, layer: gpd.GeoDataFrame, origin: str) -> None:
        self._layer = layer
        records = []
        for text in layer[STAMP].fillna("").astype(str) if STAMP in layer else [""] * len(layer):
            version, *parts = text.split() or [""]
            if version.isdecimal() and int(version) > VERSION:
                raise InputError(f"{origin} was written by a newer rsgeo. Upgrade rsgeo to read it.")
            records.append(dict(part.partition("=")[::2] for part in parts))
        self._records = pd.DataFrame(records, index=layer.index, dtype=object)
        self.present = self.written("at").notna().to_numpy()

    def covers(self, column: str) -> np.ndarray:
        """Whether each row's stamp says that rsgeo wrote this column."""
        return self.written(column).notna().to_numpy()

    def was(self, column: str, value: object) -> np.ndarray:
        """Whether rsgeo wrote this value."""
        return (self.written(column) == _checksums(pd.Series([value]))[0]).to_numpy()

    def changed(self, column: str) -> np.ndarray:
        """Whether a value differs from what rsgeo wrote, or from blank where it wrote none."""
        if column not in self._layer:
            return np.zeros(len(self._layer), bool)
        return (self.written(column).fillna("0") != _checksums(self._layer[column])).to_numpy()

    def places(self) -> np.ndarray:
        """Each row's centroid and bounds [N, 6] when it was written."""
        cells = [cell for text in self.written("at").fillna("") for cell in (text.split(",") * 6)[:6]]
        return pd.to_numeric(np.array(cells, object), errors="coerce").reshape(-1, 6)

    def moved(self) -> np.ndarray:
        """Whether a row is new, or its geometry was moved or reshaped."""
        then = self.places()
        same_crs = (self.written("crs") == _crs_checksum(self._layer)).to_numpy()
        tolerance = np.where(same_crs, _SAME_PLACE, _SAME_PLACE_REPROJECTED)[:, None]
        geometries = self._layer.geometry
        if self.present.any() and self.was("crs", "")[self.present].all():  # a CRS was assigned since
            geometries = geometries.set_crs(None, allow_override=True)
        now = _places(geometries)
        near = np.isclose(now, then, rtol=0, atol=tolerance, equal_nan=True).all(axis=1)
        if geometries.crs is None:  # labels on a picture may have been turned over as they were read
            near |= np.isclose(_places(mirrored(geometries)), then, rtol=0, atol=tolerance).all(axis=1)
        # Another choice of datum shift moves every row of a reprojected layer alike.
        reprojected = ~same_crs & np.isfinite(now).all(axis=1) & np.isfinite(then).all(axis=1)
        if reprojected.sum() >= 3:
            shifts = now[reprojected] - then[reprojected]
            near[reprojected] |= (np.abs(shifts - np.median(shifts, axis=0)) < _SAME_PLACE_REPROJECTED).all(
                axis=1
            )
        return ~(near & self.present)

    def written(self, column: str) -> pd.Series:
        """What each row's stamp holds for a column."""
        return self._records.get(column, pd.Series(None, self._layer.index, object))


def identities(table: gpd.GeoDataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Keys that copies of a row share: its class and place as written, its set of labels, and its place now.

    The first two are "" for a new row.
    """
    stamps = Stamps(table, "")
    classes, sets = (stamps.written(part).fillna("").to_numpy(object) for part in ("class", "set"))
    written = np.where(stamps.present, classes + _rounded(stamps.places()), "")
    return written, sets, _rounded(_places(table.geometry))


def _rounded(places: np.ndarray) -> np.ndarray:
    # The odd offset keeps round coordinates away from the steps, where reprojection could tip them over.
    return np.array([str(place) for place in np.floor(places * 1e6 + 0.375).tolist()], object)


def _checksums(values: pd.Series) -> np.ndarray:
    """Equal for values that differ only as formats and keyboards make them differ; "0" for blank."""
    positions, texts = pd.factorize(label_texts(values))
    plain = (_BOOLEANS.get(text.casefold(), text.casefold()) for text in texts)
    return np.array([f"{zlib.crc32(text.encode()):x}" for text in plain], object)[positions]


def _crs_checksum(layer: gpd.GeoDataFrame) -> str:
    return _checksums(pd.Series([layer.crs.name if layer.crs else ""]))[0]


def _places(geometries: gpd.GeoSeries) -> np.ndarray:
    """Centroid and bounds [N, 6], in degrees where the CRS has a place on Earth."""
    if geometries.crs and geometries.crs.geodetic_crs:
        geometries = geometries.to_crs(DEGREES)
    shapes = geometries.to_numpy()
    with np.errstate(invalid="ignore"):
        return np.column_stack([shapely.bounds(shapely.centroid(shapes))[:, :2], shapely.bounds(shapes)])

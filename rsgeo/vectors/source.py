"""A vector file's layers and parts, and GDAL's errors in plain words."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from rsgeo.core.errors import InputError
from rsgeo.core.textfile import check_name

MAX_FEATURES = 1_000_000
SHEET_SUFFIXES = {".xlsx", ".xlsm", ".xls", ".ods"}
TABLE_SUFFIXES = {".csv", ".tsv", ".txt", *SHEET_SUFFIXES}
PARQUET_SUFFIXES = {".parquet", ".geoparquet"}
KML_SUFFIXES = {".kml", ".kmz"}
_SHAPEFILE_PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg")
_REMEDIES = {
    ".zip": "Unpack it and name the file inside",
    ".shp": "Keep its .shx, .dbf and .prj files beside it",
    ".parquet": "Save it as GeoParquet",
}


@dataclass(frozen=True)
class Source:
    """A vector file, with the layer and filter that QGIS appends: `file.gpkg|layername=x|subset=...`."""

    path: Path
    layer: str | int | None = None
    subset: str | None = None

    @classmethod
    def parse(cls, text: str | os.PathLike[str]) -> Source:
        name, *parts = re.split(r"\|(?=(?:layername|layerid|subset|geometrytype)=)", str(text))
        options = dict(part.split("=", 1) for part in parts)
        check_name(str(text))
        path = Path(name).expanduser()
        if not path.exists():
            raise InputError(f"{name} does not exist. Give the path of a file on this computer.")
        number = options.get("layerid", "")
        layer = options.get("layername", int(number) if number.isdecimal() else None)
        return cls(path, layer, options.get("subset"))

    @property
    def files(self) -> tuple[Path, ...]:
        """Every file that reading it touches."""
        if self.path.suffix.lower() not in _SHAPEFILE_PARTS:
            return (self.path,)
        parts = (self.path.with_suffix(case(s)) for s in _SHAPEFILE_PARTS for case in (str.lower, str.upper))
        return tuple(part for part in parts if part.exists())

    def layers(self) -> list[str]:
        """The layers to choose between. Tables, KML and GeoParquet are read whole, as one with no name."""
        if self.path.suffix.lower() in TABLE_SUFFIXES | KML_SUFFIXES | PARQUET_SUFFIXES:
            return [""]
        return list(spatial_layers(self.path))

    def metadata(self, layer: str | int = "classes") -> dict[str, str]:
        """The tags on a GeoPackage's layer. A map has its own on `classes`."""
        if self.path.suffix.lower() != ".gpkg" or (isinstance(layer, str) and layer not in self.layers()):
            return {}
        with reading(self.path):
            return pyogrio.read_info(self.path, layer=layer)["layer_metadata"] or {}


@contextmanager
def reading(path: Path) -> Iterator[None]:
    check_name(path)
    if "!" in str(path) or ";" in path.name:  # pyogrio takes them for the syntax of archives and URLs
        raise InputError(f"Cannot read {path}, because of the ! or ; in its path. Rename the file or folder.")
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message="Measured .M. geom|Several features|Non closed ring")
            yield
    except UnicodeDecodeError as error:
        raise InputError(f"{path} holds text that is not UTF-8. Save it as UTF-8.") from error
    except (DataSourceError, DataLayerError, ValueError) as error:
        reason = re.split(r"; It might help|\. Set SHAPE", str(error))[0].rstrip(".")
        remedy = _REMEDIES.get(
            path.suffix.lower(), "Give a whole GeoPackage, shapefile, GeoJSON, KML or CSV file"
        )
        raise InputError(f"Cannot read {path} as vector data: {reason}. {remedy}.") from error


def spatial_layers(path: Path) -> list[str]:
    with reading(path):
        names = [str(name) for name, geometry in pyogrio.list_layers(path) if geometry is not None]
    if not names:
        raise InputError(f"{path} has no layer with geometry. Save a table of coordinates as CSV.")
    return names


def check_size(path: Path, count: int) -> None:
    if count > MAX_FEATURES:
        raise InputError(f"{path} has {count:,} features and the limit is {MAX_FEATURES:,}. Export a part.")

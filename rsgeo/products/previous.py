"""The GeoPackage that a new map replaces, and the work that a person has put into it."""

import json
import logging
import sqlite3
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import geopandas as gpd
import xxhash

from rsgeo.core.databases import connect, copy_database
from rsgeo.core.errors import InputError
from rsgeo.core.mapfile import MapFile
from rsgeo.core.staging import copy_permissions, sidecar, staged, unused_name
from rsgeo.core.tags import FORMAT, tagged_legend
from rsgeo.vectors.reader import EVERY_ROW, read_vector

log = logging.getLogger(__name__)

LABEL_LAYERS = ("shots", "review")
SHAPE_LAYERS = ("aoi", "mask")
STYLES = "layer_styles"
STYLE_NAME = "rsgeo"
WRITTEN = "RSGEO_WRITTEN"
CORRECTED = "RSGEO_CORRECTED"
CHECKSUMS = "RSGEO_CHECKSUMS"
TAG_DOCUMENTS = (
    "SELECT id, metadata FROM gpkg_metadata JOIN gpkg_metadata_reference ON id = md_file_id "
    "WHERE table_name IN ('classes', 'sample', 'zones', 'objects') AND md_standard_uri = 'http://gdal.org'"
)


@dataclass(frozen=True)
class Previous:
    """`changed` holds the time at which GDAL last saved each layer."""

    path: Path
    tags: dict[str, str]
    changed: dict[str, str]
    tables: set[str]
    has_own_styles: bool

    @property
    def ours(self) -> bool:
        return self.tags.get("RSGEO_FORMAT") in [str(number) for number in range(1, FORMAT + 1)]

    @cached_property
    def layers(self) -> dict[str, str | None]:
        """The layers that rsgeo wrote and that are still there, with their checksums where it kept those."""
        first_release = ["classes", *LABEL_LAYERS] if self.ours else ["sample"] * (WRITTEN in self.tags)
        kept = dict(item.partition("=")[::2] for item in self.tags.get(CHECKSUMS, "").split())
        return {name: kept.get(name) for name in kept or first_release if name in self.tables}

    @property
    def additions(self) -> bool:
        """Whether it has layers, styles or projects that rsgeo did not write."""
        return self.has_own_styles or bool(self.tables - {*self.layers, STYLES})

    @cached_property
    def edited(self) -> set[str]:
        """The layers whose content is no longer what rsgeo wrote, by whatever program it was changed."""
        with connect(self.path) as db:
            db.text_factory = lambda text: text.decode(errors="replace")  # other programs can store anything
            return {
                name
                for name, written in self.layers.items()
                if (checksum(db, name) != written if written else self._shows_edits(db, name))
            }

    @property
    def holds_edits(self) -> bool:
        """Whether a person edited this file or one of those whose corrections it carries on."""
        return CORRECTED in self.tags or bool(self.edited)

    def unsaved_work(self, *, read_at: float | None, rewritten: set[str]) -> str | None:
        """What replacing the file would lose, if its labels were read at that time or (None) not at all.

        `rewritten` names the layers that the new file gets.
        """
        if read_at is None:
            if not self.ours:
                return "data that is not from this version of rsgeo"
            if self.additions or self.holds_edits:
                return "edits or layers that were not passed whole as `labels`"
        elif lost := (self.edited - (rewritten & {*LABEL_LAYERS})) | (
            rewritten & self.tables - {*self.layers}
        ):
            return f"edits to its {min(lost)} layer, which is drawn afresh"
        elif self.edited and self._last_saved() > timestamp(read_at):
            return "edits that were saved while this map was being made"
        return None

    def copy_to(self, path: Path) -> None:
        copy_database(self.path, path)
        with connect(path) as copy:
            copy.execute("PRAGMA journal_mode = DELETE")

    def back_up(self, work: str) -> None:
        backup = unused_name(self.path, ".backup-{}.gpkg")
        with staged([backup], overwrite=False) as (draft,):
            self.copy_to(draft)
            copy_permissions(self.path, draft)
        log.warning("%s held %s. It is kept as %s.", self.path, work, backup.name)

    def _last_saved(self) -> str:
        """GDAL notes the time of a change in the file. Plain SQL shows only in the file's own time."""
        files = (path.stat() for path in (self.path, sidecar(self.path, "-wal")) if path.exists())
        times = [timestamp(file.st_mtime) for file in files if file.st_size]
        return max(times + [self.changed.get(name, "") for name in self.edited])

    def _shows_edits(self, db: sqlite3.Connection, layer: str) -> bool:
        """For a file of the first release, which kept no checksums."""
        from rsgeo.labels.stamps import Stamps

        (numbered,) = db.execute("SELECT total(seq) FROM sqlite_sequence WHERE name = ?", [layer]).fetchone()
        if self.changed.get(layer) != self.tags.get(WRITTEN):
            return True
        rows = gpd.read_file(self.path, layer=layer, where=EVERY_ROW)
        if len(rows) != numbered:
            return True
        if layer == "sample":
            return bool(rows.filter(["class", "note"]).notna().any(axis=None))
        if layer == "classes":
            pairs = rows.filter(["name", "code"]).itertuples(index=False)
            return not set(pairs) <= {(c.name, c.code) for c in tagged_legend(self.tags)}
        stamps = Stamps(rows, str(self.path))
        columns = [c for c in rows.columns if (layer == "review" and c == "note") or stamps.covers(c).any()]
        return bool(stamps.moved().any() or any(stamps.changed(column).any() for column in columns))


def read_previous(path: Path) -> Previous | None:
    """None if there is no GeoPackage at `path`. One that cannot be read may hold work, and is an error."""
    if not path.is_file():
        return None
    try:
        with connect(path) as db:
            changed = dict(db.execute("SELECT table_name, last_change FROM gpkg_contents"))
            names = {
                n for (n,) in db.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
            }
            has_own_styles = STYLES in names and any(
                db.execute(f"SELECT 1 FROM {STYLES} WHERE styleName IS NOT ?", [STYLE_NAME])
            )
            tags = {
                item.attrib["key"]: item.text or ""
                for _, document in (db.execute(TAG_DOCUMENTS) if "gpkg_metadata" in names else ())
                for item in ElementTree.fromstring(document).iter("MDI")
            }
    except (sqlite3.DatabaseError, ElementTree.ParseError) as error:
        if getattr(error, "sqlite_errorname", "") in ("SQLITE_NOTADB", "SQLITE_ERROR"):  # or no such table
            return None
        raise InputError(
            f"Cannot read {path}: {error}. Close it in other programs or, if it is damaged, move it away."
        ) from error
    tables = {name for name in names if not name.startswith(("gpkg_", "rtree_", "sqlite_"))}
    return Previous(path, tags, changed, tables, has_own_styles)


def keep_edits(path: Path, layer: str) -> None:
    """Back up a GeoPackage that is about to be replaced, unless it is just that layer as rsgeo wrote it."""
    previous = read_previous(path)
    if previous and (previous.edited or previous.additions or layer not in previous.layers):
        previous.back_up("edits or other data")


def read_run(path: str | Path) -> tuple[dict[str, Any], dict[str, gpd.GeoSeries]] | None:
    """The settings of the run that made a GeoPackage, and its `aoi` and `mask`; None if rsgeo did not."""
    previous = read_previous(Path(path).expanduser())
    if previous is None or not previous.ours:
        return None
    try:
        settings = dict(json.loads(previous.tags["RSGEO_SETTINGS"]))
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"The settings stored in {path} are damaged. Export its shots and review layers to a new file."
        ) from error
    layers = {
        name: gpd.read_file(previous.path, layer=name, where=EVERY_ROW)
        for name in SHAPE_LAYERS
        if name in previous.layers
    }
    return settings, {name: layer.geometry for name, layer in layers.items() if len(layer)}


def read_own_layer(file: MapFile, name: str) -> gpd.GeoDataFrame | None:
    """A layer of the GeoPackage beside a map, if that was written with this very map."""
    package = read_previous(file.path.with_suffix(".gpkg")) if file.version else None
    if (
        package
        and name in package.layers
        and json.loads(package.tags.get("RSGEO_SETTINGS", "0")) == file.settings
    ):
        return read_vector(package.path, layer=name)
    return None


def checksum(db: sqlite3.Connection, layer: str) -> str:
    """A digest of a table's column names and values."""
    cursor = db.execute(f'SELECT * FROM "{layer}" ORDER BY rowid')
    digest = xxhash.xxh3_64(json.dumps([column[0] for column in cursor.description]).encode())
    while rows := cursor.fetchmany(10_000):
        digest.update(json.dumps(rows, default=xxhash.xxh3_64_intdigest).encode())
    return digest.hexdigest()


def timestamp(seconds: float) -> str:
    """A time as GeoPackages write it, which sorts as text."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")

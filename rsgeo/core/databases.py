"""SQLite files, such as GeoPackages, that another program may be using."""

import errno
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

LOCK_WAIT_S = 5
"""Long enough for another program to finish saving."""


def connect(path: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(path, timeout=LOCK_WAIT_S))


def check_unlocked(path: Path) -> None:
    """Raise PermissionError if another program is in the middle of changing this database."""
    try:
        with connect(path) as db:
            db.execute("BEGIN IMMEDIATE")
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise _locked() from error


def is_open(path: Path) -> bool:
    """Whether a program holds the database in write-ahead mode, as QGIS holds a GeoPackage that it edits."""
    log = path.with_name(f"{path.name}-wal")
    if path.is_file() and log.exists():
        with suppress(sqlite3.DatabaseError):
            with connect(path) as db:  # the last connection to close removes the log
                db.execute("PRAGMA schema_version")
            return log.exists()
    return False


def copy_database(source: Path, target: Path) -> None:
    """In one transaction, with all that is saved in the source's log. The target's open connections go on."""

    def give_up(status: int, *_: int) -> None:  # or Python would retry for ever
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise _locked()

    with connect(source) as old, connect(target) as new:
        old.backup(new, progress=give_up)


def _locked() -> PermissionError:
    return PermissionError(errno.EACCES, "another program has locked it")

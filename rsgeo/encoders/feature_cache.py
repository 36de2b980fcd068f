"""Features kept on disk under the hash of everything that made them."""

import logging
import os
import re
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
import xxhash
from platformdirs import user_cache_path

from rsgeo.core.errors import InputError, OutputError
from rsgeo.encoders.readout import Features
from rsgeo.encoders.storage import KeyPart, digest, write_whole

logger = logging.getLogger(__name__)

FORMAT = "1"  # part of every key, so no version reads another's entries
DEFAULT_GIGABYTES = 20
KEPT_FREE_BYTES = 10**9  # the cache must not take the room that the map needs
ABANDONED_SECONDS = 3600
_OWN_FILE = re.compile(r"[0-9a-f]{32}\.rsgeo-features(\.[0-9a-f]{32}\.part)?")
_CHECKSUM_BYTES = 16


class Entry(NamedTuple):
    used: float
    size: int
    path: Path


class FeatureCache:
    """A bounded cache that drops the least recently used entries. Any number of runs may share it.

    An entry is a checksum followed by safetensors. A ledger holds the total size, so the folder is
    listed only when something must go.
    """

    def __init__(
        self,
        folder: str | Path | None = None,
        limit: int | None = None,
        *,
        setting: str = "RSGEO_FEATURE_CACHE",
    ) -> None:
        """`limit` is in bytes. `setting` is the environment variable that moves the folder."""
        self._chosen = folder or os.environ.get(setting)
        self.folder = Path(self._chosen or user_cache_path("rsgeo") / "features").expanduser().absolute()
        self.limit = _limit_from_environment() if limit is None else limit
        self._setting = setting
        self._ledger = self.folder / "rsgeo-features.size"

    def __reduce__(self) -> tuple[Any, ...]:
        """The folder travels as text, since a Path cannot be unpickled on another system."""
        return _unpickle, (str(self.folder) if self._chosen else "", self.limit, self._setting)

    def fetch(self, key_parts: Sequence[KeyPart], compute: Callable[[], Features]) -> Features:
        """The stored features for this key, or else those that `compute` returns, which are then stored."""
        features = self.get(key_parts)
        if features is None:
            features = compute()
            self.put(key_parts, features)
        return features

    def get(self, key_parts: Sequence[KeyPart]) -> Features | None:
        path = self._path(key_parts)
        try:
            with path.open("rb", buffering=0) as file:
                checksum, content = file.read(_CHECKSUM_BYTES), file.readall()
        except OSError:
            return None
        if checksum != xxhash.xxh3_128_digest(content):
            return None
        with suppress(OSError):  # a read-only cache still serves
            os.utime(path)
        return safetensors.numpy.load(content)

    def put(self, key_parts: Sequence[KeyPart], features: Features) -> None:
        """Store the features if there is room. Failing to is worth a warning, never the run."""
        content = safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in features.items()})
        size = _CHECKSUM_BYTES + len(content)
        if size > self.limit:
            return
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            if shutil.disk_usage(self.folder).free < size + KEPT_FREE_BYTES:
                _warn_once(self.folder, self._setting, "the disk is nearly full")
                return
            self._make_room(size)
            write_whole(self._path(key_parts), xxhash.xxh3_128_digest(content), content)
        except OSError as error:
            _warn_once(self.folder, self._setting, error.strerror or str(error))

    def entries(self) -> list[Entry]:
        """Our own files in the folder, least recently used first. It may hold other people's too."""
        found = []
        for path in self.folder.glob("*.rsgeo-features*"):
            if _OWN_FILE.fullmatch(path.name):
                with suppress(FileNotFoundError):  # another run has just removed it
                    status = path.stat()
                    found.append(Entry(status.st_mtime, status.st_size, path))
        return sorted(found)

    def clear(self) -> list[Entry]:
        """Remove every entry, and return what was removed."""
        entries = self.entries()
        try:
            for entry in entries:
                entry.path.unlink(missing_ok=True)
            if entries:
                self._ledger.unlink(missing_ok=True)
        except OSError as error:
            raise OutputError(
                f"Cannot clear the feature cache in {self.folder}: {error.strerror}. Check its permissions."
            ) from error
        return entries

    def _path(self, key_parts: Sequence[KeyPart]) -> Path:
        return self.folder / f"{digest([FORMAT, *key_parts])}.rsgeo-features"

    def _make_room(self, size: int) -> None:
        from filelock import FileLock  # slow to import, and a run that only reads needs none

        with FileLock(self._ledger.with_suffix(".lock"), timeout=60, poll_interval=0.002):
            try:
                total = int(self._ledger.read_bytes())
            except FileNotFoundError, ValueError:
                total = self.limit
            if total + size > self.limit:
                # Freeing a tenth at once keeps listings rare.
                total = self._shrink_to(int(0.9 * self.limit) - size)
            # Overwriting in place: truncating a file makes some file systems flush it to disk.
            with self._ledger.open("r+b" if self._ledger.exists() else "wb") as ledger:
                ledger.write(b"%20d" % (total + size))
                ledger.truncate()

    def _shrink_to(self, target: int) -> int:
        entries = self.entries()
        total = sum(entry.size for entry in entries)
        for entry in entries:
            unfinished = entry.path.suffix == ".part"
            if time.time() - entry.used > ABANDONED_SECONDS if unfinished else total > target:
                entry.path.unlink(missing_ok=True)
                total -= entry.size
        return total


def _unpickle(folder: str, limit: int, setting: str) -> FeatureCache:
    """A worker uses its own folder, unless the client chose one that is a full path here too."""
    return FeatureCache(folder if Path(folder).is_absolute() else None, limit, setting=setting)


def _limit_from_environment() -> int:
    text = os.environ.get("RSGEO_FEATURE_CACHE_GB", "").strip() or str(DEFAULT_GIGABYTES)
    with suppress(ValueError, OverflowError):
        if (limit := int(float(text) * 1e9)) >= 0:
            return limit
    raise InputError(
        f"RSGEO_FEATURE_CACHE_GB is '{text}'. Set it to a number of gigabytes such as 5 or 0.5, "
        "or to 0 to store nothing."
    )


@cache
def _warn_once(folder: Path, setting: str, cause: str) -> None:
    logger.warning(
        f"Features are not being kept in {folder} ({cause}), so the next run will compute them again. "
        f"Set {setting} to a writable folder with room."
    )

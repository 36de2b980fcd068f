"""The ways to name a raster: a path, a URL, a member of an archive, or one of GDAL's subdatasets."""

import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import unquote

from rsgeo.core.errors import InputError
from rsgeo.core.redact import redact

RASTER_SUFFIXES = {".tif", ".tiff", ".jp2", ".vrt", ".img", ".png", ".jpg", ".jpeg"}
_ARCHIVE = r"\.(?:zip|tar|tgz|tar\.gz)"
_MEMBER = re.compile(rf"/vsi(?:zip|tar)/(?!/?vsi)(.+?{_ARCHIVE})/(.*)", re.IGNORECASE)
_SUBDATASET = re.compile(r'[A-Za-z]\w+:(?!//)(?:\d+:)?(?:"([^"]+)"|((?:[A-Za-z]:)?[^:]+)):?(.*)')
_DEEPEST = 8  # order/date/X.SAFE/GRANULE/L2A_X/IMG_DATA/R10m
_LONGEST_TEXT = 16 * 2**20


def subdataset(location: str) -> tuple[str, str] | None:
    """The file and the variable in a name such as `NETCDF:"cube.nc":B04`."""
    match = _SUBDATASET.fullmatch(location)
    return (match[1] or match[2], match[3].strip("/")) if match and not Path(location).exists() else None


def local_file(location: str) -> Path | None:
    """The file on this computer that holds a raster, or None for a URL."""
    if parts := subdataset(location):
        return local_file(parts[0])
    if member := _MEMBER.fullmatch(location):
        return Path(member[1])
    return None if "://" in location or location.startswith("/vsi") else Path(location).expanduser()


def absolute(location: str) -> str:
    """The same location, such that it opens from any working folder."""
    file = local_file(location)
    if file is None:
        return location
    inner = member[1] if (member := _MEMBER.fullmatch(location)) else (subdataset(location) or [location])[0]
    return str(file.absolute()) if inner == location else location.replace(inner, str(file.absolute()), 1)


def public_path(location: str) -> PurePosixPath:
    """A location as a path that is safe to show and to take names from."""
    if parts := subdataset(location):
        return public_path(parts[0])
    if member := _MEMBER.fullmatch(location):  # in braces, so that the archive's leading slash survives
        return PurePosixPath(f"/{{{Path(member[1]).as_posix()}}}", member[2])
    return PurePosixPath(Path(location).as_posix() if local_file(location) else unquote(redact(location)))


def is_archive(location: str) -> bool:
    return bool(re.search(rf"{_ARCHIVE}$", location, re.IGNORECASE)) and Path(location).is_file()


def archive_stem(location: str) -> str:
    return re.sub(rf"(?i)(\.SAFE)?({_ARCHIVE})?$", "", Path(location).resolve().name)


def is_zarr(location: str | Path) -> bool:
    return any(Path(location, name).is_file() for name in (".zgroup", ".zarray", "zarr.json"))


def walk(folder: Path) -> Iterator[str]:
    """The files and Zarr stores in a folder and its subfolders, without hidden ones."""
    for parent, folders, files in os.walk(folder, followlinks=True):
        stores = [name for name in folders if is_zarr(Path(parent, name))]
        deeper = len(Path(parent).parts) - len(folder.parts) < _DEEPEST
        folders[:] = sorted(name for name in folders if deeper and name[0] != "." and name not in stores)
        yield from (str(Path(parent, name)) for name in sorted(files + stores) if name[0] != ".")


@contextmanager
def _opened(archive: str) -> Iterator[zipfile.ZipFile | tarfile.TarFile]:
    try:
        with zipfile.ZipFile(archive) if archive.lower().endswith(".zip") else tarfile.open(archive) as file:
            yield file
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, tarfile.TarError, zlib.error) as error:
        raise InputError(
            f"Cannot read {archive} ({error}). The archive is truncated or damaged: download it again."
        ) from None


def members(archive: str) -> list[str]:
    """The location of each file in an archive, which GDAL reads without unpacking."""
    with _opened(archive) as file:
        kind, names = (
            ("zip", file.namelist()) if isinstance(file, zipfile.ZipFile) else ("tar", file.getnames())
        )
    paths = sorted(PurePosixPath(name) for name in names if not name.endswith("/"))
    root = f"/vsi{kind}/{Path(archive).absolute().as_posix()}"
    return [f"{root}/{path}" for path in paths if not any(part[0] == "." for part in path.parts)]


def read_text(location: str) -> str:
    """The start of a metadata file, on disk or in an archive."""
    if not (member := _MEMBER.fullmatch(location)):
        with Path(location).open("rb") as plain:
            return plain.read(_LONGEST_TEXT).decode(errors="replace")
    with _opened(member[1]) as file:
        if isinstance(file, zipfile.ZipFile):
            stream: IO[bytes] | None = file.open(member[2])
        else:
            stream = file.extractfile(next(one for one in file if one.name.removeprefix("./") == member[2]))
        return stream.read(_LONGEST_TEXT).decode(errors="replace") if stream else ""


class Neighbours:
    """The files that lie around a raster. Those around a URL are the other URLs that were given."""

    def __init__(self, given: list[str]) -> None:
        self._folders: dict[PurePosixPath, list[str]] = {}
        self._archives: set[str] = set()
        self._add([location for location in given if not local_file(location)])

    def _add(self, locations: list[str]) -> None:
        for location in locations:
            self._folders.setdefault(public_path(location).parent, []).append(location)

    def within(self, folder: PurePosixPath) -> list[str]:
        """The files in a folder that is named as by `public_path`."""
        if member := re.match(rf"(?i)/\{{(.+?{_ARCHIVE})\}}", str(folder)):
            if member[1] not in self._archives:
                self._archives.add(member[1])
                self._add(members(member[1]))
        elif folder not in self._folders:
            # Unlike iterdir, glob finds nothing in a folder that is missing or cannot be listed.
            self._folders[folder] = sorted(str(path) for path in Path(folder).glob("[!.]*"))
        return self._folders.get(folder, [])

"""Outputs that appear whole or not at all, and never in place of an input."""

import errno
import itertools
import os
import shutil
import sqlite3
import stat
import tempfile
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock

from rsgeo.core.databases import check_unlocked, copy_database, is_open
from rsgeo.core.errors import OutputError

WORKSHOP_PREFIX = ".rsgeo-unfinished-"
SIDECARS = (".aux.xml", ".ovr", ".msk", ".vat.dbf", "-wal", "-shm", "-journal")
"""What GDAL and SQLite keep beside a file. Left beside its successor, they would falsify or corrupt it."""

_unfinished: set[Path] = set()
_changing = threading.Lock()  # held while a scratch folder is made or removed, or outputs are published


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A hidden folder that goes when the block ends or the run is stopped (by default, in TMPDIR)."""
    folder = Path(parent or tempfile.gettempdir()).absolute() / f"{WORKSHOP_PREFIX}{uuid4().hex[:12]}"
    try:
        with _changing:
            _unfinished.add(folder)
            # Not by tempfile: on Windows it retries a forbidden folder for hours, and files made in its
            # folders stay private after they are moved out.
            folder.mkdir(0o777 if parent else 0o700)
        yield folder
    finally:
        with _changing:
            shutil.rmtree(folder, ignore_errors=True)
            _unfinished.discard(folder)


def abandon() -> None:
    """Remove all unfinished work, for a process that is about to exit. Nothing is published afterwards."""
    _changing.acquire()
    for folder in [*_unfinished] * 3:  # other threads may still be adding files
        shutil.rmtree(folder, ignore_errors=True)


def unused_name(path: Path, suffix: str) -> Path:
    """`path` with another suffix, in which `{}` is the lowest number that gives a new name."""
    names = (path.with_suffix(suffix.format(number)) for number in itertools.count(1))
    return next(name for name in names if not name.exists())


def sidecar(path: Path, ending: str) -> Path:
    return path.with_name(path.name + ending)


def same_file(one: Path, other: Path) -> bool:
    """Whether both exist and are one file, under whatever spelling or link."""
    return os.path.exists(one) and os.path.exists(other) and Path(one).samefile(other)  # noqa: PTH110


def check_targets(targets: Sequence[Path], *, overwrite: bool, inputs: Sequence[Path] = ()) -> None:
    """Raise OutputError now if `staged` would later refuse these files or folders."""
    seen = set()
    for target in map(Path, targets):
        try:
            place = target.parent.resolve() / target.name
            if place in seen:
                raise OutputError(f"Two outputs would both be written to {target}. Give them other names.")
            seen.add(place)
            _check_free(target, overwrite, inputs)
            if target.is_file():
                target.replace(target)  # changes nothing, but Windows refuses it for a file that is open
            # Only trying tells: permission bits say nothing of read-only or network drives.
            there = next(parent for parent in place.parents if parent.exists())
            with scratch_folder(there) as trial:
                sidecar(trial / place.relative_to(there), max(SIDECARS, key=len)).mkdir(parents=True)
            str(place).encode()
        except UnicodeEncodeError as error:
            raise OutputError(
                f"Cannot write {target.absolute()}, as its path is not UTF-8, which GDAL needs. "
                "Rename it, or choose another `output`."
            ) from error
        except OSError as error:
            raise write_error(target, error) from error


def write_error(target: Path, cause: Exception | str) -> OutputError:
    reason = str(getattr(cause, "strerror", None) or cause).rstrip(".")
    return OutputError(
        f"Cannot write {target}: {reason}. Check that the disk has room, that the folder is writable and "
        "that no other program holds the file, or choose another place with `output`."
    )


@contextmanager
def staged(
    targets: Sequence[Path], *, overwrite: bool, inputs: Sequence[Path] = (), optional: Sequence[Path] = ()
) -> Iterator[list[Path]]:
    """Yield a temporary path for each target, and move them all into place if the block succeeds.

    The caller makes a file or a folder at each path. It has its target's name and lies in a hidden folder
    where scratch files may go too. A sidecar written beside it is published with it. A folder is merged
    into an existing one, so that unrelated files there survive. The first target appears last, so whoever
    sees it finds the others too. An `optional` target need not be made, and its earlier file then goes.
    A file gets the permissions of the one that it replaces or, if it is new, of the first that is replaced.
    """
    targets = [Path(target) for target in targets]
    check_targets(targets, overwrite=overwrite, inputs=inputs)
    places = [target.resolve() if target.is_dir() else target for target in targets]
    with ExitStack() as stack:
        try:
            folders = {
                parent: stack.enter_context(_workshop(parent)) for parent in {p.parent for p in places}
            }
            if first := next(filter(Path.is_file, places), None):
                for folder in folders.values():  # the earlier files may be private
                    with suppress(OSError):  # some disks have no permissions
                        folder.chmod(folder.stat().st_mode & ~(stat.S_IRWXG | stat.S_IRWXO))
        except OSError as error:
            raise write_error(targets[0], error) from error
        drafts = [folders[place.parent] / place.name for place in places]
        try:
            yield drafts
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT, errno.EIO):
                raise write_error(targets[0], error) from error
            raise
        try:
            moves = []
            for draft, place in reversed(list(zip(drafts, places, strict=True))):
                _check_free(place, overwrite, inputs)  # it can have appeared during hours of work
                unmade = place in optional and not draft.exists()
                prepared = [(draft, place)] if unmade else _prepare_moves(draft, place)
                moves += [(*move, draft.parent.with_name(uuid4().hex)) for move in prepared]
            for draft, target, _ in moves:
                if like := target if target.is_file() else first:
                    for file in filter(Path.is_file, (sidecar(draft, end) for end in ("", *SIDECARS))):
                        copy_permissions(like, file)
            # Signals interrupt only the main thread, so Ctrl-C cannot leave half of the set replaced.
            with ThreadPoolExecutor(1) as pool:
                pool.submit(_publish, moves, drafts, places).result()
        except OSError as error:
            raise write_error(targets[0], error) from error


def copy_permissions(source: Path, target: Path) -> None:
    """Let nobody read `target` who may not read `source`."""
    earlier = source.stat()
    with suppress(OSError):  # some disks have no permissions
        shutil.copystat(source, target)  # unlike copymode, with access control lists
    os.utime(target)
    if target.stat().st_gid != earlier.st_gid:
        try:
            os.chown(target, -1, earlier.st_gid)
        except PermissionError:
            target.chmod(earlier.st_mode & ~stat.S_IRWXG)


def _check_free(target: Path, overwrite: bool, inputs: Sequence[Path]) -> None:
    _check_not_an_input(target, inputs)
    occupied = any(target.iterdir()) if target.is_dir() else target.exists()
    if occupied and not overwrite:
        raise OutputError(f"{target} already exists. Pass `overwrite`, or choose another name with `output`.")
    if target.exists() and not (target.is_file() or target.is_dir()):
        raise OutputError(f"{target} is not an ordinary file. Choose another name with `output`.")
    if target.suffix.lower() == ".gpkg" and target.is_file():
        check_unlocked(target)


def _check_not_an_input(target: Path, inputs: Sequence[Path]) -> None:
    doomed = [
        path for path in (target, *(sidecar(target, end) for end in SIDECARS if target.name)) if path.exists()
    ]
    for path in doomed:
        for source in map(Path, inputs):
            if same_file(path, source):
                raise OutputError(
                    f"Writing {target} would replace the input {source}. Choose another name with `output`."
                )
            if path.is_dir() and source.resolve().is_relative_to(path.resolve()):
                raise OutputError(f"{target} holds the input {source}. Choose another folder with `output`.")


@contextmanager
def _workshop(parent: Path) -> Iterator[Path]:
    """A hidden folder on the target's own disk. Its lock tells a running job from a killed one."""
    parent.mkdir(parents=True, exist_ok=True)
    for leftover in list(parent.glob(f"{WORKSHOP_PREFIX}*/files")):
        with suppress(OSError):  # in use (Timeout is an OSError), or another user's
            with FileLock(leftover.with_name("lock"), timeout=0):
                pass
            shutil.rmtree(leftover.parent)
    with scratch_folder(parent) as root, ExitStack() as stack:
        with _changing:  # FileLock would make the folder again after `abandon` had removed it
            stack.enter_context(FileLock(root / "lock"))
            (root / "files").mkdir()
        yield root / "files"


def _prepare_moves(draft: Path, target: Path) -> list[tuple[Path, Path]]:
    """Flush a draft to disk and list the renames that publish it."""
    if draft.is_dir() and target.is_dir():
        entries = set(draft.iterdir())
        entries -= {sidecar(entry, ending) for entry in entries for ending in SIDECARS}  # go with their files
        return [move for entry in sorted(entries) for move in _prepare_moves(entry, target / entry.name)]
    if target.exists() and draft.is_dir() != target.is_dir():
        kind = "a folder" if target.is_dir() else "a file"
        raise OutputError(
            f"{target} is {kind}, which this output cannot replace. Choose another name with `output`."
        )
    for file in filter(Path.is_file, draft.rglob("*")) if draft.is_dir() else [draft]:
        with file.open("rb+") as stream:
            os.fsync(stream.fileno())
    return [(draft, target)]


def _publish(moves: list[tuple[Path, Path, Path]], drafts: list[Path], places: list[Path]) -> None:
    """Replace every target or none. Each move is a draft, its target, and where the earlier file waits."""
    with _changing, ExitStack() as undo:
        try:
            for draft, target, earlier in moves:
                if draft.is_file() and is_open(target):
                    # After a rename, that program's later saves would go into the replaced file.
                    copy_database(target, earlier)
                    copy_database(draft, target)
                    undo.callback(copy_database, earlier, target)
                    continue
                for ending in SIDECARS:
                    if sidecar(target, ending).exists():
                        _move(sidecar(target, ending), sidecar(earlier, ending), undo)
                _replace(draft, target, earlier, undo)
                for ending in SIDECARS:
                    if sidecar(draft, ending).exists():
                        _move(sidecar(draft, ending), sidecar(target, ending), undo)
        except (PermissionError, sqlite3.DatabaseError) as error:  # opened or locked during the run
            undo.close()
            raise OutputError(
                f"Cannot replace {target}, as another program holds it or it is protected. The earlier files "
                f"are untouched, and the new ones are in {_set_aside(drafts, places[0])}."
            ) from error
        undo.pop_all()


def _replace(draft: Path, target: Path, earlier: Path, undo: ExitStack) -> None:
    if draft.is_file() and target.is_file():
        # With a second link the target never goes missing, even if the process is killed.
        with suppress(OSError):  # some disks have no links
            os.link(target, earlier)
    if earlier.exists():
        draft.replace(target)
        undo.callback(earlier.replace, target)
        undo.callback(os.link, target, draft)
        return
    if target.exists():
        _move(target, earlier, undo)
    if draft.exists():
        _move(draft, target, undo)


def _move(source: Path, destination: Path, undo: ExitStack) -> None:
    source.replace(destination)
    undo.callback(destination.replace, source)


def _set_aside(drafts: list[Path], first: Path) -> Path:
    """Move finished work that cannot be published into a new folder beside its first target."""
    folder = unused_name(first, ".new-{}")
    folder.mkdir()
    for path in (sidecar(draft, ending) for draft in drafts for ending in ("", *SIDECARS)):
        if path.exists():
            shutil.move(path, folder)
    return folder

"""How a map records its inputs and options, and how the next map of the same scene takes them over."""

import filecmp
import logging
import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from rsgeo.core.errors import InputError
from rsgeo.core.redact import redact
from rsgeo.encoders.registry import MODELS
from rsgeo.options import NONE, OPTIONS, Options
from rsgeo.products import read_run
from rsgeo.scene.locations import subdataset
from rsgeo.scene.memory import is_in_memory, listed
from rsgeo.scene.regions import is_raster

log = logging.getLogger(__name__)

RUN_VERSION = 1
IN_MEMORY, RASTER_IN_MEMORY = "(in memory)", "(raster in memory)"
_FILE_KINDS = ("path", "model", "data")
_SOLVING = {"detail", "chip_size", "method"}
"""These depend on each other, so giving one sets all aside."""


def record_run(
    scenes: Sequence[Any], classes: Any, labels: Sequence[Any], options: Options
) -> dict[str, Any]:
    """The inputs, and the options that are not at their default, as JSON with whole paths and no secrets."""
    chosen: dict[str, Any] = {}
    for name, option in OPTIONS.items():
        value = getattr(options, name)
        if value is None or name == "scheduler":
            continue
        if option.kind in _FILE_KINDS:
            value = [*map(_location, value)] if option.several else _location(value)
        else:
            value = np.asarray(value).tolist()  # NumPy's numbers are not JSON
        if value not in (option.default, []):
            chosen[name] = value
    return {
        "version": RUN_VERSION,
        "scenes": [*map(_location, scenes)],
        "classes": None if classes is None else _location(classes),
        "labels": [*map(_location, labels)],
        "options": chosen,
    }


def earlier_runs(labels: Sequence[Any]) -> list[tuple[str, dict[str, Any], dict[str, Any]]]:
    """The path, settings and shapes of each of the labels that is a map's GeoPackage."""
    paths = (str(item).partition("|")[0] for item in labels if isinstance(item, str | os.PathLike))
    return [(path, *run) for path in paths if path.lower().endswith(".gpkg") and (run := read_run(path))]


def with_earlier_settings(
    scenes: Sequence[Any], labels: Sequence[Any], given: Mapping[str, Any]
) -> dict[str, Any]:
    """`given`, and for what it leaves open, the options that made the labels' map of these scenes."""
    options = dict(given)
    for path, settings, shapes in earlier_runs(labels):
        fixed = {name for name, value in options.items() if listed(value)}
        fixed |= _SOLVING if fixed & _SOLVING else set()
        earlier, stored = _read_record(settings, path)
        stored = {name: value for name, value in stored.items() if name not in fixed}
        if not stored:
            continue
        shown = ", ".join(_shown(name, value) for name, value in stored.items())
        if any(_is_same(scene, old) for old in earlier for scene in scenes):
            options |= {name: _found(name, value, shapes.get(name), path) for name, value in stored.items()}
            log.info("Using the settings of %s: %s. To change one, give it again.", path, shown)
        else:
            log.info("%s is of another image, so its settings are not used: %s.", path, shown)
    return options


def _read_record(settings: dict[str, Any], origin: str) -> tuple[list[str], dict[str, Any]]:
    """The scenes of a map, and those of its options that a rerun takes over."""
    try:
        run = settings.get("run") or _from_command(settings.get("command", ""))
        if run["version"] > RUN_VERSION:
            raise ValueError(run["version"])
        stored = {name: value for name, value in run["options"].items() if OPTIONS[name].reused}
        Options.of(stored)
        return [*map(str, run["scenes"]), *map(str, settings.get("scene", ()))], stored
    except (InputError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise InputError(
            f"The settings stored in {origin} are damaged, or from a newer rsgeo. "
            "Export its shots and review layers to a new file."
        ) from error


def _from_command(command: str) -> dict[str, Any]:
    """Earlier releases stored a run as its shell command."""
    scenes: list[str] = []
    words: dict[str, list[str]] = {}
    current = scenes
    for word in shlex.split(command)[2:]:
        if word.startswith("--"):
            current = words.setdefault(word[2:].replace("-", "_"), [])
        else:
            current.append(word)
    options = {name: _parsed(name, values) for name, values in words.items() if name in OPTIONS}
    return {"version": RUN_VERSION, "scenes": scenes, "options": options}


def _parsed(name: str, words: list[str]) -> Any:
    match OPTIONS[name].kind:
        case "flag":
            return True
        case "integer":
            return int(words[0])
        case "number":
            return float(words[0])
        case "bands":
            return [*map(int, words[0].split(","))]
    return words if OPTIONS[name].several else words[0]


def _shown(name: str, value: Any) -> str:
    values = [] if value is True else listed(value)
    return " ".join([f"`{name}`", *(_name(str(one)) for one in values)])


def _is_same(scene: Any, recorded: str) -> bool:
    """A file that is still there must be this one or a copy. One that has moved is known by its name."""
    if not isinstance(scene, str | os.PathLike):
        return recorded in (IN_MEMORY, RASTER_IN_MEMORY)
    new, old = os.path.expanduser(scene), Path(recorded)  # noqa: PTH111
    if old.is_absolute() and os.path.isfile(old) and os.path.isfile(new):  # noqa: PTH113
        return old.samefile(new) or filecmp.cmp(old, new, shallow=False)
    return _name(new) == _name(recorded)


def _found(name: str, value: Any, polygons: Any, origin: str) -> Any:
    """A stored value, with its polygons from the GeoPackage, and its files from their places or beside it.

    Only local files and known models count: a GeoPackage from elsewhere must not choose what is downloaded.
    """
    option = OPTIONS[name]
    if option.kind not in _FILE_KINDS or (option.kind == "model" and value in (*MODELS, NONE)):
        return value
    found = [] if polygons is None else [polygons]
    for word in map(str, listed(value)):
        if polygons is None or word == RASTER_IN_MEMORY or is_raster(word) or subdataset(word):
            beside = str(Path(origin).parent / _name(word))
            places = (word, beside) if PureWindowsPath(word).root else (beside, word)
            there = [path for path in places if os.path.exists(_file(path))]  # noqa: PTH110
            if not there:
                raise InputError(
                    f"{origin} was made with `{name}` {word}, which is not a file on this computer. "
                    f"Give `{name}` again{'' if name == 'model' else ', or set it to none'}."
                )
            found.append(there[0])
    return found if option.several else found[0]


def _location(item: Any) -> str:
    if not isinstance(item, str | os.PathLike):
        return RASTER_IN_MEMORY if is_in_memory(item) else IN_MEMORY
    path = os.path.expanduser(item)  # noqa: PTH111
    return str(Path(path).absolute()) if os.path.exists(path) else redact(str(item))  # noqa: PTH110


def _file(location: str) -> str:
    """Without the name of a layer or variable in it."""
    return (subdataset(location) or location.split("|"))[0]


def _name(path: str) -> str:
    """A file's name, on whichever system its path was written."""
    return PureWindowsPath(redact(path)).name

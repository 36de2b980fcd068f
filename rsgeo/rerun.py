"""The settings that a map's GeoPackage carries over to the next map of the same scene."""

import filecmp
import logging
import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

from rsgeo.core.errors import InputError
from rsgeo.core.redact import redact
from rsgeo.encoders.registry import MODELS
from rsgeo.options import IN_MEMORY, NONE, RASTER_IN_MEMORY, SEVERAL
from rsgeo.products import read_run
from rsgeo.scene.locations import subdataset
from rsgeo.scene.memory import listed
from rsgeo.scene.regions import is_raster

log = logging.getLogger(__name__)

_FLAGS = ("stack", "keep_clouds", "smooth")
_FILES = ("aoi", "mask", "layer", "classifier")
_MODELS = ("model", "second_model")
_VALUES: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("detail", "method", *_MODELS), str),
    **dict.fromkeys(("min_area", "min_confidence"), float),
    **dict.fromkeys(("chip_size", "seed"), int),
    "rgb": lambda text: tuple(map(int, text.split(","))),
}
_SOLVING = {"detail", "chip_size", "method"}
"""These depend on each other, so giving one sets all aside."""


def earlier_runs(labels: Sequence[Any]) -> list[tuple[str, dict[str, Any], dict[str, Any]]]:
    """The path, settings and shapes of each of the labels that is a map's GeoPackage."""
    paths = (str(item).partition("|")[0] for item in labels if isinstance(item, str | os.PathLike))
    return [(path, *run) for path in paths if path.lower().endswith(".gpkg") and (run := read_run(path))]


def with_earlier_settings(
    scenes: Sequence[Any], labels: Sequence[Any], given: Mapping[str, Any]
) -> dict[str, Any]:
    """`given`, and for what it leaves open, the settings that made the labels' map of these scenes."""
    options = dict(given)
    fixed = {
        name for name, value in given.items() if (listed(value) if name in _FILES else value is not None)
    }
    fixed |= _SOLVING if fixed & _SOLVING else set()
    for path, settings, shapes in earlier_runs(labels):
        try:
            earlier, words = _parse(settings.get("command", ""))
            names = sorted(words.keys() & {*_FLAGS, *_FILES, *_VALUES} - fixed)
            shown = ", ".join(" ".join([_flag(name), *map(_name, words[name])]) for name in names)
            if not names:
                continue
            if not any(
                _is_same(scene, old) for old in {*earlier, *settings.get("scene", ())} for scene in scenes
            ):
                log.info("%s is of another image, so its settings are not used: %s.", path, shown)
                continue
            options |= {name: _value(name, words[name], shapes.get(name), path) for name in names}
        except (ValueError, TypeError, IndexError, AttributeError) as error:
            raise InputError(
                f"The command stored in {path} is damaged. Export its shots and review layers to a new file."
            ) from error
        fixed |= {*names, *(_SOLVING if _SOLVING & {*names} else ())}
        log.info("Using the settings of %s: %s. To change one, give it again.", path, shown)
    return options


def _is_same(scene: Any, recorded: str) -> bool:
    """A file that is still there must be this one or a copy. One that has moved is known by its name."""
    if not isinstance(scene, str | os.PathLike):
        return recorded in (IN_MEMORY, RASTER_IN_MEMORY)
    new, old = os.path.expanduser(scene), Path(recorded)  # noqa: PTH111
    if old.is_absolute() and os.path.isfile(old) and os.path.isfile(new):  # noqa: PTH113
        return old.samefile(new) or filecmp.cmp(old, new, shallow=False)
    return _name(new) == _name(recorded)


def _value(name: str, words: list[str], polygons: Any, origin: str) -> Any:
    if name in _FLAGS:
        return True
    # A GeoPackage from elsewhere must not choose what is downloaded.
    if name in _FILES or (name in _MODELS and words[0] not in (*MODELS, NONE)):
        files = _files(_flag(name), words, polygons, origin)
        return files if name in SEVERAL else files[0]
    return _VALUES[name](words[0])


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _parse(command: str) -> tuple[list[str], dict[str, list[str]]]:
    """The scenes of a recorded command, and the values of each of its options."""
    scenes: list[str] = []
    words: dict[str, list[str]] = {}
    current = scenes
    for word in shlex.split(command)[2:]:
        if word.startswith("--"):
            current = words.setdefault(word[2:].replace("-", "_"), [])
        else:
            current.append(word)
    return scenes, words


def _files(flag: str, words: list[str], polygons: Any, origin: str) -> list[Any]:
    """Polygons come from the GeoPackage itself, and other files from their places or from beside it."""
    found = [] if polygons is None else [polygons]
    for word in words:
        if polygons is None or word == RASTER_IN_MEMORY or is_raster(word) or subdataset(word):
            beside = os.path.join(os.path.dirname(origin), _name(word))  # noqa: PTH118, PTH120
            places = (word, beside) if PureWindowsPath(word).root else (beside, word)
            there = [path for path in places if os.path.exists(_file(path))]  # noqa: PTH110
            if not there:
                raise InputError(
                    f"{origin} was made with {flag} {word}, which is not a file on this computer. "
                    f"Give {flag} again{'' if flag == '--model' else ', or set it to none'}."
                )
            found.append(there[0])
    return found


def _file(location: str) -> str:
    """Without the name of a layer or variable in it."""
    return (subdataset(location) or location.split("|"))[0]


def _name(path: str) -> str:
    """A file's name, on whichever system its path was written."""
    return PureWindowsPath(redact(path)).name

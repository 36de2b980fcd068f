"""The settings of a map, checked before any work starts."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal

from rsgeo.core.errors import InputError
from rsgeo.core.redact import redact
from rsgeo.scene.memory import is_in_memory, listed
from rsgeo.solvers import check_method

ADAPTIVE = "lc-tim-adaptive"
CHIP_SIZES = 8, 2048
MOST_PICKS = 100
"""Model-picked shots for each class."""
NONE = "none"
"""As a file, this turns off a setting that an earlier map would supply."""
IN_MEMORY, RASTER_IN_MEMORY = "(in memory)", "(raster in memory)"

SEVERAL = ("aoi", "mask", "layer")
_KINDS = {
    "a whole number": (Integral, ("shots", "chip_size", "seed")),
    "a number": (Real, ("min_area", "min_confidence")),
    "True or False": (bool, ("stack", "keep_clouds", "smooth")),
    "a string": (str, ("label_field", "detail", "method", "precision", "device", "scheduler")),
    "a path": (str | os.PathLike, ("classifier", "model", "second_model", "attention")),
    "three band numbers": (tuple | list, ("rgb",)),
}


@dataclass(frozen=True)
class Options:
    """The keyword arguments of `Mapper`, which explains them."""

    classifier: str | Path | None = None
    label_field: str | None = None
    shots: int | None = None
    detail: Literal["pixel", "chip"] | None = None
    chip_size: int | None = None
    rgb: Sequence[int] | None = None
    aoi: Sequence[Any] = ()
    mask: Sequence[Any] = ()
    layer: Sequence[Any] = ()
    stack: bool = False
    keep_clouds: bool = False
    model: str | Path | None = None
    second_model: str | Path | None = None
    method: str = ADAPTIVE
    precision: str = "auto"
    min_area: float | None = None
    min_confidence: float | None = None
    smooth: bool = False
    attention: str | Path | None = None
    device: str = "auto"
    scheduler: str | None = None
    seed: int = 0

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Options:
        """From keyword arguments, of which None means the default."""
        names = [field.name for field in fields(cls)]
        for name in given.keys() & {"labels", "output", "overwrite"}:
            raise InputError(f"Give {name} to the Mapper's {'fit' if name == 'labels' else 'write'}.")
        for name in given.keys() - names:
            raise InputError(f"There is no option {name!r}. The options are {', '.join(names)}.")
        values = {name: value for name, value in given.items() if value is not None}
        for kind, (types, typed) in _KINDS.items():
            for name in values.keys() & set(typed):
                if not isinstance(values[name], types):  # type: ignore[arg-type]
                    raise InputError(f"{name} takes {kind}, not {type(values[name]).__name__}.")
        for name in values.keys() & set(SEVERAL):
            values[name] = [item for item in listed(values[name]) if not _is_none(item)]
        if _is_none(values.get("classifier")):
            del values["classifier"]
        return cls(**values)

    def __post_init__(self) -> None:
        check_method(self.method)
        if self.detail not in (None, "pixel", "chip"):
            raise InputError(f"There is no detail {self.detail!r}. Use pixel or chip.")
        if self.rgb is not None and not (
            len(self.rgb) == 3 and all(isinstance(n, Integral) for n in self.rgb)
        ):
            raise InputError(f"--rgb is {self.rgb}. Give three band numbers, such as 3,2,1.")
        if self.shots is not None and self.shots < 0:
            raise InputError(f"--shots is {self.shots}. Give 0 or more.")
        if self.chip_size is not None and not CHIP_SIZES[0] <= self.chip_size <= CHIP_SIZES[1]:
            raise InputError(
                f"--chip-size is {self.chip_size}. Give {CHIP_SIZES[0]} to {CHIP_SIZES[1]} pixels."
            )
        if self.chip_size is not None and self.detail == "pixel":
            raise InputError("--chip-size is for --detail chip. Leave one of the two out.")
        if self.level == "chip" and (self.stack or self.layer):
            raise InputError(
                "Chips are read from one image's colours. For --stack or --layer use --detail pixel."
            )
        if self.min_confidence is not None and not 0 <= self.min_confidence <= 1:
            raise InputError(
                f"--min-confidence is {self.min_confidence:g}. Give 0 to 1, such as 0.6 for 60%."
            )
        if self.seed < 0:
            raise InputError(f"--seed is {self.seed}. Give 0 or more.")

    @property
    def level(self) -> str:
        """The detail. The papers' methods classify chips, and a chip size asks for them."""
        return self.detail or ("pixel" if self.method == ADAPTIVE and self.chip_size is None else "chip")

    def command(self, verb: str, scenes: Sequence[Any], classes: Any, labels: Sequence[Any]) -> str:
        """The command line that does the same, with whole paths and without credentials."""
        words = ["rsgeo", verb, *map(_word, scenes)]
        words += ["--classes", _word(classes)] * (classes is not None)
        words += [word for item in labels for word in ("--labels", _word(item))]
        for field in fields(self):
            value, flag = getattr(self, field.name), "--" + field.name.replace("_", "-")
            if field.name in SEVERAL:
                words += [word for item in value for word in (flag, _word(item))]
            elif value != field.default and field.name != "scheduler":
                text = _word(value) if field.name in _KINDS["a path"][1] else str(value)
                words += (
                    [flag]
                    if value is True
                    else [flag, ",".join(map(str, value)) if field.name == "rgb" else text]
                )
        return shlex.join(words)


def _is_none(item: Any) -> bool:
    return isinstance(item, str) and item.lower() == NONE


def _word(item: Any) -> str:
    if not isinstance(item, str | os.PathLike):
        return RASTER_IN_MEMORY if is_in_memory(item) else IN_MEMORY
    path = os.path.expanduser(item)  # noqa: PTH111
    return str(Path(path).absolute()) if os.path.exists(path) else redact(str(item))  # noqa: PTH110

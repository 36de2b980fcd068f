"""The options of a map, declared once for Python, the command line, QGIS and the manual.

The command line reads this module for its help, so it imports nothing heavy.
"""
# ruff: noqa: RUF009  # `_option` only calls `field`

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal

from rsgeo.core.errors import InputError

ADAPTIVE = "lc-tim-adaptive"
METHODS = (ADAPTIVE, "lc-tim", "tim++", "transclip", "lp++", "zero-shot")
CHIP_SIZES = 8, 2048
MOST_PICKS = 100
"""Model-picked shots for each class."""
NONE = "none"
"""As a file, this turns off a setting that an earlier map would supply."""

type Kind = Literal["flag", "integer", "number", "text", "bands", "path", "model", "data"]
"""A `model` is a name or a path. `data` is a path or, from Python, polygons or a raster in memory."""

_TYPES: dict[Kind, tuple[Any, str]] = {
    "flag": (bool, "True or False"),
    "integer": (Integral, "a whole number"),
    "number": (Real, "a number"),
    "text": (str, "a string"),
    "bands": (tuple | list, "three band numbers"),
    "path": (str | os.PathLike, "a path"),
    "model": (str | os.PathLike, "a name or a path"),
    "data": (object, "a path"),
}


@dataclass(frozen=True)
class Option:
    """`label` names it in a form. `reused` says whether a rerun takes it from the earlier map."""

    kind: Kind
    label: str
    help: str
    default: Any = None
    choices: tuple[str, ...] = ()
    least: float | None = None
    most: float | None = None
    several: bool = False
    reused: bool = True

    def check(self, name: str, value: Any) -> None:
        types, wanted = _TYPES[self.kind]
        if not isinstance(value, types):
            raise InputError(f"`{name}` takes {wanted}, not {type(value).__name__}.")
        if self.kind == "bands" and not (len(value) == 3 and all(isinstance(n, Integral) for n in value)):
            raise InputError(f"`{name}` is {value}. Give three band numbers, such as 3,2,1.")
        if self.choices and value not in self.choices:
            raise InputError(f"There is no {name} {value!r}. Choose from {', '.join(self.choices)}.")
        if self.least is not None and not self.least <= value <= (self.most or float("inf")):
            limits = f"{self.least} to {self.most}" if self.most else f"{self.least} or more"
            raise InputError(f"`{name}` is {value:g}. Give {limits}.")


def _option(kind: Kind, label: str, help: str, default: Any = None, **more: Any) -> Any:
    return field(default=default, doc=help, metadata={"option": Option(kind, label, help, default, **more)})


@dataclass(frozen=True)
class Options:
    """The keyword arguments of `Mapper`, `map_scene` and `map_change`."""

    classifier: str | Path | None = _option(
        "path", "Saved classifier", "The .rsgeo file of an earlier map. Labels add to it."
    )
    label_field: str | None = _option(
        "text", "Class field", "The labels' field that holds the class, if it cannot be told.", reused=False
    )
    shots: int | None = _option(
        "integer",
        "Examples per class",
        "Use at most so many labels a class. Without labels the model picks so many; 0 uses names alone.",
        least=0,
        reused=False,
    )
    update: str | Path | None = _option(
        "path",
        "Map to update",
        "An earlier map, raster or polygons. It teaches, and stands unless the image contradicts it.",
    )
    parcels: Any = _option("data", "Parcels", "Polygons that each get one class.")
    aoi: Sequence[Any] = _option("data", "Area", "Map only inside these polygons.", (), several=True)
    mask: Sequence[Any] = _option(
        "data", "Mask", "Leave out polygons, a raster's non-zero pixels, or clouds.", (), several=True
    )
    layer: Sequence[Any] = _option(
        "data", "Extra layers", "Height, an index, radar or embeddings, on any grid.", (), several=True
    )
    rgb: Sequence[int] | None = _option("bands", "Bands", "The red, green and blue bands, counted from 1.")
    stack: bool = _option("flag", "Stack", "The scenes are dates of one place, and give one map.", False)
    keep_clouds: bool = _option("flag", "Map clouds too", "Ignore the product's quality band.", False)
    min_area: float | None = _option(
        "number", "Smallest patch (m²)", "Smaller patches, in square metres, join a neighbour.", least=0
    )
    min_confidence: float | None = _option(
        "number", "Lowest confidence", "Leave pixels below this, from 0 to 1, unclassified.", least=0, most=1
    )
    smooth: bool = _option("flag", "Smooth the polygons", "Give the polygons smooth, shared borders.", False)
    probabilities: bool = _option(
        "flag", "Write probabilities", "Also write each class's probability, as a band in percent.", False
    )
    detail: Literal["pixel", "chip"] | None = _option(
        "text",
        "Detail",
        "pixel for land cover, or chip for land use such as airports. A chip size or a paper's method "
        "implies chip.",
        choices=("pixel", "chip"),
    )
    chip_size: int | None = _option(
        "integer",
        "Chip size (pixels)",
        "A chip's side in pixels. By default it suits the ground resolution.",
        least=CHIP_SIZES[0],
        most=CHIP_SIZES[1],
    )
    method: str = _option("text", "Method", "The solver.", ADAPTIVE, choices=METHODS)
    model: str | Path | None = _option(
        "model",
        "Model",
        "The CLIP that reads the names, or a DSVA run. By default clip-b16 for pixels and clip for chips.",
    )
    second_model: str | Path | None = _option(
        "model", "Second model", "A second image encoder, or none. By default dinov2-small for pixels."
    )
    attention: str | Path | None = _option(
        "path",
        "Attention picture",
        "With a DSVA run, a PNG to write of where it sees each class's attributes.",
        reused=False,
    )
    precision: str = _option(
        "text",
        "Precision",
        "auto is checked int8 on a CPU and fp16 on a GPU.",
        "auto",
        choices=("auto", "fp32", "fp16", "int8"),
        reused=False,
    )
    device: str = _option("text", "Device", "auto, cpu, cuda, cuda:N or mps.", "auto", reused=False)
    scheduler: str | None = _option(
        "text", "Dask scheduler", "The address of a Dask cluster to spread the work over.", reused=False
    )
    seed: int = _option("integer", "Random seed", "The same seed makes the same choices.", 0, least=0)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Options:
        """From keyword arguments, of which None means the default."""
        from rsgeo.scene.memory import listed

        values: dict[str, Any] = {}
        for name, value in given.items():
            if name in ("labels", "output", "overwrite"):
                raise InputError(f"Give `{name}` to the Mapper's {'fit' if name == 'labels' else 'write'}.")
            if name not in OPTIONS:
                raise InputError(f"There is no option {name!r}. The options are {', '.join(OPTIONS)}.")
            if OPTIONS[name].several:
                values[name] = [item for item in listed(value) if not _is_none(item)]
            elif value is not None and not (OPTIONS[name].kind in ("path", "data") and _is_none(value)):
                values[name] = value
        return cls(**values)

    def __post_init__(self) -> None:
        for name, option in OPTIONS.items():
            if (value := getattr(self, name)) is not None:
                option.check(name, value)
        if self.chip_size is not None and self.detail == "pixel":
            raise InputError("`chip_size` is for chips, but `detail` is pixel. Leave one of the two out.")
        if self.level == "chip" and (self.stack or self.layer):
            raise InputError(
                "Chips are read from one image's colours. For `stack` or `layer`, set `detail` to pixel."
            )

    @property
    def level(self) -> str:
        """The detail. The papers' methods classify chips, and a chip size asks for them."""
        return self.detail or ("pixel" if self.method == ADAPTIVE and self.chip_size is None else "chip")


OPTIONS: dict[str, Option] = {one.name: one.metadata["option"] for one in fields(Options)}


def _is_none(item: Any) -> bool:
    return isinstance(item, str) and item.lower() == NONE

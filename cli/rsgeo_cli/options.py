"""Options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

from rsgeo.options import OPTIONS

_TYPES = {"integer": int, "number": float}
_METAVARS = {
    "integer": "N",
    "number": "X",
    "bands": "R,G,B",
    "path": "FILE",
    "data": "FILE",
    "model": "NAME|PATH",
}


def declared(*names: str) -> Callable[[Any], Any]:
    """Add these options of a map to a command. One that is not given is None, which a rerun may fill in."""

    def add(command: Any) -> Any:
        for name in reversed(names):
            option, flag = OPTIONS[name], name.replace("_", "-")
            shown = (
                ""
                if option.default in (None, ()) or option.kind == "flag"
                else f"  [default: {option.default}]"
            )
            command = click.option(
                f"--{flag}/--no-{flag}" if option.kind == "flag" else f"--{flag}",
                type=click.Choice(option.choices) if option.choices else _TYPES.get(option.kind),
                default=None,
                metavar=_METAVARS.get(option.kind),
                multiple=option.several,
                callback=_bands if option.kind == "bands" else None,
                help=option.help + shown,
            )(command)
        return command

    return add


def _bands(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    words = text.replace(",", " ").split()
    if len(words) != 3 or not all(word.isdecimal() for word in words):
        raise click.BadParameter(f"'{text}' is not three band numbers, such as 3,2,1.")
    return tuple(map(int, words))


as_json = click.option("--json", "as_json", is_flag=True, help="Print one result object on standard output.")
overwrite = click.option("--overwrite", is_flag=True, help="Replace earlier outputs.")
seed = click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help=OPTIONS["seed"].help)
device = click.option("--device", default="auto", show_default=True, help=OPTIONS["device"].help)
precision = click.option(
    "--precision",
    type=click.Choice(OPTIONS["precision"].choices),
    default="auto",
    show_default=True,
    help=OPTIONS["precision"].help,
)
model = click.option(
    "--model",
    metavar="NAME|PATH",
    default="clip",
    show_default=True,
    help="A name from `rsgeo models`, an open_clip name, or a file or folder.",
)

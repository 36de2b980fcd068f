"""`rsgeo regroup`: a finished map with fewer classes."""

from typing import Any

import click

import rsgeo
from rsgeo_cli import options
from rsgeo_cli.map import report


@click.command("regroup")
@click.argument("map")
@click.option(
    "--classes",
    metavar="FILE",
    help="A class list whose indented lines belong to the line above.  [default: the map's own groups]",
)
@click.option("-o", "--output", metavar="OUT.tif", help="[default: MAP.groups.tif]")
@options.overwrite
@options.declared("min_area", "smooth")
@options.as_json
def command(as_json: bool, smooth: bool | None, **arguments: Any) -> None:
    """Merge the classes of MAP, which may be another program's, into groups.

    \b
    rsgeo regroup map.tif --classes groups.txt -o simpler.tif
    """
    report(rsgeo.regroup(smooth=bool(smooth), **arguments), as_json)

"""`rsgeo change`."""

from dataclasses import replace
from typing import Any

import click

import rsgeo
from rsgeo_cli import map as map_command
from rsgeo_cli.console import print_json

MOST_LISTED = 20
FILES = ("table", "areas", "chart", "when")
EXAMPLES = """\b
Examples:
  rsgeo change 2020.tif 2024.tif -o where.tif
  rsgeo change 2020.tif 2024.tif --labels points.gpkg -o change.tif
  rsgeo change 2020.tif 2024.tif --labels change.before.gpkg --labels change.after.gpkg -o again.tif
  rsgeo change map2016.tif map2020.tif map2024.tif -o trend.tif
"""
_MAP_ONLY = ("scene", "output", "stack", "update", "parcels", "probabilities")
_OPTIONS = [option for option in map_command.command.params if option.name not in _MAP_ONLY]


@click.command(epilog=EXAMPLES, params=_OPTIONS)
@click.argument("dates", nargs=-1, required=True, metavar="FIRST SECOND [LATER]...")
@click.option("--labels-before", metavar="PATH", multiple=True, help="Labels of the first date only.")
@click.option("--labels-after", metavar="PATH", multiple=True, help="Labels of the last date only.")
@click.option("-o", "--output", metavar="OUT.tif", help="The change map.  [default: LAST.change.tif]")
def command(dates: tuple[str, ...], as_json: bool, **arguments: Any) -> None:
    """Map the change between images of one place, or between finished maps of it.

    With no classes, or with labels of `changed` and `unchanged` ground, OUT.tif is 1 for unchanged and 2 for
    changed. With other classes, each value above 1 is one change of class, OUT.csv has their hectares, and
    images also give OUT.before.tif and OUT.after.tif. Three dates or more add the areas by date, their
    chart, and the date of the last change.
    """
    result = rsgeo.map_change(list(dates), **arguments)
    files = {name: getattr(result, name) for name in FILES}
    if as_json:
        print_json(
            map_command.summary(result) | {n: path and str(path.absolute()) for n, path in files.items()}
        )
        return
    *maps, change = result.maps
    largest = sorted(change.areas, key=lambda area: -area.share)
    for made in (*maps, replace(change, areas=largest[:MOST_LISTED])):
        map_command.print_areas(made)
    for path in filter(None, files.values()):
        click.echo(f"Wrote {path}", err=True)

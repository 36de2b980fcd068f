"""`rsgeo map`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import rsgeo
from rsgeo.options import OPTIONS
from rsgeo_cli import options
from rsgeo_cli.console import print_json, print_table

if TYPE_CHECKING:
    from rsgeo.products import ClassArea
    from rsgeo.products.results import MapResult, SceneMap

EXAMPLES = """\b
Examples:
  rsgeo map scene.tif --classes new.txt --shots 4
  rsgeo map scene.tif --labels points.gpkg -o map.tif
  rsgeo map scene.tif --labels map.gpkg -o map.tif --overwrite
"""


@click.command(epilog=EXAMPLES)
@click.argument("scene", nargs=-1, required=True)
@click.option("--classes", metavar="FILE", help="The class list, one a line.  [default: the labels' classes]")
@click.option(
    "--labels",
    metavar="PATH",
    multiple=True,
    help="Points, polygons, a map's GeoPackage, a raster of codes, or a folder of images a class.",
)
@click.option(
    "-o", "--output", metavar="OUT.tif", help="A folder for separate scenes.  [default: SCENE.classes.tif]"
)
@options.overwrite
@options.declared(*OPTIONS)
@options.as_json
def command(as_json: bool, **arguments: Any) -> None:
    """Make a land-cover map of each SCENE: an image, a URL, or a folder or list of band files.

    Writes OUT.tif, OUT.confidence.tif, OUT.gpkg, OUT.png and OUT.rsgeo. --labels, --aoi, --mask and --layer
    may be repeated. With a map's GeoPackage as --labels, its settings are used again; `none` turns one off.
    """
    report(rsgeo.map_scene(**arguments), as_json)


def report(result: MapResult, as_json: bool) -> None:
    from rsgeo.products.areas import group_areas, summed_areas

    if as_json:
        print_json(summary(result))
    elif result.totals:
        total = summed_areas(result.legend, list(zip(*(made.areas for made in result.maps), strict=True)))
        _print_tables(total, group_areas(result.legend, total))
        written = [made.paths.classes for made in result.maps if not made.skipped]
        click.echo(f"Wrote {', '.join(map(str, [*written, result.totals]))}", err=True)
    else:
        for made in result.maps:
            print_areas(made)
    if result.failures:
        causes = "\n".join(failure.error for failure in result.failures)
        count = len(result.maps) + len(result.failures)
        raise rsgeo.InputError(f"{len(result.failures)} of {count} scenes could not be mapped.\n{causes}")


def summary(result: MapResult) -> dict[str, Any]:
    return {
        "maps": [
            {
                "scene": made.scene,
                **{name: str(path.absolute()) for name, path in _written(made).items()},
                "areas": _described(made.areas),
                "groups": _described(made.groups),
                "skipped": made.skipped,
            }
            for made in result.maps
        ],
        "totals": result.totals and str(result.totals.absolute()),
        "failures": [asdict(failure) for failure in result.failures],
        "legend": [
            {"name": c.name, "code": c.code, "colour": "#" + bytes(c.colour).hex()}
            | ({"group": c.group} if c.group else {})
            for c in result.legend
        ],
        "shots": asdict(result.shots),
    }


def print_areas(made: SceneMap) -> None:
    _print_tables(made.areas, made.groups)
    click.echo(f"Wrote {', '.join(map(str, _written(made).values()))}", err=True)


def _print_tables(classes: list[ClassArea], groups: list[ClassArea]) -> None:
    for title, areas in (("Class", classes), ("Group", groups)):
        if rows := [(a["name"], a["code"], a["area"], f"{a['share']:.1%}") for a in _described(areas)]:
            print_table([title, "Value", "Area", "Share"], rows)


def _described(areas: list[ClassArea]) -> list[dict[str, Any]]:
    """With `area` as a text, in a unit that suits them."""
    from rsgeo.products.areas import area_unit

    unit = area_unit(area.area_m2 for area in areas)
    return [
        asdict(a) | {"area": f"{unit.figure(a.area_m2)} {unit.name}" if unit else f"{a.pixels:,} pixels"}
        for a in areas
    ]


def _written(made: SceneMap) -> dict[str, Path]:
    return {name: path for name, path in made.paths.named.items() if path.exists()}

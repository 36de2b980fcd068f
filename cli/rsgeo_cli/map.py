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
    from rsgeo.products.results import MapResult, SceneMap

FILES = ("classes", "confidence", "geopackage", "picture", "classifier")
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
    "-o", "--output", metavar="OUT.tif", help="A folder for several scenes.  [default: SCENE.classes.tif]"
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
    if as_json:
        print_json(summary(result))
    else:
        for made in result.maps:
            print_areas(made)
    if result.failures:
        causes = "\n".join(failure.error for failure in result.failures)
        total = len(result.maps) + len(result.failures)
        raise rsgeo.InputError(f"{len(result.failures)} of {total} scenes could not be mapped.\n{causes}")


def summary(result: MapResult) -> dict[str, Any]:
    return {
        "maps": [
            {
                "scene": made.scene,
                **{name: str(path.absolute()) for name, path in _written(made).items()},
                "areas": [asdict(area) for area in made.areas],
            }
            for made in result.maps
        ],
        "failures": [asdict(failure) for failure in result.failures],
        "legend": [
            {"name": c.name, "code": c.code, "colour": "#" + bytes(c.colour).hex()} for c in result.legend
        ],
        "shots": asdict(result.shots),
    }


def print_areas(made: SceneMap) -> None:
    from rsgeo.products.areas import area_unit

    unit = area_unit(area.area_m2 for area in made.areas)
    print_table(
        ["Class", "Value", f"Area ({unit.name})" if unit else "Pixels", "Share"],
        [
            (
                a.name,
                a.code,
                f"{(a.area_m2 or 0) / unit.m2:,.2f}" if unit else f"{a.pixels:,}",
                f"{a.share:.1%}",
            )
            for a in made.areas
        ],
    )
    click.echo(f"Wrote {', '.join(map(str, _written(made).values()))}", err=True)


def _written(made: SceneMap) -> dict[str, Path]:
    """A change map has no classifier."""
    return {name: path for name, path in zip(FILES, made.paths.all, strict=True) if path.exists()}

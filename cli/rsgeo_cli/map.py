"""`rsgeo map`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import rsgeo
from rsgeo_cli import options
from rsgeo_cli.console import print_json, print_table

if TYPE_CHECKING:
    from rsgeo.products.results import MapResult, SceneMap

METHODS = ("lc-tim-adaptive", "lc-tim", "tim++", "transclip", "lp++", "zero-shot")
FILES = ("classes", "confidence", "geopackage", "picture", "classifier")
EXAMPLES = """\b
Examples:
  rsgeo map scene.tif --classes new.txt --shots 4
  rsgeo map scene.tif --labels points.gpkg -o map.tif
  rsgeo map scene.tif --labels map.gpkg -o map.tif --overwrite
"""


def _bands(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    words = text.replace(",", " ").split()
    if len(words) != 3 or not all(word.isdecimal() for word in words):
        raise click.BadParameter(f"'{text}' is not three band numbers, such as 3,2,1.")
    return tuple(map(int, words))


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
    "--classifier", metavar="FILE.rsgeo", help="Map with what an earlier map learnt. Labels add to it."
)
@click.option("--label-field", metavar="NAME", help="The labels' field that holds the class.")
@click.option(
    "--shots",
    type=int,
    metavar="N",
    help="Use at most N labels a class. Without --labels the model picks N itself; 0 uses names alone.",
)
@click.option(
    "-o", "--output", metavar="OUT.tif", help="A folder for several scenes.  [default: SCENE.classes.tif]"
)
@options.overwrite
@click.option(
    "--detail",
    type=click.Choice(["pixel", "chip"]),
    help="pixel for land cover, chip for land use such as airports.  "
    "[default: pixel; chip with --chip-size or a paper's method]",
)
@click.option("--chip-size", type=int, metavar="PX", help="A chip's side.  [default: by ground resolution]")
@click.option(
    "--rgb", metavar="R,G,B", callback=_bands, help="The red, green and blue bands, counted from 1."
)
@click.option("--aoi", metavar="FILE", multiple=True, help="Map only inside these polygons.")
@click.option(
    "--mask", metavar="FILE", multiple=True, help="Leave out polygons, a raster's non-zero pixels, or clouds."
)
@click.option(
    "--layer", metavar="FILE", multiple=True, help="Also use height, an index, radar or embeddings."
)
@click.option("--stack/--no-stack", default=None, help="The scenes are dates of one place, and give one map.")
@click.option("--keep-clouds/--no-keep-clouds", default=None, help="Ignore the product's quality band.")
@click.option("--smooth/--no-smooth", default=None, help="Give the polygons smooth, shared borders.")
@click.option("--min-area", type=float, metavar="M2", help="Merge smaller patches into their surroundings.")
@click.option("--min-confidence", type=float, metavar="P", help="Leave pixels below P (0 to 1) unclassified.")
@click.option(
    "--model",
    metavar="NAME|PATH",
    help="The CLIP that reads the names, or a DSVA run.  [default: clip for chips, clip-b16 for pixels]",
)
@click.option(
    "--second-model", metavar="NAME|none", help="A second image encoder.  [default: dinov2-small for pixels]"
)
@click.option("--method", type=click.Choice(METHODS), help=f"The solver.  [default: {METHODS[0]}]")
@click.option(
    "--attention", metavar="PNG", help="With a DSVA run, save where it sees each class's attributes."
)
@options.precision
@options.device
@click.option("--scheduler", metavar="ADDRESS", help="Spread the work over this Dask cluster.")
@click.option("--seed", type=click.IntRange(0), help="Seed of random choices.  [default: 0]")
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

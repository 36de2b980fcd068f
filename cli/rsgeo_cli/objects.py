"""`rsgeo objects`."""

from typing import Any

import click

import rsgeo
from rsgeo_cli import options
from rsgeo_cli.console import print_json, print_table

EXAMPLES = """\b
Examples:
  rsgeo objects scene.tif --labels examples.gpkg --square -o objects.gpkg
  rsgeo objects scene.tif --labels objects.gpkg -o objects.gpkg --overwrite
"""


@click.command(epilog=EXAMPLES)
@click.argument("scene")
@click.option(
    "--labels",
    metavar="PATH",
    multiple=True,
    required=True,
    help="Outlines, boxes or points of a few objects a class, or an earlier OUT.gpkg. May be repeated.",
)
@click.option("--square", is_flag=True, help="Give buildings straight walls and true corners.")
@click.option(
    "--min-confidence",
    default=0.5,
    show_default=True,
    metavar="X",
    help="From 0 to 1. Lower finds more objects, and more wrong ones.",
)
@click.option("-o", "--output", metavar="OUT.gpkg", help="[default: SCENE.objects.gpkg]")
@options.overwrite
@options.declared(
    "label_field", "aoi", "mask", "layer", "rgb", "keep_clouds", "precision", "device", "scheduler"
)
@options.as_json
def command(
    scene: str,
    labels: tuple[str, ...],
    square: bool,
    min_confidence: float,
    output: str | None,
    overwrite: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Outline and count the objects in SCENE that are like a few examples.

    Labels of the class `other` mark what is not wanted. In OUT.gpkg, set an object's review to accepted or
    rejected, and pass the file as --labels to teach the next run.
    """
    result = rsgeo.Mapper(scene, **given).write_objects(
        output, overwrite, examples=labels, square=square, min_confidence=min_confidence
    )
    if as_json:
        print_json({"output": str(result.path.absolute()), "counts": result.counts})
        return
    print_table(["Class", "Objects"], [(name, f"{count:,}") for name, count in result.counts.items()])
    click.echo(f"Wrote {result.path}", err=True)

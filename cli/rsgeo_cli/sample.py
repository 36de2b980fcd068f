"""`rsgeo sample`: draw random points with which to check a map."""

from dataclasses import asdict

import click

from rsgeo_cli import options
from rsgeo_cli.console import print_json, print_table


@click.command("sample")
@click.argument("map_path", metavar="MAP")
@click.option("-n", "size", type=int, help="Number of points.  [default: 300, or 20 a class if that is more]")
@click.option("-o", "--output", metavar="POINTS.gpkg", help="[default: <map>.sample.gpkg]")
@options.seed
@options.overwrite
@options.as_json
def command(
    map_path: str, size: int | None, output: str | None, seed: int, overwrite: bool, as_json: bool
) -> None:
    """Draw a stratified random sample of a map or a folder of maps, ready to fill in.

    \b
    rsgeo sample scene.classes.tif -n 300 -o points.gpkg
    rsgeo assess scene.classes.tif --reference points.gpkg
    """
    from rsgeo.accuracy import sample

    result = sample(map_path, size, output=output, seed=seed, overwrite=overwrite)
    if as_json:
        print_json(asdict(result))
    else:
        print_table(
            ["Class", "Share", "Points"], [(s.name, f"{s.share:.1%}", s.points) for s in result.strata]
        )
    click.echo(
        f"Wrote {result.output}. Fill in `class` in the order of `number`, then pass the file to "
        "`rsgeo assess` as --reference.",
        err=True,
    )

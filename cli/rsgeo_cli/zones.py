"""`rsgeo zones`: a map's classes by district or parcel."""

from pathlib import Path

import click

import rsgeo
from rsgeo_cli import options
from rsgeo_cli.console import print_json


@click.command("zones")
@click.argument("map_path", metavar="MAP")
@click.argument("zones")
@click.option(
    "-o", "--output", metavar="ZONES.gpkg", help="[default: <map>.zones.gpkg, unless --csv is given]"
)
@click.option("--csv", metavar="FILE.csv", help="Write the table without its geometry.")
@options.overwrite
@options.as_json
def command(
    map_path: str, zones: str, output: str | None, csv: str | None, overwrite: bool, as_json: bool
) -> None:
    """Give the area and share of each class in each polygon of ZONES.

    MAP may be a folder of maps, or the GeoPackage of `rsgeo objects`, whose objects are then counted.

    \b
    rsgeo zones scene.classes.tif parcels.shp -o parcels.gpkg --csv parcels.csv
    """
    if output is None and csv is None:
        path = Path(map_path.partition("|")[0]).expanduser()
        output = str(path / "zones.gpkg" if path.is_dir() else path.with_suffix(".zones.gpkg"))
    table = rsgeo.zones(map_path, zones, output=output, csv=csv, overwrite=overwrite)
    if as_json:
        print_json({"output": output, "csv": csv, "zones": len(table)})
    click.echo(f"Wrote {', '.join(filter(None, (output, csv)))}", err=True)

"""`rsgeo assess`: the accuracy of a map, and its report."""

from typing import TYPE_CHECKING, Any

import click

from rsgeo_cli import options
from rsgeo_cli.console import print_json, print_table

if TYPE_CHECKING:
    from rsgeo.accuracy import Assessment, ObjectAssessment

WIDEST_MATRIX = 15


@click.command("assess")
@click.argument("map_path", metavar="MAP")
@click.option("--reference", metavar="FILE", help="Points, polygons or a raster with the true classes.")
@click.option("--field", metavar="NAME", help="The reference's class field, if it cannot be told.")
@click.option("-o", "--output", metavar="REPORT.html", help="Write a report that needs no other file.")
@click.option("--csv", metavar="FILE.csv", help="Write the figures, and the matrix to FILE.matrix.csv.")
@click.option(
    "--image", metavar="SCENE", multiple=True, help="The report's image, if it has moved or is a URL."
)
@options.overwrite
@options.as_json
def command(map_path: str, as_json: bool, **settings: Any) -> None:
    """Measure the accuracy of a map, a folder of maps or found objects.

    \b
    rsgeo assess scene.classes.tif --reference points.gpkg -o report.html
    rsgeo assess maps/ -o report.html
    rsgeo assess objects.gpkg --reference outlines.gpkg
    """
    if settings["reference"] is None and settings["output"] is None and settings["csv"] is None:
        raise click.UsageError("Give --reference to measure accuracy, or -o for a report without it.")
    from rsgeo.accuracy import ObjectAssessment, assess

    result = assess(map_path, **settings)
    if as_json:
        print_json(result.as_dict())
    elif isinstance(result, ObjectAssessment):
        _print_objects(result)
    elif result.reference:
        _print_matrix(result)
        _print_figures(result, "Class")
        if result.groups:
            click.echo()
            _print_figures(result.groups, "Group")
    if written := [path for path in (getattr(result, "report", None), *result.tables) if path]:
        click.echo(f"Wrote {', '.join(map(str, written))}", err=True)


def _print_objects(result: ObjectAssessment) -> None:
    from rsgeo.accuracy.report import format_figure

    rows = [
        [c.name, c.found, c.reference_count, c.matched, *map(format_figure, (c.precision, c.recall, c.f1))]
        for c in (*result.classes, result.total)
    ]
    print_table(["Class", "Found", "Reference", "Matched", "Precision %", "Recall %", "F1 %"], rows)


def _print_matrix(result: Assessment) -> None:
    if len(result.classes) > WIDEST_MATRIX:
        click.echo("The confusion matrix is too wide to print. --csv and -o write it.\n")
        return
    click.echo(f"Confusion matrix, in {result.unit}. Rows are the map, and columns the reference.")
    names = [f"{number} {entry.name}" for number, entry in enumerate(result.classes, 1)]
    print_table(
        ["Map \\ reference", *(str(number) for number in range(1, len(names) + 1))],
        [[name, *(f"{count:,}" for count in row)] for name, row in zip(names, result.counts, strict=True)],
    )
    click.echo()


def _print_figures(result: Assessment, level: str) -> None:
    from rsgeo.accuracy.report import format_area
    from rsgeo.accuracy.report import format_figure as figure
    from rsgeo.products.areas import area_unit

    rows = [
        [
            c.name,
            figure(c.users_accuracy, c.users_accuracy_margin),
            figure(c.producers_accuracy, c.producers_accuracy_margin),
            figure(c.f1),
            figure(c.iou),
        ]
        for c in result.classes
    ]
    print_table([level, "User's %", "Producer's %", "F1 %", "IoU %"], rows)
    click.echo()
    if result.no_estimates_because:
        click.echo(f"No error-adjusted areas: {result.no_estimates_because}")
    elif unit := area_unit(c.mapped_area_m2 for c in result.classes):
        rows = [
            [
                c.name,
                format_area(c.mapped_area_m2, unit),
                format_area(c.adjusted_area_m2, unit, c.adjusted_area_margin_m2),
            ]
            for c in result.classes
        ]
        print_table([level, f"Mapped {unit.name}", f"Error-adjusted {unit.name}"], rows)
    else:
        rows = [
            [c.name, figure(c.mapped_share), figure(c.adjusted_share, c.adjusted_share_margin)]
            for c in result.classes
        ]
        print_table([level, "Mapped %", "Error-adjusted %"], rows)
    weighted = ", weighted by area; ± is a 95% interval" * (result.weighting == "area")
    click.echo(
        f"\nOverall accuracy {figure(result.overall_accuracy, result.overall_accuracy_margin)}%, "
        f"mean IoU {figure(result.mean_iou)}% ({result.compared:,} {result.unit}{weighted})"
    )

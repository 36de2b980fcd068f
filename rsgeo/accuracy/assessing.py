"""`assess`: from a map and a reference to figures, tables and the report."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import geopandas as gpd

from rsgeo.accuracy.assessment import Assessment, summarise
from rsgeo.accuracy.mapped import Mapped
from rsgeo.accuracy.references import IN_MEMORY, Comparison, compare
from rsgeo.accuracy.views import gather_report, open_image
from rsgeo.core.errors import InputError, in_python_terms
from rsgeo.core.staging import staged
from rsgeo.products.paths import output_path
from rsgeo.products.report import render_report
from rsgeo.vectors import Source

log = logging.getLogger(__name__)


@in_python_terms
def assess(
    map: str | Path,
    reference: str | Path | gpd.GeoDataFrame | None = None,
    *,
    field: str | None = None,
    output: str | Path | None = None,
    csv: str | Path | None = None,
    image: Sequence[str | Path] | str | Path = (),
    overwrite: bool = False,
) -> Assessment:
    """Compare a map with reference points, polygons or a raster: a file or a GeoDataFrame.

    `field` names the column that holds the features' classes.
    `output` is an HTML report, which shows `image` or else the scene that the map names. `csv` takes the
    figures by class, with the confusion matrix beside it as `<csv>.matrix.csv`.
    """
    mapped = Mapped(map)
    report, figures = output_path(output, "-o", ".html", ".htm"), output_path(csv, "--csv", ".csv")
    tables = [figures, figures.with_suffix(".matrix.csv")] if figures else []
    targets = [report, *tables] if report else tables
    if isinstance(reference, str | Path):
        name, inputs = str(reference), [*mapped.file.files, *Source.parse(reference).files]
    elif reference is None or isinstance(reference, gpd.GeoDataFrame):
        name, inputs = IN_MEMORY, [*mapped.file.files]
    else:
        raise InputError(f"reference is a {type(reference).__name__}. Give a GeoDataFrame or a file's path.")
    with staged(targets, overwrite=overwrite, inputs=inputs) as drafts:
        if reference is None:
            comparison = Comparison(
                [c.name for c in mapped.legend], no_estimates_because="no reference was given."
            )
        else:
            comparison = compare(mapped, reference, field)
        assessment = summarise(mapped, comparison, None if reference is None else name)
        for note in assessment.notes:
            log.info(note)
        if figures:
            assessment.write_figures(drafts[-2])
            assessment.write_matrix(drafts[-1])
        if report:
            scene = open_image(mapped, [image] if isinstance(image, str | Path) else image)
            drafts[0].write_text(render_report(gather_report(mapped, scene), assessment.as_dict()), "utf-8")
    return replace(assessment, report=report, tables=tuple(tables))

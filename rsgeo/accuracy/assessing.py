"""`assess`: from a map and a reference to figures, tables and the report."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import geopandas as gpd

from rsgeo.accuracy.assessment import Assessment, summarise
from rsgeo.accuracy.detection import ObjectAssessment, holds_objects, score_objects
from rsgeo.accuracy.mapset import MapSet
from rsgeo.accuracy.method import describe_method
from rsgeo.accuracy.references import Comparison, compare
from rsgeo.accuracy.report import render_report
from rsgeo.accuracy.views import gather_report
from rsgeo.core.errors import InputError, hiding_credentials
from rsgeo.core.staging import staged
from rsgeo.products.paths import output_path
from rsgeo.vectors import Source

log = logging.getLogger(__name__)


@hiding_credentials
def assess(
    map: str | Path,
    reference: str | Path | gpd.GeoDataFrame | None = None,
    *,
    field: str | None = None,
    output: str | Path | None = None,
    csv: str | Path | None = None,
    image: Sequence[str | Path] | str | Path = (),
    overwrite: bool = False,
) -> Assessment | ObjectAssessment:
    """Compare a map with reference points, polygons or a raster: a file or a GeoDataFrame.

    `map` is a GeoTIFF, a folder of them, or the GeoPackage of `rsgeo objects`, which is scored by object.
    `field` names the column that holds the features' classes.
    `output` is an HTML report, which shows `image` or else the scene that the map names. `csv` takes the
    figures by class, with the confusion matrix beside it as `<csv>.matrix.csv`.
    """
    report, figures = output_path(output, "`output`", ".html", ".htm"), output_path(csv, "`csv`", ".csv")
    if isinstance(reference, str | Path):
        name, inputs = str(reference), Source.parse(reference).files
    elif reference is None or isinstance(reference, gpd.GeoDataFrame):
        name, inputs = "the reference table", ()
    else:
        raise InputError(f"reference is a {type(reference).__name__}. Give a GeoDataFrame or a file's path.")
    if holds_objects(map):
        if reference is None or report:
            raise InputError(
                "Objects are scored against a `reference`, and have no report. `csv` saves the figures."
            )
        with staged([figures] if figures else [], overwrite=overwrite, inputs=inputs) as drafts:
            scores = score_objects(map, reference, name, field)
            for draft in drafts:
                scores.write_figures(draft)
        for note in scores.notes:
            log.info(note)
        return replace(scores, tables=(figures,) if figures else ())
    maps = MapSet(map)
    tables = [figures, figures.with_suffix(".matrix.csv")] if figures else []
    with staged(
        [report, *tables] if report else tables, overwrite=overwrite, inputs=[*maps.files, *inputs]
    ) as drafts:
        if reference is None:
            nothing = Comparison(
                [c.name for c in maps.legend], no_estimates_because="no reference was given."
            )
            assessment = summarise(maps, nothing, None)
        else:
            assessment = summarise(maps, compare(maps, reference, name, field), name)
        assessment = replace(assessment, method=describe_method(maps, assessment))
        for note in assessment.notes:
            log.info(note)
        if figures:
            assessment.write_figures(drafts[-2])
            assessment.write_matrix(drafts[-1])
        if report:
            shown = gather_report(maps, [image] if isinstance(image, str | Path) else image)
            drafts[0].write_text(render_report(shown, assessment.as_dict()), "utf-8")
    return replace(assessment, report=report, tables=tuple(tables))

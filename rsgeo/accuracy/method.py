"""A paragraph that says how a map was made and checked, to paste into another document."""

from collections.abc import Iterable, Sequence
from pathlib import PureWindowsPath
from typing import Any

import pyproj

from rsgeo.accuracy.assessment import Assessment
from rsgeo.accuracy.mapset import MapSet
from rsgeo.accuracy.report import format_figure
from rsgeo.core.legend import grouped
from rsgeo.labels.rasters import is_sample

MOST_NAMED = 6


def describe_method(maps: MapSet, assessment: Assessment) -> str:
    """It names files without their folders, and says only what the maps record."""
    settings = [mapped.file.settings for mapped in maps.maps]
    sentences = [
        _data(maps, settings),
        _classifier(maps, settings),
        _finishing(settings),
        _accuracy(assessment),
    ]
    versions = {f"{name} {number}": None for m in maps.maps for name, number in m.file.versions.items()}
    if versions:
        sentences.append(f"Software: {', '.join(versions)}.")
    return " ".join(filter(None, sentences))


def _data(maps: MapSet, settings: Sequence[dict[str, Any]]) -> str:
    text = f"Land cover was mapped in {len(maps.legend)} classes"
    if any(entry.group for entry in maps.legend):
        text += f", which form {len(grouped(maps.legend)[0])} groups,"
    if scenes := _files(scene for one in settings for scene in one.get("scene", ())):
        text += f" from {scenes}"
    if dates := sorted({date for one in settings for date in one.get("dates", ())}):
        many = len(dates) > MOST_NAMED
        text += (
            f", acquired between {dates[0]} and {dates[-1]}" if many else f", acquired on {_listed(dates)}"
        )
    text = text.removesuffix(",") + "."
    if sizes := [f"{float(f'{grid.resolution:.3g}'):g} m" for grid in maps.grids if grid.resolution]:
        systems = _listed(pyproj.CRS.from_user_input(grid.crs).name for grid in maps.grids)
        text += f" Pixels measure {_listed(sizes)}, in {systems}."
    return text


def _classifier(maps: MapSet, settings: Sequence[dict[str, Any]]) -> str:
    if not (methods := _listed(one.get("method") for one in settings)):
        return ""
    text = f"The image was classified by the method {methods}"
    if models := _listed(one.get(key) for one in settings for key in ("model", "second_model", "dsva")):
        text += f", with features from {models}"
    # Each map of a batch carries all of its labels.
    shots = max((m.shots[m.shots["source"] != "model"] for m in maps.maps), key=len)
    sampled, options = is_sample(shots), _options(settings)
    count = max(int(sum(~sampled)), 0 if sampled.any() else max(one.get("shots", 0) for one in settings))
    teachers = [
        f"{count:,} labelled example{'s' * (count > 1)}" * bool(count),
        f"{shots.geometry[sampled].count_geometries().sum():,} pixels drawn from a map or raster of labels"
        * bool(sampled.any()),
        f"the saved classifier {_files([options.get('classifier')])}" * ("classifier" in options),
        f"the earlier map {_files([options.get('update')])}" * ("update" in options),
    ]
    return f"{text}. It learnt from {_listed(teachers) or 'the names of the classes alone'}."


def _finishing(settings: Sequence[dict[str, Any]]) -> str:
    options, sentences = _options(settings), []
    if area := options.get("min_area"):
        sentences.append(f"Patches under {area:,g} m² were merged into their neighbours.")
    if options.get("min_confidence"):
        sentences.append("Pixels of low confidence were left unclassified.")
    return " ".join(sentences)


def _accuracy(result: Assessment) -> str:
    if result.reference is None:
        return "Its accuracy has not been assessed."
    levels = (
        [(result, " for the classes"), (result.groups, " for the groups")]
        if result.groups
        else [(result, "")]
    )
    figures = _listed(
        f"{format_figure(level.overall_accuracy, level.overall_accuracy_margin)}%{what}"
        for level, what in levels
    )
    if result.weighting == "area":
        return (
            f"A stratified random sample of {result.compared:,} points, weighted by area, gave an overall "
            f"accuracy of {figures} (± is the 95% interval)."
        )
    return (
        f"Against {result.compared:,} reference {result.unit}, which are not known to be a random sample, "
        f"the overall accuracy was {figures}."
    )


def _options(settings: Sequence[dict[str, Any]]) -> dict[str, Any]:
    return {name: value for one in settings for name, value in one.get("run", {}).get("options", {}).items()}


def _files(paths: Iterable[object]) -> str:
    return _listed(PureWindowsPath(str(path).partition("?")[0]).name for path in paths)


def _listed(items: Iterable[str | None]) -> str:
    """The distinct items as "a, b and c"."""
    texts = [text for text in dict.fromkeys(items) if text]
    if len(texts) > MOST_NAMED:
        texts[MOST_NAMED - 1 :] = [f"{len(texts) - MOST_NAMED + 1:,} more"]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))

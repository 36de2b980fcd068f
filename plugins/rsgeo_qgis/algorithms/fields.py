"""The kinds of field, and fields that several algorithms have."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Sequence

from qgis.core import (
    QgsProcessingParameterBoolean,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterMapLayer,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
)

from .. import enums
from .base import Algorithm

OPTIONS = json.loads((Path(__file__).parents[1] / "options.json").read_text(encoding="utf-8"))
"""The options of a map, as the engine declares them."""
LEGENDS = ("worldcover", "dynamic-world", "corine")


def number(
    name: str, label: str, kind: object, least: float | None, most: float | None = None
) -> QgsProcessingParameterNumber:
    parameter = QgsProcessingParameterNumber(name, label, kind, optional=True, minValue=least or 0)
    if most is not None:
        parameter.setMaximum(most)
    return parameter


def count(name: str, label: str, least: int = 1) -> QgsProcessingParameterNumber:
    return number(name, label, enums.INTEGER, least)


def amount(name: str, label: str, most: float | None = None) -> QgsProcessingParameterNumber:
    return number(name, label, enums.DOUBLE, 0, most)


def text(name: str, label: str) -> QgsProcessingParameterString:
    return QgsProcessingParameterString(name, label, optional=True)


def lines(name: str, label: str, optional: bool = True) -> QgsProcessingParameterString:
    return QgsProcessingParameterString(name, label, multiLine=True, optional=optional)


def choice(name: str, label: str, choices: Sequence[str]) -> QgsProcessingParameterEnum:
    return QgsProcessingParameterEnum(name, label, list(choices), optional=True, usesStaticStrings=True)


def tick(name: str, label: str) -> QgsProcessingParameterBoolean:
    return QgsProcessingParameterBoolean(name, label, False)


def file(name: str, label: str, patterns: str = "*.txt *.csv *.tsv") -> QgsProcessingParameterFile:
    return QgsProcessingParameterFile(
        name, label, optional=True, fileFilter=f"{label} ({patterns});;All files (*)"
    )


def extra_output(name: str, label: str, ending: str) -> QgsProcessingParameterFileDestination:
    """A file that is written only if the user names it."""
    kind = f"{ending.upper()} files (*.{ending})"
    return QgsProcessingParameterFileDestination(name, label, kind, optional=True, createByDefault=False)


def folder(name: str, label: str, optional: bool = True) -> QgsProcessingParameterFile:
    return QgsProcessingParameterFile(name, label, enums.FOLDER, optional=optional)


def raster(name: str, label: str, optional: bool = True) -> QgsProcessingParameterRasterLayer:
    return QgsProcessingParameterRasterLayer(name, label, optional=optional)


def rasters(name: str, label: str) -> QgsProcessingParameterMultipleLayers:
    return QgsProcessingParameterMultipleLayers(name, label, enums.RASTERS, optional=True)


def layers(name: str, label: str) -> QgsProcessingParameterMultipleLayers:
    return QgsProcessingParameterMultipleLayers(name, label, enums.LAYERS, optional=True)


def raster_or_polygons(name: str, label: str) -> QgsProcessingParameterMapLayer:
    return QgsProcessingParameterMapLayer(name, label, optional=True, types=[enums.RASTERS, enums.POLYGONS])


def polygons(name: str, label: str, optional: bool = True) -> QgsProcessingParameterFeatureSource:
    return QgsProcessingParameterFeatureSource(name, label, [enums.POLYGONS], optional=optional)


def features(name: str, label: str, optional: bool = True) -> QgsProcessingParameterFeatureSource:
    return QgsProcessingParameterFeatureSource(name, label, [enums.POINTS, enums.POLYGONS], optional=optional)


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def _declared_field(option: str) -> Any:
    declared = OPTIONS[option]
    name, label, kind = option.upper(), declared["label"], declared["kind"]
    special = {
        "aoi": lambda: polygons("AREA", label),
        "attention": lambda: extra_output(name, label, "png"),
        "classifier": lambda: file(name, label, "*.rsgeo"),
        "label_field": lambda: QgsProcessingParameterField(name, label, None, "LABELS", optional=True),
        "layer": lambda: rasters("LAYERS", label),
        "update": lambda: raster_or_polygons(name, label),
    }
    if option in special:
        return special[option]()
    if declared["choices"]:
        return choice(name, label, declared["choices"])
    if kind in ("integer", "number"):
        numbers = enums.INTEGER if kind == "integer" else enums.DOUBLE
        return number(name, label, numbers, declared["least"], declared["most"])
    return {"flag": tick, "data": polygons}.get(kind, text)(name, label)


def add_declared(algorithm: Algorithm, *options: str, advanced: bool = False) -> None:
    """Add a field for each of these options, with the engine's label, tip, choices and limits."""
    for option in options:
        default = OPTIONS[option]["default"]
        tip = OPTIONS[option]["help"] + (f" The default is {default}." if default else "")
        algorithm.add(_declared_field(option), tip, flag(option), advanced)
        if option == "model":
            tip = "The folder that a trainer wrote, in place of a model's name."
            algorithm.add(folder("MODEL_FOLDER", "Trained model"), tip, "--model", advanced)


def add_model(algorithm: Algorithm, *options: str) -> None:
    """For the commands whose model is one CLIP, whatever the detail."""
    add_declared(algorithm, "model", "device", *options, advanced=True)
    algorithm.parameterDefinition("MODEL").setHelp("A name such as clip, clip-b16, georsclip or remoteclip.")


def add_names(algorithm: Algorithm, optional: bool = True) -> None:
    algorithm.add(
        lines("NAMES", "Class names", optional),
        "One class a line, or all on one line with commas between them. English works best. Indented lines "
        "form a group. A line may add a code, a colour and a description: Wald | 311 | #2f7d3b | forest",
    )


def add_classes(algorithm: Algorithm) -> None:
    add_names(algorithm)
    algorithm.add(
        file("CLASSES", "Class list", "*.txt *.csv *.tsv *.qml *.clr *.tif"),
        "In place of typed names: a list of classes, a QGIS style, a colour map or an earlier map.",
        "--classes",
    )
    algorithm.add(
        choice("LEGEND", "Standard legend", LEGENDS),
        "In place of typed names: a published legend, with its codes and colours.",
        "--classes",
        advanced=True,
    )


def add_labels(algorithm: Algorithm, tip: str) -> None:
    algorithm.add(features("LABELS", "Examples"), tip, "--labels")
    add_declared(algorithm, "label_field")


def add_vocabulary(algorithm: Algorithm) -> None:
    algorithm.add(
        file("VOCABULARY", "Own attributes"),
        "A CSV with the columns group and attribute, or one attribute a line.",
        "--vocabulary",
        advanced=True,
    )


def add_overwrite(algorithm: Algorithm, what: str) -> None:
    algorithm.add(
        tick("OVERWRITE", f"Replace an earlier {what}"),
        f"Without this, an existing {what} is left as it is.",
        "--overwrite",
    )

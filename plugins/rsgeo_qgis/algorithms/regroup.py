"""rsgeo:regroup"""

from __future__ import annotations

from functools import partial

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputFile,
    QgsProcessingOutputVectorLayer,
    QgsProcessingParameterRasterDestination,
)

from .. import enums, results
from ..rasters import Raster
from . import fields
from .base import Parameters
from .classes import CommandWithClasses


class Regroup(CommandWithClasses):
    NAME = "regroup"
    TITLE = "Regroup classes"
    GROUP = "Mapping"
    HELP = """Merges the classes of a finished map, from rsgeo or another program, into groups. Type each
    group's name, and its classes indented on the lines below it. The groups are numbered in that order.

    A map that was made from grouped classes needs no list."""
    COMMAND = ("regroup",)
    BESIDE = results.BESIDE
    NEEDS_CLASSES = False

    def define(self) -> None:
        self.add(fields.raster("INPUT", "Map", False), "A raster of classes.")
        self.add(fields.lines("NAMES", "Groups"), "Indented lines belong to the line above.")
        self.add(fields.file("CLASSES", "List of groups"), "In place of typed groups: a file.", "--classes")
        fields.add_declared(self, "min_area", "smooth")
        self.add(
            QgsProcessingParameterRasterDestination("OUTPUT", "Regrouped map"),
            "A GeoTIFF. A GeoPackage and a picture are written beside it.",
        )
        self.addOutput(QgsProcessingOutputVectorLayer("POLYGONS", "Group polygons", enums.POLYGONS))
        self.addOutput(QgsProcessingOutputFile("PICTURE", "Picture"))

    def read_inputs(self, parameters: Parameters, context: QgsProcessingContext) -> list[Raster | str]:
        return [self.value("INPUT", parameters, context)]

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        (files,) = self.run_engine(feedback)["maps"]
        results.log_areas(files, feedback)
        name = self.result_name("Groups")
        self.load_output(context, partial(results.show, name=name, files=files, editable=False))
        return {
            "OUTPUT": files["classes"],
            "POLYGONS": f"{files['geopackage']}|layername=classes",
            "PICTURE": files["picture"],
        }

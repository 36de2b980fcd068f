"""rsgeo:zones"""

from __future__ import annotations

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingParameterVectorDestination,
)

from .. import enums
from ..rasters import Raster
from . import fields
from .base import Parameters
from .finished import CommandOnMap


class Zones(CommandOnMap):
    NAME = "zones"
    TITLE = "Sum up a map by zones"
    GROUP = "Mapping"
    HELP = """Gives each district or parcel the area and share of every class, the class that covers most,
    the mean confidence and the unclassified share. For found objects, it gives their numbers.
    The zones keep their own fields."""
    COMMAND = ("zones",)

    def define(self) -> None:
        self.define_map(objects=True)
        self.add(fields.polygons("ZONES", "Zones", False), "Polygons.")
        self.add(
            QgsProcessingParameterVectorDestination("OUTPUT", "Zones with classes", enums.POLYGONS),
            "A GeoPackage.",
        )
        self.add(fields.extra_output("CSV", "Table", "csv"), "The same without the geometry.", "--csv")

    def read_inputs(self, parameters: Parameters, context: QgsProcessingContext) -> list[Raster | str]:
        return [*super().read_inputs(parameters, context), self.value("ZONES", parameters, context)]

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        result = self.run_engine(feedback)
        self.load_table(context, "Zones")
        return {"OUTPUT": result["output"], "CSV": result["csv"]}

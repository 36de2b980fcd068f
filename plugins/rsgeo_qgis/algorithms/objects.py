"""rsgeo:objects"""

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingParameterVectorDestination,
)

from .. import enums
from . import fields
from .base import Parameters
from .imagery import CommandOnImagery


class Objects(CommandOnImagery):
    NAME = "objects"
    TITLE = "Find objects"
    HELP = """Finds, outlines and counts things such as buildings, trees or vehicles. Give a few outlines,
    boxes or points of each class as the examples. Examples of the class “other” mark what is not wanted.

    The result has one polygon for each thing, with its class, area and confidence. “Sum up a map by
    zones” counts them by district, and “Assess a map” scores them against true outlines.

    The first run downloads the model that draws the outlines."""
    COMMAND = ("objects",)

    def define(self) -> None:
        self.define_image()
        fields.add_labels(self, "Outlines, boxes or points with a class.")
        self.add(fields.tick("SQUARE", "Square the outlines"), "Straight walls and true corners.", "--square")
        self.define_part()
        self.add(
            QgsProcessingParameterVectorDestination("OUTPUT", "Objects", enums.POLYGONS), "A GeoPackage."
        )
        self.addOutput(QgsProcessingOutputNumber("COUNT", "Number of objects"))

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        counts = self.run_engine(feedback)["counts"]
        for name, count in counts.items():
            feedback.pushInfo(f"{name}: {count:,}")
        self.load_table(context, "Objects")
        return {"OUTPUT": self.output, "COUNT": sum(counts.values())}

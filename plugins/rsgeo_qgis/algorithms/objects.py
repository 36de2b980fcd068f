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

    To improve the result, set the review of some objects to accepted or rejected, and run again with that
    layer as the examples. You need not save the edits.

    The first run downloads the model that draws the outlines."""
    COMMAND = ("objects",)

    def define(self) -> None:
        self.define_image()
        self.add(
            fields.features("LABELS", "Examples", False),
            "Outlines, boxes or points with a class, or an earlier result.",
            "--labels",
        )
        fields.add_declared(self, "label_field")
        self.add(fields.tick("SQUARE", "Square the outlines"), "Straight walls and true corners.", "--square")
        self.add(
            fields.amount("MIN_CONFIDENCE", "Lowest confidence", 1),
            "From 0 to 1. Lower finds more objects, and more wrong ones.",
            "--min-confidence",
        )
        self.define_part()
        self.add(fields.layers("MORE_LABELS", "More examples"), "Further layers.", "--labels", advanced=True)
        fields.add_declared(self, "layer", "keep_clouds", "precision", "device", "scheduler", advanced=True)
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
        self.load_table(context, "Objects", edit=True)
        return {"OUTPUT": self.output, "COUNT": sum(counts.values())}

"""rsgeo:assess"""

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingParameterField,
    QgsProcessingParameterFileDestination,
)

from . import fields
from .base import Parameters
from .finished import CommandOnMap


class Assess(CommandOnMap):
    NAME = "assess"
    TITLE = "Assess a map"
    GROUP = "Accuracy"
    HELP = """Compares a map with reference data, and writes a report with the confusion matrix and each
    class's accuracy. Open it from the Results Viewer.

    The reference is points, polygons or a raster that were not used to make the map. With the points of
    “Draw a validation sample”, the report also estimates each class's true area, with 95% intervals."""
    COMMAND = ("assess",)

    def define(self) -> None:
        self.define_map(objects=True)
        self.add(
            fields.features("REFERENCE", "Reference"),
            "Points or polygons with their true class.",
            "--reference",
        )
        self.add(
            QgsProcessingParameterField("FIELD", "Class field", None, "REFERENCE", optional=True),
            "The field that holds the true class. Left empty, the engine looks for it.",
            "--field",
        )
        self.add(
            fields.raster("REFERENCE_RASTER", "Reference raster"),
            "Another map, in place of points or polygons.",
            "--reference",
        )
        self.add(
            fields.raster("IMAGE", "Image"),
            "For the report, if the map's own has moved.",
            "--image",
            advanced=True,
        )
        self.add(
            fields.extra_output("CSV", "Table", "csv"), "The figures. The matrix goes beside it.", "--csv"
        )
        self.add(
            QgsProcessingParameterFileDestination("OUTPUT", "Report", "HTML files (*.html)"), "A web page."
        )
        self.addOutput(QgsProcessingOutputNumber("OVERALL_ACCURACY", "Overall accuracy (%)"))
        self.addOutput(QgsProcessingOutputNumber("MEAN_IOU", "Mean IoU (%)"))

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        result = self.run_engine(feedback)
        if (accuracy := result["overall_accuracy"]) is not None:
            feedback.pushInfo(f"Overall accuracy: {accuracy:.1f}% on {result['compared']:,} {result['unit']}")
        return {
            "OUTPUT": self.output,
            "CSV": self.values.get("--csv"),
            "OVERALL_ACCURACY": accuracy,
            "MEAN_IOU": result["mean_iou"],
        }

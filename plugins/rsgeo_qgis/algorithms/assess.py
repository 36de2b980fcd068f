"""rsgeo:assess"""

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingParameterField,
    QgsProcessingParameterFileDestination,
)

from ..rasters import Raster
from . import fields
from .base import Parameters
from .finished import CommandOnMap

FIGURES = {
    "overall_accuracy": "Overall accuracy",
    "mean_iou": "Mean IoU",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
}


class Assess(CommandOnMap):
    NAME = "assess"
    TITLE = "Assess a map"
    GROUP = "Accuracy"
    HELP = """Compares a map with reference data, and writes a report with the confusion matrix and each
    class's accuracy. Open it from the Results Viewer.

    The reference is points, polygons or a raster that were not used to make the map. With the points of
    “Draw a validation sample”, the report also estimates each class's true area, with 95% intervals.

    Found objects are scored against true outlines or boxes. Their precision, recall and F1 go to the log
    and the table, and there is no report."""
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
        for key, label in FIGURES.items():
            self.addOutput(QgsProcessingOutputNumber(key.upper(), f"{label} (%)"))

    def prepare_options(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        is_objects = self.is_given("INPUT", parameters) and not isinstance(self.inputs[0], Raster)
        if is_objects:
            del self.values["--output"]

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        result = self.run_engine(feedback)
        for key, label in FIGURES.items():
            if result.get(key) is not None:
                feedback.pushInfo(f"{label}: {result[key]:.1f}%")
        figures = {key.upper(): result.get(key) for key in FIGURES}
        return {"OUTPUT": self.values.get("--output"), "CSV": self.values.get("--csv"), **figures}

"""rsgeo:attributes"""

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputFile,
    QgsProcessingParameterFileDestination,
)

from . import fields
from .base import Parameters
from .classes import CommandWithClasses


class Attributes(CommandWithClasses):
    NAME = "attributes"
    TITLE = "Describe classes by attributes"
    GROUP = "Models"
    HELP = """Scores each class on about 100 visual attributes, such as colours, shapes and textures, and
    writes a table and a heat map. The scores are the model's own.

    A class is scored on its examples where it has some, and on its name otherwise. Give the examples as a
    layer with its image, or as a folder."""
    COMMAND = ("attributes",)
    BESIDE = (".png",)

    def define(self) -> None:
        fields.add_classes(self)
        fields.add_labels(self, "Points or polygons with a class, such as the shots layer of a map.")
        self.add(
            fields.raster("INPUT", "Image"),
            "The image that the examples lie on.",
            "--scene",
        )
        self.add(fields.folder("PROBES", "Example images"), "A folder of images for each class.", "--probes")
        self.add(
            fields.count("CHIP_SIZE", "Chip size (pixels)", 8),
            "The side of the square cut around each example.",
            "--chip-size",
            advanced=True,
        )
        fields.add_vocabulary(self)
        fields.add_model(self, "precision")
        self.add(
            QgsProcessingParameterFileDestination("OUTPUT", "Attribute table", "CSV files (*.csv)"),
            "The heat map is written beside it.",
        )
        self.addOutput(QgsProcessingOutputFile("PICTURE", "Heat map"))

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        result = self.run_engine(feedback)
        for entry in result["classes"]:
            feedback.pushInfo(f"{entry['name']}: {', '.join(entry['strongest'])}")
        return {"OUTPUT": result["table"], "PICTURE": result["picture"]}

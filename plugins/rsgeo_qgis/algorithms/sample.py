"""rsgeo:sample"""

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingParameterVectorDestination,
)

from .. import enums
from . import fields
from .base import Parameters
from .finished import CommandOnMap


class Sample(CommandOnMap):
    NAME = "sample"
    TITLE = "Draw a validation sample"
    GROUP = "Accuracy"
    HELP = """Draws random points from each class of a map. They do not show what the map says there.

    Give each point its true class, in the order of their numbers, then choose the layer as the reference
    of “Assess a map”. Name a file for the points: a temporary one goes when QGIS closes."""
    COMMAND = ("sample",)

    def define(self) -> None:
        self.define_map(objects=False)
        self.add(
            fields.count("POINTS", "Number of points"),
            "For all classes: 300, or more if they are many.",
            "-n",
        )
        fields.add_declared(self, "seed", advanced=True)
        fields.add_overwrite(self, "sample")
        self.add(QgsProcessingParameterVectorDestination("OUTPUT", "Sample", enums.POINTS), "A GeoPackage.")

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        self.run_engine(feedback)
        self.load_table(context, "Sample", edit=True)
        return {"OUTPUT": self.output}

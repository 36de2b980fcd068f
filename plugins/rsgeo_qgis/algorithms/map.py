"""rsgeo:map"""

from __future__ import annotations

from functools import partial

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputFile,
    QgsProcessingOutputRasterLayer,
    QgsProcessingOutputVectorLayer,
    QgsProcessingParameterRasterDestination,
    QgsProject,
    QgsRasterLayer,
)

from .. import enums, results, vectors
from ..rasters import Raster
from . import fields
from .base import Parameters
from .classes import CommandWithClasses
from .imagery import CommandOnImagery

FILES = {
    "OUTPUT": "classes",
    "CONFIDENCE": "confidence",
    "PROBABILITY_BANDS": "probabilities",
    "PICTURE": "picture",
    "SAVED_CLASSIFIER": "classifier",
}
TABLES = {
    "POLYGONS": "classes",
    "EXAMPLES": "shots",
    "REVIEW": "review",
    "CHANGES": "changes",
    "CLASSIFIED_PARCELS": "parcels",
}


class Map(CommandOnImagery, CommandWithClasses):
    NAME = "map"
    TITLE = "Map land cover"
    HELP = """Makes a land-cover map of an image. Type the class names, or choose a layer of examples, or
    both. A few examples of each class give a far better map than names alone. With one class, the rest
    becomes “other”. To click examples and see the map change, use “Live mapping” on the toolbar.

    The result is a group of layers: the map, its confidence, the examples used (shots) and the places
    where a label would help most (review). A map to update adds its changes, and parcels their classes.

    To improve the map, give some review points their class and run again with that layer as the examples.
    You need not save the edits or close the result. The earlier map's area, mask and settings apply again
    where you leave their fields empty.

    A web layer needs an extent. Temporary results, and your edits in them, go when QGIS closes: name a
    file to keep them."""
    COMMAND: tuple[str, ...] = ("map",)
    BESIDE: tuple[str, ...] = results.BESIDE

    def define(self) -> None:
        self.define_image()
        self.add(fields.rasters("DATES", "Other dates"), "Images of the same place. They give one map.")
        self.add(
            fields.rasters("TILES", "Other tiles"),
            "More pieces of the image. They give one map.",
            advanced=True,
        )
        self.labels["--stack"] = self.label("DATES")
        fields.add_classes(self)
        fields.add_labels(self, "Points or polygons with a class, or the review layer of an earlier map.")
        fields.add_declared(self, "shots", "update", "parcels", "probabilities")
        self.define_rest()
        self.addOutput(QgsProcessingOutputRasterLayer("CONFIDENCE", "Confidence"))
        self.addOutput(QgsProcessingOutputRasterLayer("PROBABILITY_BANDS", "Probabilities"))
        self.addOutput(QgsProcessingOutputVectorLayer("POLYGONS", "Class polygons", enums.POLYGONS))
        self.addOutput(QgsProcessingOutputVectorLayer("EXAMPLES", "Examples"))
        self.addOutput(QgsProcessingOutputVectorLayer("REVIEW", "Review points", enums.POINTS))
        self.addOutput(QgsProcessingOutputVectorLayer("CHANGES", "Changes", enums.POLYGONS))
        self.addOutput(QgsProcessingOutputVectorLayer("CLASSIFIED_PARCELS", "Parcels", enums.POLYGONS))
        self.addOutput(QgsProcessingOutputFile("PICTURE", "Picture"))
        self.addOutput(QgsProcessingOutputFile("SAVED_CLASSIFIER", "Saved classifier"))

    def define_rest(self, without: tuple[str, ...] = ()) -> None:
        """The fields that every map has, and then one for each declared option that still lacks its own."""
        self.define_part()
        fields.add_declared(self, "min_area", "smooth")
        add = partial(self.add, advanced=True)
        for name, what in (("NO_AREA", "area"), ("NO_MASK", "mask")):
            add(
                fields.tick(name, f"Drop the earlier map's {what}"),
                f"When the examples are an earlier map's, its {what} otherwise applies again.",
            )
        add(
            fields.layers("MORE_LABELS", "More examples"),
            "Further points or polygons, or rasters of class codes.",
            "--labels",
        )
        add(
            fields.file("LABEL_FILE", "Example file", "*.csv *.xlsx *.ods *.parquet *.zip *.scp *.scpx"),
            "From another program: a table of coordinates, GeoParquet, a ZIP or SCP's training file.",
            "--labels",
        )
        add(
            fields.folder("LABEL_FOLDER", "Example folder"),
            "It holds a folder of images, or a vector file, for each class.",
            "--labels",
        )
        rest = [name for name in fields.OPTIONS if fields.flag(name) not in self.labels]
        fields.add_declared(self, *(name for name in rest if name not in without), advanced=True)
        self.add(
            QgsProcessingParameterRasterDestination("OUTPUT", "Map"),
            "A GeoTIFF. The confidence, a GeoPackage, a picture and the classifier are written beside it.",
        )

    def read_inputs(self, parameters: Parameters, context: QgsProcessingContext) -> list[Raster | str]:
        tiles, dates = (self.value(name, parameters, context) for name in ("TILES", "DATES"))
        if tiles and dates:
            raise self.not_both(self.label("TILES"), self.label("DATES"))
        self.is_tiled, self.values["--stack"] = bool(tiles), bool(dates)
        return [*super().read_inputs(parameters, context), *tiles, *dates]

    def prepare_options(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        super().prepare_options(parameters, context)
        for name, option in (("NO_AREA", "--aoi"), ("NO_MASK", "--mask")):
            if self.value(name, parameters, context) and option not in self.values:
                self.give(option, "none", name)

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        (files,) = self.run_engine(feedback)["maps"]
        results.log_areas(files, feedback)
        geopackage = files["geopackage"]
        written = vectors.table_names(geopackage)

        def show(classes: QgsRasterLayer, project: QgsProject) -> None:
            for earlier in self.corrected:
                results.put_away(project, earlier)
            tables = [table for table in ("changes", "parcels") if table in written]
            results.show(classes, project, name=self.result_name("Map"), files=files, tables=tables)

        self.load_output(context, show)
        return {
            "ATTENTION": self.values.get("--attention"),
            **{name: files.get(key) for name, key in FILES.items()},
            **{name: f"{geopackage}|layername={table}" for name, table in TABLES.items() if table in written},
        }

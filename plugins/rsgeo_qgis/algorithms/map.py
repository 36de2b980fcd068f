"""rsgeo:map"""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputFile,
    QgsProcessingOutputRasterLayer,
    QgsProcessingOutputVectorLayer,
    QgsProcessingParameterBand,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterRasterDestination,
    QgsProject,
    QgsRasterLayer,
    QgsReferencedRectangle,
)

from .. import corrections, enums, results, vectors
from ..rasters import Raster
from ..scratch import is_scratch
from . import fields
from .base import Parameters
from .classes import CommandWithClasses

BANDS = ("RED", "GREEN", "BLUE")
METHODS = ("lc-tim-adaptive", "lc-tim", "tim++", "transclip", "lp++", "zero-shot")
TABLES = {"POLYGONS": "classes", "EXAMPLES": "shots", "REVIEW": "review"}


class Map(CommandWithClasses):
    NAME = "map"
    TITLE = "Map land cover"
    GROUP = "Mapping"
    HELP = """Makes a land-cover map of an image. Type the class names, or choose a layer of examples, or
    both. A few examples of each class give a far better map than names alone. With one class, the rest
    becomes “other”. To click examples and see the map change, use “Live mapping” on the toolbar.

    The result is a group of layers: the classes, their confidence, the examples used (shots) and the
    places where a label would help most (review).

    To improve the map, give some review points their class and run again with that layer as the examples.
    You need not save the edits or close the result. The earlier map's area, mask and settings apply again
    where you leave their fields empty.

    A web layer needs an extent. Temporary results, and your edits in them, go when QGIS closes: name a
    file to keep them."""
    COMMAND: tuple[str, ...] = ("map",)
    BESIDE: tuple[str, ...] = results.BESIDE
    IMAGE = "INPUT"
    """The parameter whose bands are chosen."""

    def define(self) -> None:
        self.add(fields.raster("INPUT", "Image"), "A raster file or a web layer.")
        self.add(
            fields.file("PRODUCT", "Satellite product", "*.zip *.tar *.xml *.txt *.hdr *.nc"),
            "In place of an image: a product's archive or metadata file, with all its bands and clouds.",
            advanced=True,
        )
        self.add(
            fields.layers("DATES", "Other dates", enums.RASTERS),
            "Images of the same place. All dates together give one map.",
        )
        self.define_options()
        self.addOutput(QgsProcessingOutputRasterLayer("CONFIDENCE", "Confidence"))
        self.addOutput(QgsProcessingOutputVectorLayer("POLYGONS", "Class polygons", enums.POLYGONS))
        self.addOutput(QgsProcessingOutputVectorLayer("EXAMPLES", "Examples"))
        self.addOutput(QgsProcessingOutputVectorLayer("REVIEW", "Review points", enums.POINTS))
        self.addOutput(QgsProcessingOutputFile("PICTURE", "Picture"))
        self.addOutput(QgsProcessingOutputFile("SAVED_CLASSIFIER", "Saved classifier"))

    def define_options(self) -> None:
        fields.add_classes(self)
        fields.add_labels(self, "Points or polygons with a class, or the review layer of an earlier map.")
        self.add(
            fields.count("SHOTS", "Examples per class", 0),
            "With examples, use at most this many of each class. Without, the model picks this many itself.",
            "--shots",
        )
        self.add(
            fields.file("CLASSIFIER", "Saved classifier", "*.rsgeo"),
            "What an earlier map learnt, written beside it. Examples add to it.",
            "--classifier",
        )
        self.add(
            fields.layers("LAYERS", "Extra layers", enums.RASTERS),
            "Height, an index, radar or embeddings, on any grid.",
            "--layer",
        )
        self.add(QgsProcessingParameterExtent("EXTENT", "Extent", optional=True), "Map only this part.")
        for band in BANDS:
            self.add(
                QgsProcessingParameterBand(band, f"{band.title()} band", None, self.IMAGE, optional=True),
                "Set all three bands, or none to let the engine find them.",
                advanced=True,
            )
        self.add(fields.tick("SMOOTH", "Smooth the polygons"), "Shared borders stay shared.", "--smooth")
        self._define_advanced()
        self.add(
            QgsProcessingParameterRasterDestination("OUTPUT", "Map"),
            "A GeoTIFF. The confidence, a GeoPackage, a picture and the classifier are written beside it.",
        )

    def _define_advanced(self) -> None:
        add = partial(self.add, advanced=True)
        add(fields.features("AREA", "Area", points=False), "Polygons to map, in place of an extent.", "--aoi")
        add(
            fields.amount("PIXEL_SIZE", "Pixel size of a web layer (m)"),
            "By default the longer side of the extent gets about 2,000 pixels.",
        )
        add(fields.features("MASK", "Mask polygons", points=False), "Left unclassified.", "--mask")
        add(
            fields.raster("MASK_RASTER", "Mask raster"),
            "Pixels that are not 0 here, or cloud in a quality band, are left unclassified.",
            "--mask",
        )
        add(fields.layers("MORE_MASKS", "More masks"), "Further polygons or rasters.", "--mask")
        add(
            fields.tick("KEEP_CLOUDS", "Map clouds too"),
            "Ignore the product's quality band.",
            "--keep-clouds",
        )
        for name, what in (("NO_AREA", "area"), ("NO_MASK", "mask")):
            add(
                fields.tick(name, f"Drop the earlier map's {what}"),
                f"When the examples are an earlier map's, its {what} otherwise applies again.",
            )
        add(fields.amount("MIN_AREA", "Smallest patch (m²)"), "Smaller ones join a neighbour.", "--min-area")
        add(
            fields.amount("MIN_CONFIDENCE", "Lowest confidence (0 to 1)", 1),
            "Pixels below it are left unclassified.",
            "--min-confidence",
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
        add(
            fields.choice("DETAIL", "Detail", ("pixel", "chip")),
            "pixel, the default, follows edges. chip gives each square of the image one class.",
            "--detail",
        )
        add(fields.count("CHIP_SIZE", "Chip size (pixels)"), "The side of those squares.", "--chip-size")
        add(fields.choice("METHOD", "Method", METHODS), f"The default is {METHODS[0]}.", "--method")
        fields.add_model(self)
        add(fields.text("SECOND_MODEL", "Second model"), "An image model's name, or none.", "--second-model")
        add(fields.text("SCHEDULER", "Dask scheduler"), "The address of a cluster to run on.", "--scheduler")
        fields.add_seed(self)
        add(
            QgsProcessingParameterFileDestination(
                "ATTENTION", "Attention picture", "PNG files (*.png)", None, True, False
            ),
            "With a trained attribute model: where it sees each class's attributes.",
            "--attention",
        )

    def prepare_inputs(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        super().prepare_inputs(parameters, context, feedback)
        self.scenes = self.read_scenes(parameters, context)
        self.pixel_metres = self.value("PIXEL_SIZE", parameters, context)
        self.extent = self._extent(parameters, context)
        for name, option in (("NO_AREA", "--aoi"), ("NO_MASK", "--mask")):
            if self.value(name, parameters, context) and option not in self.values:
                self.give(option, "none", name)

        bands = [self.parameterAsInt(parameters, band, context) for band in BANDS]
        self.labels["--rgb"] = "the red, green and blue bands"
        if min(bands) > 0:
            self.values["--rgb"] = ",".join(map(str, bands))
        elif max(bands) > 0:
            raise QgsProcessingException("Set all three of the red, green and blue bands, or none.")

        labels = self.whole_layer("LABELS", parameters, context)
        is_result = labels is not None and corrections.is_correctable(labels)
        self.corrected = vectors.file_and_table(labels)[0] if is_result else None

    def read_scenes(self, parameters: Parameters, context: QgsProcessingContext) -> list[Raster | str]:
        given = [name for name in ("INPUT", "PRODUCT") if self.is_given(name, parameters)]
        if len(given) != 1:
            raise QgsProcessingException(f"Choose either {self.label('INPUT')} or {self.label('PRODUCT')}.")
        dates = self.value("DATES", parameters, context) if self.is_given("DATES", parameters) else []
        self.give("--stack", bool(dates), "DATES")
        return [self.value(given[0], parameters, context), *dates]

    def _extent(self, parameters: Parameters, context: QgsProcessingContext) -> QgsReferencedRectangle | None:
        """The rectangle around what is to be mapped, in the first image's CRS if it is a layer."""
        is_drawn = self.is_given("EXTENT", parameters)
        if not is_drawn and "--aoi" not in self.values:
            return None
        asked = parameters if is_drawn else {"EXTENT": self.values["--aoi"]}
        first = self.scenes[0]
        crs = first.crs if isinstance(first, Raster) else self.parameterAsExtentCrs(asked, "EXTENT", context)
        extent = self.parameterAsExtent(asked, "EXTENT", context, crs)
        if is_drawn:
            self.give("--aoi", vectors.export_extent(extent, crs), "EXTENT")
        return QgsReferencedRectangle(extent, crs)

    def raster_file(self, raster: Raster, feedback: QgsProcessingFeedback) -> str:
        extent = self.extent if raster.is_web or raster in self.scenes else None
        return raster.for_engine(feedback, extent, self.pixel_metres)

    def make_maps(self, context: QgsProcessingContext, feedback: QgsProcessingFeedback) -> Any:
        """Run the engine, report the areas of its last map, and have that map loaded."""
        scenes = [self.raster_file(s, feedback) if isinstance(s, Raster) else s for s in self.scenes]
        result = self.run_engine(feedback, *scenes)
        files = result["maps"][-1]
        for area in files["areas"]:
            size = (
                f"{area['pixels']:,} pixels"
                if area["area_m2"] is None
                else f"{area['area_m2'] / 1e4:,.1f} ha"
            )
            feedback.pushInfo(f"{area['name']}: {size}")
        first = self.scenes[0]
        source = first.name if isinstance(first, Raster) else Path(first).stem
        name = f"{self.NAME.title()} of {source}" if is_scratch(self.output) else Path(self.output).stem
        self.load_output(context, partial(self.show, name=name, result=result))
        return result

    def show(self, classes: QgsRasterLayer, project: QgsProject, *, name: str, result: Any) -> None:
        (files,) = result["maps"]
        if self.corrected:
            results.put_away(project, self.corrected)
        results.show(classes, project, name=name, files=files)

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        (files,) = self.make_maps(context, feedback)["maps"]
        tables = {name: f"{files['geopackage']}|layername={table}" for name, table in TABLES.items()}
        return {
            "OUTPUT": files["classes"],
            "CONFIDENCE": files["confidence"],
            "PICTURE": files["picture"],
            "SAVED_CLASSIFIER": files["classifier"],
            "ATTENTION": self.values.get("--attention"),
            **tables,
        }

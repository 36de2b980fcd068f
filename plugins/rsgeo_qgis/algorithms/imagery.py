"""A command that works on imagery: the fields for the image, its bands, and the part of it to use."""

from __future__ import annotations

from functools import partial

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingParameterBand,
    QgsProcessingParameterExtent,
    QgsReferencedRectangle,
)

from .. import vectors
from ..rasters import Raster
from . import fields
from .base import Parameters
from .command import Command

BANDS = ("RED", "GREEN", "BLUE")


class CommandOnImagery(Command):
    GROUP = "Mapping"
    IMAGE = "INPUT"
    """The parameter whose bands are chosen."""
    is_tiled = False
    """Whether the inputs are pieces of one image."""

    def define_image(self) -> None:
        self.add(fields.raster("INPUT", "Image"), "A raster file or a web layer.")
        add = partial(self.add, advanced=True)
        add(fields.folder("FOLDER", "Image folder"), "In place of an image: its tiles, or its bands' files.")
        add(
            fields.file("PRODUCT", "Satellite product", "*.zip *.tar *.xml *.txt *.hdr *.nc"),
            "In place of an image: a product's archive or metadata file, with all its bands and clouds.",
        )

    def define_part(self) -> None:
        """Which ground and which bands to use."""
        self.add(QgsProcessingParameterExtent("EXTENT", "Extent", optional=True), "Use only this part.")
        add = partial(self.add, advanced=True)
        for band in BANDS:
            add(
                QgsProcessingParameterBand(band, f"{band.title()} band", None, self.IMAGE, optional=True),
                "Set all three bands, or none to let the engine find them.",
            )
        add(
            fields.amount("PIXEL_SIZE", "Pixel size of a web layer (m)"),
            "By default the longer side of the extent gets about 2,000 pixels.",
        )
        fields.add_declared(self, "aoi", advanced=True)
        add(fields.polygons("MASK", "Mask polygons"), "Ground to leave out.", "--mask")
        add(
            fields.raster("MASK_RASTER", "Mask raster"),
            "Pixels that are not 0 here, or cloud in a quality band, are left out.",
            "--mask",
        )
        add(fields.layers("MORE_MASKS", "More masks"), "Further polygons or rasters.", "--mask")
        self.labels["--rgb"] = "the red, green and blue bands"

    def read_inputs(self, parameters: Parameters, context: QgsProcessingContext) -> list[Raster | str]:
        return [self.one_of(("INPUT", "FOLDER", "PRODUCT"), parameters, context)]

    def prepare_options(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        super().prepare_options(parameters, context)
        self.pixel_metres = self.value("PIXEL_SIZE", parameters, context)
        self.extent = self._extent(parameters, context)
        bands = [self.parameterAsInt(parameters, band, context) for band in BANDS]
        if min(bands) > 0:
            self.values["--rgb"] = ",".join(map(str, bands))
        elif max(bands) > 0:
            raise QgsProcessingException("Set all three of the red, green and blue bands, or none.")

    def _extent(self, parameters: Parameters, context: QgsProcessingContext) -> QgsReferencedRectangle | None:
        """The rectangle around what is to be mapped, in the first image's CRS if it is a layer."""
        is_drawn = self.is_given("EXTENT", parameters)
        if not is_drawn and "--aoi" not in self.values:
            return None
        asked = parameters if is_drawn else {"EXTENT": self.values["--aoi"]}
        first = self.inputs[0]
        crs = first.crs if isinstance(first, Raster) else self.parameterAsExtentCrs(asked, "EXTENT", context)
        extent = self.parameterAsExtent(asked, "EXTENT", context, crs)
        if is_drawn:
            self.give("--aoi", vectors.export_extent(extent, crs), "EXTENT")
        return QgsReferencedRectangle(extent, crs)

    def raster_file(self, raster: Raster, feedback: QgsProcessingFeedback) -> str:
        """Only an image must meet the extent. A tile, a mask or a layer may well lie beside it."""
        is_cut = raster.is_web or (raster in self.inputs and not self.is_tiled)
        return raster.for_engine(feedback, self.extent if is_cut else None, self.pixel_metres)

"""A command that works on a finished map."""

from __future__ import annotations

from qgis.core import QgsProcessingContext

from ..rasters import Raster
from . import fields
from .base import Parameters
from .command import Command


class CommandOnMap(Command):
    def define_map(self, *, objects: bool) -> None:
        if objects:
            self.add(fields.raster_or_polygons("INPUT", "Map"), "A map, or the result of “Find objects”.")
        else:
            self.add(fields.raster("INPUT", "Map"), "A raster of classes.")
        self.add(
            fields.folder("FOLDER", "Folder of maps"),
            "In place of one map: the maps of several scenes, taken together.",
            advanced=True,
        )

    def read_inputs(self, parameters: Parameters, context: QgsProcessingContext) -> list[Raster | str]:
        return [self.one_of(("INPUT", "FOLDER"), parameters, context)]

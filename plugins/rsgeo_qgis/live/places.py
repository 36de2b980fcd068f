"""Between the canvas and the image, whose CRS is that of the engine's shapes."""

from __future__ import annotations

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsGeometry,
    QgsProject,
)
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtGui import QCursor

from ..rasters import Raster


def moved(
    shape: QgsGeometry, source: QgsCoordinateReferenceSystem, target: QgsCoordinateReferenceSystem
) -> QgsGeometry:
    copy = QgsGeometry(shape)
    copy.transform(QgsCoordinateTransform(source, target, QgsProject.instance()))
    return copy


class Places:
    def __init__(self, canvas: QgsMapCanvas, image: Raster) -> None:
        self.canvas, self.image = canvas, image

    def from_canvas(self, shape: QgsGeometry, crs: QgsCoordinateReferenceSystem | None = None) -> QgsGeometry:
        """In the image's CRS, or in another."""
        return moved(
            shape, self.canvas.mapSettings().destinationCrs(), self.image.crs if crs is None else crs
        )

    def to_canvas(self, shape: QgsGeometry) -> QgsGeometry:
        return moved(shape, self.image.crs, self.canvas.mapSettings().destinationCrs())

    def pointer(self) -> QgsGeometry | None:
        """The mouse's place on the canvas, if it is over it."""
        pixel = self.canvas.mapFromGlobal(QCursor.pos())
        place = QgsGeometry.fromPointXY(self.canvas.getCoordinateTransform().toMapCoordinates(pixel))
        return place if self.canvas.rect().contains(pixel) else None

    def bounds(self) -> list[float] | None:
        """Those of the part of the image that is in view."""
        settings = self.canvas.mapSettings()
        try:
            to_image = QgsCoordinateTransform(
                settings.destinationCrs(), self.image.crs, QgsProject.instance()
            )
            seen = to_image.transformBoundingBox(settings.visibleExtent()).intersect(self.image.extent)
        except QgsCsException:  # zoomed out beyond the reach of the image's CRS
            seen = self.image.extent
        return (
            None if seen.isEmpty() else [seen.xMinimum(), seen.yMinimum(), seen.xMaximum(), seen.yMaximum()]
        )

"""rsgeo:change"""

from __future__ import annotations

from pathlib import Path

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputFile,
    QgsProcessingOutputRasterLayer,
    QgsProcessingOutputVectorLayer,
    QgsProject,
    QgsRasterLayer,
)

from .. import enums, results, styles
from ..rasters import Raster
from . import fields
from .base import Parameters
from .map import Map

UNCHANGED = 1
"""The code of ground that did not change."""


class Change(Map):
    NAME = "change"
    TITLE = "Map change"
    HELP = """Maps what changed between two or more dates of one place. Choose images, or finished maps from
    any program. Ground that did not change is transparent.

    With no class names and no examples, it finds where the ground changed. A few examples of the classes
    “changed” and “unchanged” improve that.

    With land-cover classes it maps each date, what turned into what, and a table of the areas from each
    class to each other. Three or more dates add the areas by date, a chart, and the date of each pixel's
    last change. The other fields are those of “Map land cover”."""
    COMMAND = ("change",)
    BESIDE = (
        *results.BESIDE,
        ".csv",
        ".areas.csv",
        ".areas.png",
        ".when.tif",
        *(f".{date}{end}" for date in ("before", "after") for end in (".tif", *results.BESIDE)),
    )
    IMAGE = "BEFORE"
    NEEDS_CLASSES = False

    def define(self) -> None:
        self.add(fields.raster("BEFORE", "First date", False), "An image, a web layer or a finished map.")
        self.add(fields.raster("AFTER", "Second date", False), "It may be on another grid.")
        self.add(fields.rasters("LATER", "Later dates"), "Oldest first.")
        fields.add_classes(self)
        fields.add_labels(
            self, "Points or polygons with a class. The engine finds the dates on which each holds."
        )
        for when, date in (("before", "first"), ("after", "last")):
            self.add(
                fields.features(f"LABELS_{when.upper()}", f"Examples for {when}"),
                f"Points or polygons whose class holds on the {date} date.",
                f"--labels-{when}",
            )
        self.define_rest(without=("stack", "update", "parcels", "probabilities"))
        self.addOutput(QgsProcessingOutputRasterLayer("BEFORE_MAP", "Map of the first date"))
        self.addOutput(QgsProcessingOutputRasterLayer("AFTER_MAP", "Map of the last date"))
        self.addOutput(QgsProcessingOutputRasterLayer("WHEN", "Date of the last change"))
        self.addOutput(QgsProcessingOutputVectorLayer("POLYGONS", "Change polygons", enums.POLYGONS))
        self.addOutput(QgsProcessingOutputFile("TABLE", "From-to table"))
        self.addOutput(QgsProcessingOutputFile("AREAS", "Areas by date"))
        self.addOutput(QgsProcessingOutputFile("CHART", "Chart of the areas"))

    def read_inputs(self, parameters: Parameters, context: QgsProcessingContext) -> list[Raster | str]:
        first, second, later = (
            self.value(name, parameters, context) for name in ("BEFORE", "AFTER", "LATER")
        )
        return [first, second, *later]

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        result = self.run_engine(feedback)
        *dates, change = result["maps"]
        results.log_areas(change, feedback)

        def show(classes: QgsRasterLayer, project: QgsProject) -> None:
            name = self.result_name("Change")
            for files in dates:
                path = Path(files["classes"])
                layer = project.addMapLayer(QgsRasterLayer(str(path)))
                date = path.stem[len(Path(self.output).stem) + 1 :]
                results.show(layer, project, name=f"{name}, {date}", files=files, editable=False)
                results.put_away(project, path)
            group = results.show(classes, project, name=name, files=change, editable=False)
            styles.style_classes(classes, transparent=UNCHANGED)
            if result.get("when"):
                when = project.addMapLayer(QgsRasterLayer(result["when"], f"{name} date"), False)
                styles.style_classes(when, transparent=UNCHANGED)
                group.insertLayer(0, when).setItemVisibilityChecked(False)

        self.load_output(context, show)
        return {
            "OUTPUT": change["classes"],
            "BEFORE_MAP": dates[0]["classes"] if dates else None,
            "AFTER_MAP": dates[-1]["classes"] if dates else None,
            "POLYGONS": f"{change['geopackage']}|layername=classes",
            **{key.upper(): result.get(key) for key in ("table", "areas", "chart", "when")},
        }

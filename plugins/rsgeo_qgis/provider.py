"""The `rsgeo` entry of the Processing Toolbox."""

from __future__ import annotations

from processing.core.ProcessingConfig import ProcessingConfig, Setting
from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from . import engine
from .algorithms.assess import Assess
from .algorithms.attributes import Attributes
from .algorithms.base import ICON
from .algorithms.change import Change
from .algorithms.examples import CreateExamples
from .algorithms.map import Map
from .algorithms.objects import Objects
from .algorithms.regroup import Regroup
from .algorithms.sample import Sample
from .algorithms.setup import Setup
from .algorithms.train import TrainClip, TrainDsva
from .algorithms.zones import Zones

ALGORITHMS = (
    Map,
    Objects,
    Change,
    Regroup,
    Zones,
    CreateExamples,
    Assess,
    Sample,
    Attributes,
    TrainClip,
    TrainDsva,
    Setup,
)


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "rsgeo"

    def name(self) -> str:
        return "rsgeo"

    def icon(self) -> QIcon:
        return QIcon(ICON)

    def load(self) -> bool:
        setting = Setting(
            self.name(), engine.SETTING, "rsgeo command (empty: the plugin's own)", "", valuetype=Setting.FILE
        )
        setting.read()
        ProcessingConfig.settingIcons[self.name()] = self.icon()
        ProcessingConfig.addSetting(setting)
        self.refreshAlgorithms()
        return True

    def unload(self) -> None:
        ProcessingConfig.removeSetting(engine.SETTING)

    def loadAlgorithms(self) -> None:
        for algorithm in ALGORITHMS:
            self.addAlgorithm(algorithm())

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif", "tiff"]

    def supportedOutputRasterLayerFormatAndExtensions(self) -> list[tuple[str, str]]:
        """QGIS 4 asks this in place of the above."""
        return [("GTiff", extension) for extension in self.supportedOutputRasterLayerExtensions()]

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return ["gpkg"]

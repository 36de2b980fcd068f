"""What every algorithm shares: its names, its help and its parameters' tips."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Dict

from qgis.core import QgsProcessingAlgorithm, QgsProcessingParameterDefinition
from qgis.PyQt.QtGui import QIcon

from .. import enums

Parameters = Dict[str, Any]
ICON = str(Path(__file__).parents[1] / "icon.svg")


class Algorithm(QgsProcessingAlgorithm):
    """Subclasses set the four class attributes and write `define`."""

    NAME: str
    TITLE: str
    GROUP: str
    HELP: str
    """Paragraphs, a blank line apart."""

    def name(self) -> str:
        return self.NAME

    def displayName(self) -> str:
        return self.TITLE

    def group(self) -> str:
        return self.GROUP

    def groupId(self) -> str:
        return self.GROUP.lower()

    def shortHelpString(self) -> str:
        return "\n".join(" ".join(paragraph.split()) for paragraph in self.HELP.split("\n\n"))

    def icon(self) -> QIcon:
        return QIcon(ICON)

    def createInstance(self) -> Algorithm:
        return type(self)()

    def initAlgorithm(self, config: Any = None) -> None:
        self.options: dict[str, str] = {}
        """The engine's option for each parameter that simply is one."""
        self.labels: dict[str, str] = {}
        """What the dialog calls each option."""
        self.define()

    def define(self) -> None:
        raise NotImplementedError

    def add(
        self, parameter: QgsProcessingParameterDefinition, tip: str, option: str = "", advanced: bool = False
    ) -> None:
        """Add a parameter. Its value, when it has one, goes to the engine as `option`."""
        parameter.setHelp(tip)
        if advanced:
            parameter.setFlags(parameter.flags() | enums.ADVANCED)
        self.addParameter(parameter)
        if option:
            self.options[parameter.name()] = option
            self.labels.setdefault(option, self.label(parameter.name()))

    def label(self, name: str) -> str:
        return f"“{self.parameterDefinition(name).description()}”"

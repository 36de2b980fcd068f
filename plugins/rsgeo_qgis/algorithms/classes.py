"""A command that takes a class list."""

from __future__ import annotations

from qgis.core import QgsProcessingContext, QgsProcessingException

from .. import classnames
from .base import Parameters
from .command import Command

SOURCES_OF_CLASSES = {"--classes", "--labels", "--probes", "--classifier", "--update"}


class CommandWithClasses(Command):
    """The classes come from a file, from typed names or from the list of an example layer."""

    NEEDS_CLASSES = True

    def prepare_options(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        listed, typed = self.values.get("--classes", ""), self.value("NAMES", parameters, context)
        if listed and typed:
            raise self.not_both(self.label("NAMES"), self.labels["--classes"])
        if not listed:
            self.labels["--classes"] = self.label("NAMES")
            kept = (layer.customProperty(classnames.PROPERTY, "") for layer in self.example_layers)
            typed = typed or next(filter(None, kept), "")
        elif classnames.is_typed(listed):
            typed = listed
        if typed:
            self.values["--classes"] = classnames.as_file(typed)
        if self.NEEDS_CLASSES and not SOURCES_OF_CLASSES & set(self.values):
            raise QgsProcessingException(f"Type {self.label('NAMES')}, or choose {self.label('LABELS')}.")

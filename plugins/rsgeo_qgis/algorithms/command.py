"""An algorithm that is one `rsgeo` command, with a parameter for each option."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterLayer,
    QgsProperty,
    QgsRasterLayer,
    QgsVectorLayer,
)

from .. import corrections, engine, enums, loading, project, vectors
from ..child import redact
from ..rasters import Raster
from .base import Algorithm, Parameters

REPEATABLE = ("--labels", "--mask", "--layer")


class Command(Algorithm):
    """Parameters left empty are not passed, so the defaults are the engine's."""

    COMMAND: tuple[str, ...]
    BESIDE: tuple[str, ...] = ()
    """The endings of the files that the command writes beside OUTPUT."""

    def prepareAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        """Layers are read here, on their own thread. The rest runs in the background."""
        engine.find_command()
        self.values: dict[str, Any] = {}
        self.labels = {option: self.label(name) for name, option in reversed(self.options.items())}
        for name, option in self.options.items():
            if self.is_given(name, parameters):
                self.give(option, self.value(name, parameters, context), name)
        self.labels["-o"] = self.label("OUTPUT")
        self.output = self.values["--output"] = self._output(parameters, context, feedback)
        # Processing replaces the output that a user names. Work that took them hours asks first.
        if "--overwrite" not in self.labels:
            self.values["--overwrite"] = Path(self.output).exists()
        self.prepare_inputs(parameters, context, feedback)
        return True

    def give(self, option: str, value: Any, name: str) -> None:
        """Pass on the value of the parameter `name` as an option."""
        if option in REPEATABLE:
            value = self.values.get(option, []) + (value if isinstance(value, list) else [value])
        elif option in self.values:
            raise QgsProcessingException(
                f"Give either {self.labels[option]} or {self.label(name)}, not both."
            )
        self.values[option], self.labels[option] = value, self.label(name)

    def prepare_inputs(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        """Read the parameters that are not simply an option."""

    def label(self, name: str) -> str:
        return f"“{self.parameterDefinition(name).description()}”"

    def is_given(self, name: str, parameters: Parameters) -> bool:
        value = parameters.get(name)
        return value is not None and str(value).strip() not in ("", "NULL", "[]")

    def value(self, name: str, parameters: Parameters, context: QgsProcessingContext) -> Any:
        parameter = self.parameterDefinition(name)
        if isinstance(parameter, QgsProcessingParameterFeatureSource):
            return self._vector_file(name, parameters, context)
        if isinstance(parameter, QgsProcessingParameterMultipleLayers):
            layers = self.parameterAsLayerList(parameters, name, context)
            if isinstance(parameters[name], list) and len(layers) < len(set(map(str, parameters[name]))):
                raise QgsProcessingException(f"A layer of {self.label(name)} cannot be opened.")
            return [
                Raster(layer, context.transformContext())
                if isinstance(layer, QgsRasterLayer)
                else self._vector_file(name, {name: layer}, context)
                for layer in layers
            ]
        if isinstance(parameter, QgsProcessingParameterRasterLayer):
            layer = self.parameterAsRasterLayer(parameters, name, context)
            if layer is None or not layer.isValid():
                raise QgsProcessingException(redact(self.invalidRasterError(parameters, name)))
            return Raster(layer, context.transformContext())
        if isinstance(parameter, QgsProcessingParameterNumber):
            read = self.parameterAsInt if parameter.dataType() == enums.INTEGER else self.parameterAsDouble
            return read(parameters, name, context)
        if parameter.isDestination():
            is_layer = parameter.type() in ("rasterDestination", "vectorDestination")
            read = self.parameterAsOutputLayer if is_layer else self.parameterAsFileOutput
            return read(parameters, name, context)
        if parameter.type() == "boolean":
            return self.parameterAsBoolean(parameters, name, context)
        text = self.parameterAsString(parameters, name, context)
        return text.rstrip() if "\n" in text.strip() else text.strip()  # a list keeps its indentation

    def whole_layer(
        self, name: str, parameters: Parameters, context: QgsProcessingContext
    ) -> QgsVectorLayer | None:
        """The layer of a feature source, unless only some of its features were asked for."""
        value = parameters.get(name)
        if isinstance(value, QgsProcessingFeatureSourceDefinition):
            if (
                value.selectedFeaturesOnly
                or value.featureLimit >= 0
                or getattr(value, "filterExpression", "")
            ):
                return None
            value = QgsProperty(value.source)
        return self.parameterAsVectorLayer({name: value}, name, context)

    def _vector_file(self, name: str, parameters: Parameters, context: QgsProcessingContext) -> str:
        layer = self.whole_layer(name, parameters, context)
        if layer is not None:
            if self.options.get(name) == "--labels" and corrections.is_correctable(layer):
                return corrections.with_unsaved_edits(layer, context.project())
            if vectors.equals_its_file(layer):
                return layer.source()
        source = self.parameterAsSource(parameters, name, context)
        if source is None:
            raise QgsProcessingException(redact(self.invalidSourceError(parameters, name)))
        return vectors.export(source)

    def _output(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> str:
        asked = self.value("OUTPUT", parameters, context)
        free = project.unopened(Path(asked).absolute(), self.BESIDE, context.project())
        # The background thread's list of layers to load replaces this one, so the request is renewed there.
        self._to_load = loading.withdraw(context, asked)
        if free.name == Path(asked).name:
            return asked
        feedback.pushInfo(f"{Path(asked).name} is open in this project, so the result is {free.name}.")
        return str(free)

    def load_output(self, context: QgsProcessingContext, finish: loading.Finish) -> None:
        """Have OUTPUT loaded and finished, if the user asked for it."""
        if self._to_load is not None:
            context.addLayerToLoadOnCompletion(self.output, self._to_load)
            loading.when_loaded(context, self.output, finish)

    def raster_file(self, raster: Raster, feedback: QgsProcessingFeedback) -> str:
        return raster.for_engine(feedback)

    def run_engine(self, feedback: QgsProcessingFeedback, *inputs: str) -> Any:
        """Run the command with `self.values` as its options, and return its result."""
        arguments = [*self.COMMAND, "--json"]
        for option, value in self.values.items():
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, Raster):
                    item = self.raster_file(item, feedback)
                if item is not False and item != "":
                    arguments += [option] if item is True else [option, str(item)]
        return json.loads(engine.run([*arguments, "--", *inputs], feedback, self._in_dialog_words))

    def _in_dialog_words(self, message: str) -> str:
        """The engine's remedies name options, and the user sees fields."""
        tick = f"Tick {self.labels['--overwrite']}, or c" if "--overwrite" in self.labels else "C"
        message = message.replace("Pass --overwrite, or c", tick)
        return engine.in_words(message, self.labels)

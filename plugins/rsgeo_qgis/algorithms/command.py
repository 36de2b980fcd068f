"""An algorithm that is one `rsgeo` command, with a parameter for each option."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any, Sequence

from qgis.core import (
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterMapLayer,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterLayer,
    QgsProject,
    QgsProperty,
    QgsRasterLayer,
    QgsVectorLayer,
)

from .. import corrections, engine, enums, loading, project, vectors
from ..rasters import Raster
from ..scratch import is_scratch
from .base import Algorithm, Parameters

REPEATABLE = ("--labels", "--mask", "--layer")
COMMANDS = {
    "rsgeo map": "“Map land cover”",
    "rsgeo objects": "“Find objects”",
    "rsgeo regroup": "“Regroup classes”",
    "rsgeo sample": "“Draw a validation sample”",
}
"""The commands that the engine's messages recommend, and their algorithms."""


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
        self.example_layers: list[QgsVectorLayer] = []
        self.corrected: list[Path] = []
        """The GeoPackages of the earlier maps whose layers are among the examples."""
        for name, option in self.options.items():
            if self.is_given(name, parameters):
                self.give(option, self.value(name, parameters, context), name)
        self.labels.update({"-o": self.label("OUTPUT"), "--output": self.label("OUTPUT")})
        self.output = self.values["--output"] = self._output(parameters, context, feedback)
        # Processing replaces the outputs that a user names. Work that took them hours asks first.
        if "--overwrite" not in self.labels:
            named = [self.output, self.values.get("--csv")]
            self.values["--overwrite"] = any(Path(path).exists() for path in named if path)
        self.inputs = self.read_inputs(parameters, context)
        self.prepare_options(parameters, context)
        return True

    def read_inputs(self, parameters: Parameters, context: QgsProcessingContext) -> list[Raster | str]:
        """The command's arguments."""
        return []

    def prepare_options(self, parameters: Parameters, context: QgsProcessingContext) -> None:
        """Read the parameters that are not simply an option."""

    def give(self, option: str, value: Any, name: str) -> None:
        """Pass on the value of the parameter `name` as an option."""
        if option in REPEATABLE:
            value = self.values.get(option, []) + (value if isinstance(value, list) else [value])
        elif option in self.values:
            raise self.not_both(self.labels[option], self.label(name))
        self.values[option], self.labels[option] = value, self.label(name)

    def not_both(self, first: str, second: str) -> QgsProcessingException:
        return QgsProcessingException(f"Give either {first} or {second}, not both.")

    def one_of(self, names: Sequence[str], parameters: Parameters, context: QgsProcessingContext) -> Any:
        """The value of the only one of these parameters that is filled in."""
        given = [name for name in names if self.is_given(name, parameters)]
        if not given:
            raise QgsProcessingException(f"Choose {' or '.join(map(self.label, names))}.")
        if len(given) > 1:
            raise self.not_both(*map(self.label, given[:2]))
        return self.value(given[0], parameters, context)

    def is_given(self, name: str, parameters: Parameters) -> bool:
        value = parameters.get(name)
        return value is not None and str(value).strip() not in ("", "NULL", "[]")

    def value(self, name: str, parameters: Parameters, context: QgsProcessingContext) -> Any:
        parameter = self.parameterDefinition(name)
        if isinstance(parameter, QgsProcessingParameterFeatureSource):
            return self._vector_file(name, parameters, context)
        if isinstance(parameter, QgsProcessingParameterMultipleLayers):
            if not self.is_given(name, parameters):
                return []
            layers = self.parameterAsLayerList(parameters, name, context)
            if isinstance(parameters[name], list) and len(layers) < len(set(map(str, parameters[name]))):
                raise QgsProcessingException(f"A layer of {self.label(name)} cannot be opened.")
            return [self._layer_file(name, layer, context) for layer in layers]
        if isinstance(parameter, QgsProcessingParameterRasterLayer):
            return self._layer_file(name, self.parameterAsRasterLayer(parameters, name, context), context)
        if isinstance(parameter, QgsProcessingParameterMapLayer):
            return self._layer_file(name, self.parameterAsLayer(parameters, name, context), context)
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

    def _layer_file(
        self, name: str, layer: QgsMapLayer | None, context: QgsProcessingContext
    ) -> Raster | str:
        if layer is None or not layer.isValid():
            raise QgsProcessingException(f"The layer of {self.label(name)} cannot be opened.")
        if isinstance(layer, QgsRasterLayer):
            return Raster(layer, context.transformContext())
        return self._vector_file(name, {name: layer}, context)

    def _vector_file(self, name: str, parameters: Parameters, context: QgsProcessingContext) -> str:
        value, is_whole = parameters[name], True
        if isinstance(value, QgsProcessingFeatureSourceDefinition):
            is_filtered = value.featureLimit >= 0 or getattr(value, "filterExpression", "")
            value, is_whole = QgsProperty(value.source), not (value.selectedFeaturesOnly or is_filtered)
        layer = self.parameterAsVectorLayer({name: value}, name, context)
        source = self.parameterAsSource(parameters, name, context)
        if layer is None or source is None:
            raise QgsProcessingException(f"The layer of {self.label(name)} cannot be opened.")
        if self.options.get(name, "").startswith("--labels"):
            self.example_layers.append(layer)
            if is_whole and corrections.is_correctable(layer):
                self.corrected.append(Path(vectors.file_and_table(layer)[0] or ""))
                return corrections.with_unsaved_edits(layer, context.project())
            if is_whole and corrections.stands_for_its_file(layer):
                edited = corrections.with_unsaved_edits(layer, context.project())
                return f"{edited}|layername={vectors.table_name(layer)}"
        if is_whole and vectors.equals_its_file(layer):
            return layer.source()
        return vectors.export(source, layer)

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

    def load_table(self, context: QgsProcessingContext, kind: str, *, edit: bool = False) -> None:
        """Have a vector OUTPUT loaded with its name and the style in its file, which Processing skips."""

        def finish(layer: QgsVectorLayer, project: QgsProject) -> None:
            layer.setName(self.result_name(kind))
            layer.loadDefaultStyle()
            if edit:
                layer.startEditing()

        self.load_output(context, finish)

    def result_name(self, kind: str) -> str:
        """The name of the output's file or, for a temporary one, such as “Map of scene”."""
        if not is_scratch(self.output):
            return Path(self.output).stem
        first = self.inputs[0]
        return f"{kind} of {first.name if isinstance(first, Raster) else Path(first).stem}"

    def raster_file(self, raster: Raster, feedback: QgsProcessingFeedback) -> str:
        return raster.for_engine(feedback)

    def run_engine(self, feedback: QgsProcessingFeedback) -> Any:
        """Run the command on `self.inputs`, with `self.values` as its options, and return its result."""

        def word(item: Any) -> str:
            return self.raster_file(item, feedback) if isinstance(item, Raster) else str(item)

        arguments = [*self.COMMAND, "--json"]
        for option, value in self.values.items():
            for item in value if isinstance(value, list) else [value]:
                if item is not False and item != "":
                    arguments += [option] if item is True else [option, word(item)]
        arguments += ["--", *map(word, self.inputs)]
        return json.loads(engine.run(arguments, feedback, self._in_dialog_words))

    def _in_dialog_words(self, message: str) -> str:
        tick = "Tick --overwrite, or c" if "--overwrite" in self.labels else "C"
        message = re.sub(r"\w+ --overwrite, or c", tick, message)
        return engine.in_words(message, {**self.labels, **COMMANDS})

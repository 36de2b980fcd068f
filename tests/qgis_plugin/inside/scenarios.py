"""What a person does in the QGIS desktop, step by step. These run in QGIS's own Python."""

import os
import sys
from unittest import mock

import processing
import qgis.utils
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsGeometry,
    QgsNetworkAccessManager,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProcessingModelOutput,
    QgsProject,
    QgsRasterLayer,
    QgsSettings,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QEventLoop, QTimer
from qgis.PyQt.QtWidgets import QProgressBar, QTextEdit, QToolBar
from qgis.utils import iface

project = QgsProject.instance()


def _pause(milliseconds=50):
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def install(zip_file):
    """Plugins > Manage and Install Plugins > Install from ZIP."""
    import pyplugin_installer

    pyplugin_installer.instance().installFromZipFile(zip_file)
    QgsSettings().sync()
    return qgis.utils.active_plugins


def reload_plugin():
    qgis.utils.unloadPlugin("rsgeo_qgis")
    between = QgsApplication.processingRegistry().providerById("rsgeo") is not None
    qgis.utils.loadPlugin("rsgeo_qgis")
    qgis.utils.startPlugin("rsgeo_qgis")
    return between


def algorithms():
    return {
        algorithm.name(): {
            "command": getattr(algorithm, "COMMAND", None),
            "help": algorithm.shortHelpString(),
            "tips": {p.name(): p.help() for p in algorithm.parameterDefinitions()},
            "outputs": [output.name() for output in algorithm.outputDefinitions()],
            "options": algorithm.options,
            "labels": algorithm.labels,
            "choices": {
                p.name(): p.options() for p in algorithm.parameterDefinitions() if p.type() == "enum"
            },
        }
        for algorithm in QgsApplication.processingRegistry().providerById("rsgeo").algorithms()
    }


def builds_for(**facts):
    """What the set-up makes of a computer that describes itself with these answers of `platform`."""
    from rsgeo_qgis import installer

    with mock.patch.multiple(installer.platform, **{name: lambda v=v: v for name, v in facts.items()}):
        try:
            return " ".join(installer.builds_for_this_computer())
        except QgsProcessingException as error:
            return str(error)


def process_id():
    return os.getpid()


def modules():
    return sorted(sys.modules)


def set_variable(name, value):
    """Returns the earlier value. None stands for unset."""
    before = os.environ.pop(name, None)
    if value is not None:
        os.environ[name] = value
    return before


def set_settings(values):
    for key, value in values.items():
        QgsSettings().remove(key) if value is None else QgsSettings().setValue(key, value)
    QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()


def clear():
    for layer in project.mapLayers().values():
        if layer.isEditable():
            layer.rollBack()
    project.clear()


def reopen_project(path):
    project.write(path)
    clear()
    assert iface.addProject(path)


def add_raster(source, provider="gdal", crs=None):
    layer = QgsRasterLayer(source, "image", provider)
    assert layer.isValid(), layer.error().summary()
    if crs:
        layer.setCrs(QgsCoordinateReferenceSystem(crs))
    return project.addMapLayer(layer).id()


def add_vector(source, provider="ogr", select=None, subset=""):
    layer = project.addMapLayer(QgsVectorLayer(source, "points", provider))
    assert layer.isValid()
    layer.setSubsetString(subset)
    if select:
        layer.selectByExpression(select)
    return layer.id()


def edit(layer, add=(), classes=None, delete=(), field="class", save=False):
    """Add [WKT, class] features, and set the class of features by id."""
    layer = project.mapLayer(layer)
    layer.startEditing()
    for wkt, name in add:
        feature = QgsFeature(layer.fields())
        feature.setGeometry(QgsGeometry.fromWkt(wkt))
        feature[field] = name
        assert layer.addFeature(feature)
    for number, name in (classes or {}).items():
        assert layer.changeAttributeValue(int(number), layer.fields().indexOf(field), name)
    layer.deleteFeatures(list(delete))
    assert not save or layer.commitChanges(False)


def _legend(layer):
    renderer = layer.renderer()
    if renderer.type() == "categorizedSymbol":
        return {c.label(): c.symbol().color().name() for c in renderer.categories()}
    if renderer.type() == "paletted":
        return {c.label: c.color.name() if c.color.alpha() else None for c in renderer.classes()}
    return None


def layers():
    """The Layers panel, from the top."""
    rows = []
    for node in project.layerTreeRoot().findLayers():
        layer = node.layer()
        row = {
            "id": layer.id(),
            "name": layer.name(),
            "group": node.parent().name(),
            "source": layer.source(),
        }
        row.update(visible=node.isVisible(), editing=layer.isEditable(), modified=layer.isModified())
        if layer.isSpatial():
            row.update(renderer=layer.renderer().type(), legend=_legend(layer))
        if isinstance(layer, QgsVectorLayer):
            row["widgets"] = {f.name(): f.editorWidgetSetup().type() for f in layer.fields()}
            row["features"] = len(list(layer.getFeatures()))
        rows.append(row)
    return rows


def _press_run(dialog, cancel=False):
    progress = set()
    bar, log = dialog.findChild(QProgressBar, "progressBar"), dialog.findChild(QTextEdit, "txtLog")
    bar.valueChanged.connect(progress.add)
    dialog.runButton().click()
    while not dialog.runButton().isEnabled():
        if cancel and max(progress, default=0) > 0:
            dialog.cancelButton().click()
        _pause()
    _pause()
    outcome = {"results": dialog.results(), "log": log.toPlainText(), "progress": sorted(progress)}
    dialog.close()
    return outcome


def run(algorithm, selected=(), cancel=False, **parameters):
    """Fill in an algorithm's dialog, press Run, and wait."""
    for name in selected:
        parameters[name] = QgsProcessingFeatureSourceDefinition(parameters[name], True)
    dialog = processing.createAlgorithmDialog(algorithm, parameters)
    dialog.show()
    return _press_run(dialog, cancel)


def press_toolbar():
    """Press the plugin's button. Returns the algorithm whose dialog opened with the dock, if one did."""
    plugin = qgis.utils.plugins["rsgeo_qgis"]
    plugin.dialog = None
    iface.mainWindow().findChildren(QToolBar, "rsgeo")[-1].actions()[0].trigger()
    return plugin.dialog and (plugin.dialog.algorithm().id(), plugin.dialog.close())[0]


def run_batch(algorithm, rows):
    from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog

    dialog = BatchAlgorithmDialog(QgsApplication.processingRegistry().createAlgorithmById(algorithm))
    panel = dialog.mainWidget()
    panel.checkLoadLayersOnCompletion.setChecked(True)
    for number, row in enumerate(rows):
        if number >= panel.batchRowCount():
            panel.addRow()
        for column, name in panel.column_to_parameter_definition.items():
            if name == "OUTPUT":
                panel.tblParameters.cellWidget(number + 1, column).setValue(row[name])
            elif name in row:
                panel.wrappers[number][column].setParameterValue(row[name], QgsProcessingContext())
    dialog.runAlgorithm()
    while not dialog.runButton().isEnabled():  # later versions run it in the background
        _pause()
    return dialog.findChild(QTextEdit, "txtLog").toPlainText()


def save_model(path, **map_parameters):
    """A model that makes a map and draws a sample from it."""
    source = QgsProcessingModelChildParameterSource
    model = QgsProcessingModelAlgorithm("map and sample")
    steps = {
        "map": {name: source.fromStaticValue(value) for name, value in map_parameters.items()},
        "sample": {"INPUT": source.fromChildOutput("map", "OUTPUT"), "POINTS": source.fromStaticValue(40)},
    }
    for name, parameters in steps.items():
        child = QgsProcessingModelChildAlgorithm(f"rsgeo:{name}")
        child.setChildId(name)
        for parameter, value in parameters.items():
            child.addParameterSources(parameter, [value])
        output = QgsProcessingModelOutput(name)
        output.setChildId(name)
        output.setChildOutputName("OUTPUT")
        child.setModelOutputs({name: output})
        model.addChildAlgorithm(child)
    model.updateDestinationParameters()
    assert model.toFile(path)
    return [parameter.name() for parameter in model.destinationParameterDefinitions()]

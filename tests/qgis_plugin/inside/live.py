"""Work the live dock through the X server's own mouse and keyboard. These run in QGIS's own Python."""

import subprocess
import time

import qgis.utils
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsGeometry,
    QgsPointXY,
    QgsProject,
    QgsSnappingConfig,
    QgsTolerance,
)
from qgis.PyQt.QtCore import QPoint
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import QApplication
from qgis.utils import iface
from scenarios import _pause

canvas, project = iface.mapCanvas(), QgsProject.instance()


def _dock():
    return qgis.utils.plugins["rsgeo_qgis"].dock


def _xdotool(*words):
    process = subprocess.Popen(["xdotool", *map(str, words)])
    while process.poll() is None:
        _pause(5)
    assert process.returncode == 0
    _pause(30)


def _on_screen(widget, point):
    return widget.mapToGlobal(point) * widget.devicePixelRatioF()


def _move_to(widget, point):
    place = _on_screen(widget, point)
    return "mousemove", place.x(), place.y()


def _on_canvas(pixel):
    """The place on the canvas of an image pixel's centre, given as its row and column."""
    image, (row, column) = _dock().page.image.currentLayer(), pixel
    x = image.extent().xMinimum() + (column + 0.5) * image.rasterUnitsPerPixelX()
    y = image.extent().yMaximum() - (row + 0.5) * image.rasterUnitsPerPixelY()
    to_canvas = QgsCoordinateTransform(image.crs(), canvas.mapSettings().destinationCrs(), project)
    place = canvas.getCoordinateTransform().transform(to_canvas.transform(x, y))
    return QPoint(round(place.x()), round(place.y()))


def open_dock(image, crs=None, rotation=0):
    """Fill the screen with QGIS, show the dock, and zoom to the image."""
    window = iface.mainWindow()
    window.setGeometry(QApplication.primaryScreen().geometry())
    window.activateWindow()
    iface.messageBar().clearWidgets()
    qgis.utils.plugins["rsgeo_qgis"].action.trigger()
    while not window.isActiveWindow():
        _pause()
    _pause(200)
    _dock().page.image.setLayer(project.mapLayer(image))
    project.setCrs(QgsCoordinateReferenceSystem(crs) if crs else project.mapLayer(image).crs())
    canvas.setRotation(rotation)
    zoom_to_image()


def zoom_to_image(pixels=None):
    """Show the whole image, or a square of so many pixels a side at its top left."""
    image = _dock().page.image.currentLayer()
    box = image.extent()
    if pixels:
        box.setXMaximum(box.xMinimum() + pixels * image.rasterUnitsPerPixelX())
        box.setYMinimum(box.yMaximum() - pixels * image.rasterUnitsPerPixelY())
    canvas.setExtent(canvas.mapSettings().layerExtentToOutputExtent(image, box))
    canvas.zoomByFactor(1.05)


def choose(labels=None, classifier="", dates=(), layers=(), before=""):
    """Fill in the first page's files and lists."""
    page = _dock().page
    page.before.setLayer(project.mapLayer(before))
    if labels:
        page.labels.setFilePath(labels)
    page.classifier.setFilePath(classifier)
    page._fill(page.dates, dates)
    page._fill(page.layers, layers)


def click_widget(name):
    """Click a widget of the page on show, such as `start` or `undo`, or of a tab, such as `check.draw`."""
    session, (tab, _, name) = _dock().session, name.rpartition(".")
    if tab:
        open_tab(tab)
    widget = getattr(getattr(session, tab or "panel") if session else _dock().page, name)
    assert widget.isVisible() and widget.isEnabled(), name
    _xdotool(*_move_to(widget, QPoint(10, widget.height() // 2)), "click", 1)


def open_tab(name):
    tabs = _dock().session.panel.tabs
    title = tabs.tabBar().tabRect(tabs.indexOf(getattr(_dock().session, name)))
    _xdotool(*_move_to(tabs.tabBar(), title.center()), "click", 1)


def double_click_class(row, column=2):
    classes = _dock().session.panel.classes
    cell = classes.visualRect(classes.model().index(row, column))
    _xdotool(*_move_to(classes.viewport(), cell.center()), "click", "--repeat", 2, "--delay", 40, 1)


def recolour(row, colour):
    classes = _dock().session.panel.classes
    classes.itemWidget(classes.topLevelItem(row), 1).setColor(QColor(colour))


def type_text(text):
    _xdotool("type", text.replace("\n", "\r"))


def keys(names):
    _xdotool("key", *names.split())


def point_at(pixel):
    _xdotool(*_move_to(canvas.viewport(), _on_canvas(pixel)))


def snap_to_corners():
    config = project.snappingConfig()
    config.setEnabled(True)
    config.setMode(QgsSnappingConfig.AllLayers)
    config.setTolerance(12)
    config.setUnits(QgsTolerance.Pixels)
    project.setSnappingConfig(config)


def results():
    """Whether each layer in a group is visible, and its number of features if it has any, from the top."""
    nodes = [node for group in project.layerTreeRoot().findGroups() for node in group.findLayers()]
    return [
        (node.name(), node.isVisible(), getattr(node.layer(), "featureCount", lambda: None)())
        for node in nodes
    ]


def paste_points(rows):
    """Put [x, y, class] rows in the labels, as pasting them would."""
    points = [(QgsGeometry.fromPointXY(QgsPointXY(x, y)), {"class": name}) for x, y, name in rows]
    _dock().session.add_labels(points)


def open_project(path):
    assert iface.addProject(path)


def set_filter(layer, expression):
    assert project.mapLayer(layer).setSubsetString(expression)


def click(pixels, button=1):
    _xdotool(
        *(word for p in pixels for word in (*_move_to(canvas.viewport(), _on_canvas(p)), "click", button))
    )


def drag(pixels, button=1):
    first, *others = (_move_to(canvas.viewport(), _on_canvas(pixel)) for pixel in pixels)
    moves = (word for move in others for word in ("sleep", 0.03, *move))
    _xdotool(*first, "mousedown", button, *moves, "sleep", 0.03, "mouseup", button)


def settle(ignoring=()):
    """Wait until the dock has nothing left to do, but for the asks in `ignoring`, and describe it."""
    dock, quiet, deadline = _dock(), 0, time.monotonic() + 240
    while quiet < 3:
        assert time.monotonic() < deadline, dock.message.text()
        asked = dock.session and dock.session.engine.pending.keys() - ignoring
        busy = not dock.page.isEnabled() or canvas.isDrawing() or asked
        quiet = 0 if busy else quiet + 1
        _pause(25)
    state = {"message": dock.message.text(), "working": dock.session is not None}
    if session := dock.session:
        rows = map(session.panel.classes.topLevelItem, range(session.panel.classes.topLevelItemCount()))
        state.update(
            counts={row.text(2): int(row.text(4)) for row in rows},
            colours={entry["name"]: entry["colour"] for entry in session.labels.legend},
            engine=session.engine.process and session.engine.process.processId(),
            groups={entry["name"]: entry.get("group") for entry in session.labels.legend},
            question=session.guide.question,
            agreement=session.guide.agreement.text(),
            warnings=dock.notices.texts(),
            doubts=session.display.overlay.view and session.display.overlay.view["doubts"],
            refined=session.display.overlay.view and session.display.overlay.view["refined"],
            spectra=session.spectra.rows,
            outlines=[shape.area() for shape in session.outliner.outlines],
            count=session.counting.count.text(),
            estimate=session.check.estimate.text(),
            centre=[canvas.center().x(), canvas.center().y()],
        )
    return state


def seen(pixels, opacity=100):
    """The colours that the screen shows at some of the image's pixels."""
    _dock().session.panel.opacity.setValue(opacity)
    _pause()
    screen = QApplication.primaryScreen().grabWindow(0).toImage()
    return [screen.pixelColor(_on_screen(canvas.viewport(), _on_canvas(pixel))).name() for pixel in pixels]


def screenshot(path):
    _pause(100)
    assert QApplication.primaryScreen().grabWindow(0).save(path)


def seconds_to_repaint(pixel):
    """Click, and time from the canvas getting the release to the new map being painted.

    Also returns the processor time that QGIS's main thread took meanwhile, which is the dock's own share.
    """
    session, times = _dock().session, []

    def painted(ask, _):
        if ask == "view" and "view" not in session.engine.pending:
            canvas.viewport().repaint()
            times.append((time.perf_counter(), time.thread_time()))

    def released(event):
        times.append((time.perf_counter(), time.thread_time()))
        type(tool).canvasReleaseEvent(tool, event)

    tool = session.drawing.brush
    tool.canvasReleaseEvent = released
    session.engine.answered.connect(painted)
    click([pixel])
    settle(ignoring=["refine"])
    session.engine.answered.disconnect(painted)
    del tool.canvasReleaseEvent
    return [times[-1][clock] - times[0][clock] for clock in (0, 1)]

import matplotlib
import numpy as np
import pytest
from rasterio.features import rasterize

from rsgeo.core.legend import LandClass
from rsgeo.products import View
from tests.products.mapmaking import PLACES, grid_of, patches

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
LEGEND = (LandClass("<b>$\\water$", 0, (0, 0, 255)), LandClass("_forest", 7, (0, 255, 0)))
CLASSES = patches((30, 40), size=10, values=(0, 7, 255)).astype("uint8")


@pytest.fixture(params=PLACES)
def view(request):
    confidence = np.where(CLASSES == 255, 255, 80).astype("uint8")
    return View(CLASSES, confidence, grid_of(CLASSES.shape, request.param), LEGEND)


def test_xarray_keeps_the_grid_and_nodata(view):
    classes = view.to_xarray()["classes"]
    assert (classes.rio.crs, classes.rio.nodata) == (view.grid.crs, 255)
    assert classes.rio.transform().almost_equals(view.grid.transform) and (classes == CLASSES).all()


def test_polygons_equal_the_arrays(view):
    table = view.to_geodataframe()
    pairs = zip(table.geometry, table["code"], strict=True)
    assert (rasterize(pairs, CLASSES.shape, fill=255, transform=view.grid.transform) == CLASSES).all()
    assert set(table["confidence"]) == {0.8} and set(table["name"]) == {c.name for c in LEGEND}


def test_the_plot_is_in_map_coordinates(view):
    matplotlib.use("agg")
    ax = view.plot()
    ax.figure.canvas.draw()
    drawn = np.asarray(ax.figure.canvas.buffer_rgba())[::-1, :, :3]
    for entry in LEGEND:
        x, y = ax.transData.transform(view.grid.xy(*np.argwhere(entry.code == CLASSES)[0] + 4)).astype(int)
        assert tuple(drawn[y, x]) == entry.colour
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [c.name for c in LEGEND]
    matplotlib.pyplot.close()


def test_the_notebook_display_keeps_names_as_text(view):
    html = view._repr_html_()
    assert "&lt;b&gt;" in html and "<b>" not in html and "data:image/png" in html
    assert f"{view.areas[1].share:.1%}" in html

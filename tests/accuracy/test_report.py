"""The report, as headless Chromium shows it with no network."""

import io
import shutil

import numpy as np
import pytest
import rasterio
from PIL import Image
from playwright.sync_api import sync_playwright
from rasterio.windows import Window

from rsgeo import InputError
from rsgeo.accuracy import assess
from rsgeo.core.grid import Grid
from rsgeo.core.legend import LandClass
from tests.products.mapmaking import points, write_map, write_raster

NAMES = ['<img src=x onerror="document.title=1">', "forêt 森林 & {{ 1 + 1 }}"]
LEGEND = (LandClass(NAMES[0], 1, (255, 0, 255)), LandClass(NAMES[1], 2, (0, 255, 255)))
COMMAND = "rsgeo map '</pre><script>document.title=1</script>.tif'"
CLASSES = np.repeat([[1] * 200, [2] * 200], 75, axis=0)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    page, complaints = browser.new_page(offline=True), []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)

    def show(path):
        page.goto(path.as_uri())
        page.on("request", complaints.append)
        return page

    yield show
    page.close()
    assert not complaints


@pytest.fixture(scope="module")
def grid(examples):
    """Part of the example, as --aoi would crop it."""
    with rasterio.open(examples / "itaipu.tif") as scene:
        return Grid(scene.crs, scene.transform, scene.width, scene.height).crop(Window(90, 60, 200, 150))


@pytest.fixture(scope="module")
def report(tmp_path_factory, examples, grid):
    folder = tmp_path_factory.mktemp("report")
    shots = points(
        grid, [9, 99, 0], [9, 99, 199], [*NAMES, NAMES[0]], source=["user", "model", "user"], used=True
    )
    shots.loc[0, "geometry"] = shots.geometry[0].buffer(200)
    settings = {"command": COMMAND, "scene": [str(examples / "itaipu.tif")]}
    paths, _ = write_map(
        folder / "map.tif", CLASSES, legend=LEGEND, grid=grid, shots=shots, settings=settings
    )
    points(grid, [50, 51, 52, 120], [50] * 4, [NAMES[0], *[NAMES[1]] * 3]).to_file(folder / "truth.gpkg")
    return assess(paths.classes, folder / "truth.gpkg", output=folder / "report.html").report


def share_of_map(page):
    shown = np.asarray(Image.open(io.BytesIO(page.locator("#compare").screenshot())).convert("RGB"))
    return sum((shown == c.colour).all(axis=2).mean() for c in LEGEND)


def test_the_slider_wipes_between_image_and_map(visit, report):
    page = visit(report)
    assert share_of_map(page) == pytest.approx(0.5, abs=0.02)
    box = page.locator("#compare").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 5, box["y"] + 50)
    page.mouse.up()
    assert share_of_map(page) == pytest.approx(0.8, abs=0.02)
    page.keyboard.press("End")
    assert share_of_map(page) == 0


def test_the_page_holds_everything_and_names_stay_text(visit, report):
    page = visit(report)
    assert page.title().startswith("map.tif")
    assert page.locator("#legend li").all_inner_texts() == NAMES
    assert page.inner_text("#command") == COMMAND
    assert page.inner_text("#overall") == "50.0%"
    assert page.locator("#matrix .axis").all_inner_texts() == ["Reference class", "Map class"]
    assert page.locator("#matrix tbody tr").first.locator("td").all_inner_texts() == ["1", "2", "3"]
    assert page.locator("#areas tbody tr").first.locator("td").all_inner_texts()[-2:] == ["50.0", "80.0"]
    assert page.locator(".shots img").count() == 3 and page.is_visible("#confidence")
    assert page.evaluate("[...document.images].every(i => i.naturalWidth && i.src.startsWith('data:'))")
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_report_without_reference_or_image(visit, tmp_path, examples, grid):
    settings = {"scene": [str(tmp_path / "moved.tif")]}
    land = write_map(tmp_path / "map.tif", CLASSES, legend=LEGEND, grid=grid, settings=settings)[0].classes
    page = visit(assess(land, output=tmp_path / "a.html").report)
    assert "Not assessed" in page.inner_text("body") and share_of_map(page) > 0.98
    assess(land, output=tmp_path / "b.html", image=examples / "itaipu.tif")
    assert 'id="slider"' in (tmp_path / "b.html").read_text("utf-8")


def test_an_image_of_other_ground_is_refused(tmp_path, report, grid):
    other = write_raster(tmp_path / "other.tif", CLASSES.astype("uint8"), grid.crop(Window(5, 0, 200, 150)))
    with pytest.raises(InputError, match="not on the map's pixel grid"):
        assess(report.with_name("map.tif"), output=tmp_path / "a.html", image=other)

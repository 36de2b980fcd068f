"""Files as released versions stored them. Never remake these: add a folder for each new format.

The scene is a crop of the example, and its labels are model-labelled.
"""

import re
import shutil
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import rasterio
from affine import Affine
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

import rsgeo
from rsgeo.dsva.class_table import read_class_table
from rsgeo.dsva.mapping import Run
from rsgeo.products.previous import WRITTEN, read_previous, read_run
from tests.mapping.maps import POINTS
from tests.products.mapmaking import run_sql
from tests.scene.rasters import read, write


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format1"), tmp_path / "stored")


def test_a_map_and_its_filled_in_sample(stored):
    assert [(entry.name, entry.code) for entry in rsgeo.read_map(stored / "map.tif").legend] == [
        ("água", 512),
        ("forest", 311),
        ("urban area", 111),
    ]
    result = rsgeo.assess(stored / "map.tif", stored / "sample.gpkg")
    assert result.overall_accuracy == 100 and all(entry.adjusted_area_m2 for entry in result.classes)


def test_a_map_with_code_zero_and_an_area_of_interest(tmp_path):
    stored = shutil.copytree(Path(__file__).with_name("format2"), tmp_path / "stored")
    result = rsgeo.assess(stored / "map.tif", stored / "sample.gpkg")
    assert [(entry.code, entry.map_count) for entry in result.classes] == [(0, 10), (1, 10), (2, 10)]
    assert (result.overall_accuracy, result.weighting) == (100, "area")
    _, shapes = read_run(stored / "map.gpkg")
    (row,) = rsgeo.zones(stored / "map.tif", shapes["aoi"].to_frame()).to_dict("records")
    assert row["água_m2"] == pytest.approx(result.classes[0].mapped_area_m2, rel=0.01) and row["confidence"]
    assert not read_previous(stored / "map.gpkg").edited
    assert read_previous(stored / "sample.gpkg").edited == {"sample"}  # it was filled in by SQL


def test_corrections_in_a_geopackage(stored):
    result = rsgeo.map_scene(stored / "scene.tif", labels=stored / "map.gpkg", output=stored / "again.tif")
    assert result.legend == rsgeo.read_map(stored / "map.tif").legend
    shots = gpd.read_file(stored / "again.gpkg", layer="shots").query("source != 'model'")
    assert sorted(shots["class"]) == ["forest", "água"]


@pytest.mark.parametrize(
    ("name", "statement"),
    [
        ("map", "UPDATE review SET class = 'forest' WHERE fid = 2"),
        ("map", "UPDATE shots SET class = 'forest'"),
        ("map", "DELETE FROM shots WHERE fid = 1"),
        ("map", "UPDATE classes SET name = 'forest'"),
        ("sample", "UPDATE sample SET note = 'unsure' WHERE fid = 1"),
    ],
)
def test_edits_by_sql_show_without_checksums(stored, name, statement):
    path = stored / f"{name}.gpkg"
    # Put the file back as far as it takes for no edit to show.
    run_sql(path, f"UPDATE gpkg_contents SET last_change = '{read_previous(path).tags[WRITTEN]}'")
    layer = re.search("review|shots|classes|sample", statement)[0]
    if layer in ("review", "sample"):
        run_sql(path, f"UPDATE {layer} SET class = NULL")
    assert layer not in read_previous(path).edited
    run_sql(path, statement)
    assert layer in read_previous(path).edited


def test_an_attribute_table(stored):
    table = read_class_table(stored / "attributes.csv")
    assert (table.classes, table.sources) == (("água", "forest", "urban area"), ("name",) * 3)
    assert table.columns[table.comparable()[2].argmax()] == "buildings"


def test_a_dsva_run(stored):
    run, rgb = Run.open(stored / "run"), read(stored / "scene.tif").rgb
    town, lake = run.predict(np.stack([rgb[30:54, 5:29], rgb[0:24, 72:96]]))
    assert run.attributes == ("green trees", "buildings", "open water")
    assert town[1] - town[2] > lake[1] - lake[2]


def test_a_classifier(examples):
    """Its names say nothing of woods or towns, so only features that still match its shots can find them."""
    with rasterio.open(examples / "itaipu.tif") as file:
        scene = WarpedVRT(file, width=96, height=100, transform=file.transform @ Affine.translation(205, 275))
        view = rsgeo.Mapper(scene, classifier=Path(__file__).with_name("classifier1") / "map.rsgeo").predict()
    assert [(entry.name, entry.code) for entry in view.legend] == [("A", 311), ("B", 111), ("água", 512)]
    codes = {"forest": 311, "urban area": 111, "water": 512}
    assert [view.classes[pixel] for pixel in POINTS] == [codes[name] for name in POINTS.values()]
    assert np.mean([view.confidence[pixel] for pixel in POINTS]) > 75


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["classifier1", "classifier2"])
def test_a_classifier_with_radar_power(tmp_path, examples, folder):
    """Only the layer tells its classes apart. Format 1 took power as it is, and kept the name nir08."""
    with rasterio.open(examples / "itaipu.tif") as file:
        values = file.read([1, 2, 3, 2], window=Window(205, 275, 96, 100))
    scene = write(tmp_path / "scene.tif", values, ("blue", "green", "red", "nir08"))
    rough = np.indices((1, 100, 96))[1] // 25 % 2
    power = np.where(rough, 0.2, 0.01) * np.random.default_rng(0).gamma(9, 1 / 9, rough.shape)
    layer = write(tmp_path / "radar.tif", power.astype("float32"), ["VV"])
    saved = Path(__file__).with_name(folder) / "radar.rsgeo"
    assert np.mean(rsgeo.Mapper(scene, classifier=saved, layer=layer).predict().classes == 1 + rough) > 0.9

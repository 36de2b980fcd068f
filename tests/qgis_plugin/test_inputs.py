"""Layers as QGIS has them, and what the engine is given for them."""

import shutil
from itertools import pairwise
from pathlib import Path

import geopandas as gpd
import numpy as np
import pyogrio
import pytest
import rasterio
import rasterio.shutil
from PIL import Image

from rsgeo.labels import read_classes
from rsgeo.vectors import read_vector

NAMES = "water\nforest"
WORLD = 20037508.342789244


def test_empty_fields_leave_the_engine_its_defaults(recorded, scene):
    call = recorded(INPUT=scene, NAMES=NAMES)
    assert [word for word in call if word[0] == "-"] == ["--json", "--output", "--classes", "--"]
    assert call["last"] == str(scene)


def test_fields_become_options(recorded, scene):
    fields = {"SHOTS": 0, "RED": 3, "GREEN": 2, "BLUE": 1, "METHOD": "tim++", "MIN_CONFIDENCE": 0.5}
    call = recorded(INPUT=scene, NAMES=NAMES, MASK_RASTER=scene, **fields)
    expected = {"--shots": "0", "--rgb": "3,2,1", "--method": "tim++", "--min-confidence": "0.5"}
    assert call.items() >= {**expected, "--mask": str(scene)}.items()


def values_of(call, option):
    return [value for word, value in pairwise(call["arguments"]) if word == option]


def test_several_labels_masks_layers_and_dates_are_all_passed(
    desktop, recorded, scene, points, examples, tmp_path
):
    other, table, saved = examples / "itaipu.tif", tmp_path / "gee.csv", tmp_path / "old.rsgeo"
    table.touch(), saved.touch()
    filtered = desktop.add_vector(source=points, subset="class = 'forest'")
    call = recorded(
        **{"INPUT": scene, "DATES": [other], "LAYERS": [other, scene], "CLASSIFIER": saved},
        **{"LABELS": points, "MORE_LABELS": [filtered, other], "LABEL_FILE": table, "LEGEND": "worldcover"},
        **{"MASK_RASTER": scene, "MORE_MASKS": [other], "KEEP_CLOUDS": True, "SMOOTH": True, "NO_AREA": True},
    )
    first, exported, *files = values_of(call, "--labels")
    assert (first, len(read_vector(exported)), files) == (points, 2, [str(other), str(table)])
    assert values_of(call, "--mask") == values_of(call, "--layer")[::-1] == [str(scene), str(other)]
    assert (call["--classifier"], call["--classes"], call["--aoi"]) == (str(saved), "worldcover", "none")
    assert {"--stack", "--keep-clouds", "--smooth"} <= set(call)
    assert call["arguments"][-3:] == ["--", str(scene), str(other)]


def test_tiles_parcels_and_a_map_to_update(desktop, recorded, scene, examples):
    other = examples / "itaipu.tif"
    parcels = desktop.add_vector(source="Polygon?crs=EPSG:4326&field=class:string", provider="memory")
    desktop.edit(layer=parcels, add=[["POLYGON ((0 0, 1 0, 1 1, 0 0))", "wheat"]])
    call = recorded(INPUT=scene, TILES=[other], UPDATE=other, PARCELS=parcels, PROBABILITIES=True)
    assert call["arguments"][-3:] == ["--", str(scene), str(other)] and "--stack" not in call
    assert call["--update"] == str(other) and "--probabilities" in call
    assert list(read_vector(call["--parcels"])["class"]) == ["wheat"]
    assert list(read_vector(recorded(INPUT=scene, UPDATE=parcels)["--update"])["class"]) == ["wheat"]


def test_change_takes_more_dates_and_examples_for_each_end(desktop, recorded, scene, points, examples):
    other, forest = examples / "itaipu.tif", desktop.add_vector(source=points, subset="class = 'forest'")
    fields = {"LATER": [other], "LABELS_BEFORE": points, "LABELS_AFTER": forest}
    call = recorded("rsgeo:change", BEFORE=scene, AFTER=scene, **fields)
    assert call["arguments"][-3:] == [str(scene), str(scene), str(other)] and "--classes" not in call
    assert (call["--labels-before"], len(read_vector(call["--labels-after"]))) == (points, 2)


def test_a_product_in_place_of_an_image(recorded, tmp_path):
    (product := tmp_path / "LC08.tar").touch()
    call = recorded(PRODUCT=product, NAMES=NAMES, EXTENT="-54.60,-54.58,-25.42,-25.40 [EPSG:4326]")
    assert call["last"] == str(product) and gpd.read_file(call["--aoi"]).crs == "EPSG:4326"


@pytest.mark.parametrize(
    "typed",
    [
        {"NAMES": "água\r\n\r\n森林 \r\n"},
        {"NAMES": "água, 森林"},
        {"NAMES": "água;森林;"},
    ],
)
def test_typed_names(recorded, scene, typed):
    assert [entry.name for entry in read_classes(recorded(INPUT=scene, **typed)["--classes"])] == [
        "água",
        "森林",
    ]


def test_typed_groups_keep_their_indentation(recorded, scene):
    typed = "  built\n    roof\n    road\n  water"
    listed = Path(recorded(INPUT=scene, NAMES=typed)["--classes"]).read_text()
    assert listed == "built\n  roof\n  road\nwater\n"


def test_one_layer_of_a_geopackage(desktop, recorded, scene, points):
    labels = recorded(INPUT=scene, LABELS=desktop.add_vector(source=points))["--labels"]
    assert set(read_vector(labels)["class"]) == {"water", "forest", "área urbana"}


def test_selected_and_filtered_features(desktop, recorded, scene, points):
    layer = desktop.add_vector(source=points, select="class = 'water'")
    assert (
        list(read_vector(recorded(INPUT=scene, LABELS=layer, selected=["LABELS"])["--labels"])["class"])
        == ["water"] * 2
    )
    layer = desktop.add_vector(source=points, subset="class = 'forest'")
    assert list(read_vector(recorded(INPUT=scene, LABELS=layer)["--labels"])["class"]) == ["forest"] * 2


def test_unsaved_edits_are_used_and_stay_unsaved(desktop, recorded, scene, points):
    layer = desktop.add_vector(source=points)
    desktop.edit(layer=layer, add=[["POINT (1 2)", "new"]], classes={3: "changed"}, delete=[1, 2, 4])
    labels = recorded(INPUT=scene, LABELS=layer)["--labels"]
    assert sorted(read_vector(labels)["class"]) == ["changed", "new", "área urbana", "área urbana"]
    assert len(read_vector(points)) == 6
    assert desktop.layers()[0]["modified"]


def test_an_example_layer_brings_its_class_list(desktop, recorded, scene):
    desktop.run(algorithm="rsgeo:examples", NAMES="water\ngreen\n  Wald | 311 | forest\n  fields & <farms>")
    (layer,) = desktop.layers()
    assert list(layer["legend"]) == ["water", "Wald", "fields & <farms>", "no class"]
    assert layer["editing"] and layer["widgets"] == {"class": "ValueMap"}

    desktop.edit(layer=layer["id"], add=[["POINT (-54.6 -25.4)", "Wald"]])
    for fields in ({"MORE_LABELS": [layer["id"]]}, {"LABELS": layer["id"]}):
        call = recorded(INPUT=scene, **fields)
        assert [(c.name, c.code) for c in read_classes(call["--classes"])][1] == ("Wald", 311)
    clicked = read_vector(call["--labels"])
    assert (clicked.crs, list(clicked["class"]), clicked.geometry.x[0]) == ("EPSG:4326", ["Wald"], -54.6)


@pytest.mark.parametrize("state", ["saved", "unsaved", "selected"])
def test_the_docks_labels_bring_their_class_list(desktop, recorded, scene, tmp_path, state):
    file = shutil.copy(Path(__file__).parents[1] / "stored" / "live1" / "scene.labels.gpkg", tmp_path)
    layer = desktop.add_vector(source=f"{file}|layername=labels|geometrytype=Point", select="class = 'water'")
    if state == "unsaved":
        desktop.edit(layer=layer, add=[["POINT (1 2)", "forest"]])
    given = recorded(INPUT=scene, LABELS=layer, selected=["LABELS"] * (state == "selected"))["--labels"]

    stored, passed = gpd.read_file(file), read_vector(given)
    if state == "selected":
        assert set(passed["class"]) == {"water"}
    else:  # the areas come with the points
        assert len(passed) == len(stored) + (state == "unsaved")
    tags = [pyogrio.read_info(path.partition("|")[0])["layer_metadata"] for path in (file, given)]
    assert tags[1]["RSGEO_LIVE"] == tags[0]["RSGEO_LIVE"]


def test_an_extent_in_another_crs(recorded, scene):
    call = recorded(INPUT=scene, NAMES=NAMES, EXTENT="-54.60,-54.58,-25.42,-25.40 [EPSG:4326]")
    bounds = gpd.read_file(call["--aoi"]).to_crs(4326).total_bounds
    assert bounds == pytest.approx([-54.60, -25.42, -54.58, -25.40], abs=1e-3)


def test_a_format_that_the_engine_may_lack_is_exported_for_the_extent(recorded, scene, tmp_path):
    rasterio.shutil.copy(scene, tmp_path / "scene.pix", "PCIDSK")
    with rasterio.open(scene) as image:
        (left, top), (right, bottom) = image.xy(10, 20, offset="ul"), image.xy(50, 100, offset="ul")
        extent = f"{left},{right},{bottom},{top} [{image.crs}]"
        call = recorded(INPUT=tmp_path / "scene.pix", NAMES=NAMES, EXTENT=extent)
        with rasterio.open(call["last"]) as exported:
            assert exported.driver == "GTiff"
            assert np.array_equal(exported.read(), image.read()[:, 10:50, 20:100])


def test_a_crs_assigned_in_qgis_reaches_the_engine(desktop, recorded, scene):
    with rasterio.open(
        recorded(INPUT=desktop.add_raster(source=scene, crs="EPSG:32622"), NAMES=NAMES)["last"]
    ) as tif:
        assert tif.crs == "EPSG:32622"


@pytest.fixture
def tiles(desktop, tmp_path):
    """An XYZ layer with one tile, whose left half is blue and right half green, north-east of (0, 0)."""
    pixels = np.zeros((256, 256, 3), np.uint8)
    pixels[:, :128, 2] = pixels[:, 128:, 1] = 200
    (tmp_path / "10" / "512").mkdir(parents=True)
    Image.fromarray(pixels).save(tmp_path / "10" / "512" / "511.png")
    url = f"{tmp_path.as_uri()}/%7Bz%7D/%7Bx%7D/%7By%7D.png"
    return desktop.add_raster(source=f"type=xyz&url={url}&zmin=10&zmax=10", provider="wms")


def test_a_web_layer_is_exported_for_the_extent(recorded, tiles):
    side = WORLD / 512
    with rasterio.open(
        recorded(INPUT=tiles, NAMES=NAMES, EXTENT=f"0,{side},0,{side} [EPSG:3857]")["last"]
    ) as tif:
        assert (tif.crs, tif.shape) == ("EPSG:3857", (256, 256))
        assert tif.read()[:, 100, [60, 190]].T.tolist() == [[0, 0, 200, 255], [0, 200, 0, 255]]
        assert [band.name for band in tif.colorinterp] == ["red", "green", "blue", "alpha"]


def test_a_web_layer_is_exported_for_an_area_at_the_chosen_pixel_size(desktop, recorded, tiles):
    area = desktop.add_vector(source="Polygon?crs=EPSG:4326&field=class:string", provider="memory")
    desktop.edit(layer=area, add=[["POLYGON ((0.1 0.1, 0.2 0.1, 0.2 0.2, 0.1 0.1))", ""]])
    with rasterio.open(recorded(INPUT=tiles, NAMES=NAMES, AREA=area, PIXEL_SIZE=100)["last"]) as tif:
        assert tif.shape == (111, 111)  # a tenth of a degree is 11.1 km


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "is a web layer. Choose the extent"),
        ({"EXTENT": "0,30000,0,30000 [EPSG:3857]", "PIXEL_SIZE": 0.1}, "is over the limit"),
        ({"RED": 1}, "Set all three"),
        ({"MODEL": "clip", "MODEL_FOLDER": "/"}, "Give either “Model” or “Trained model”, not both."),
        ({"FOLDER": "/"}, "Give either “Image” or “Image folder”, not both."),
        ({"NAMES": ""}, "Type “Class names”, or choose “Examples”."),
    ],
)
def test_mistakes_in_the_dialog(desktop, tiles, fields, message):
    log = desktop.run(algorithm="rsgeo:map", **{"INPUT": tiles, "NAMES": NAMES, **fields})["log"]
    assert message in log and "Traceback" not in log


def test_an_empty_example_layer(desktop, scene):
    desktop.run(algorithm="rsgeo:examples", NAMES=NAMES)
    log = desktop.run(algorithm="rsgeo:map", INPUT=scene, LABELS=desktop.layers()[0]["id"])["log"]
    assert "has no features to use" in log

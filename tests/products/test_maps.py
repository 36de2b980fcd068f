import sqlite3
from contextlib import closing
from dataclasses import replace
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from PIL import Image
from rasterio.windows import Window

from rsgeo import OutputError, RsgeoError, assess, read_map, sample
from rsgeo.core import databases
from rsgeo.core.legend import LandClass
from rsgeo.products import MapPaths, MapWriter, read_run
from tests.products.mapmaking import (
    LEGEND,
    PLACES,
    boxes,
    contents,
    grid_of,
    opened,
    patches,
    points,
    read,
    run_sql,
    write_map,
)

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
CLASSES = patches((30, 40), values=(0, 1, 2, 3))
FILES = {"map.tif", "map.tif.aux.xml", "map.confidence.tif", "map.gpkg", "map.png"}


@pytest.mark.parametrize("place", PLACES)
def test_a_marker_is_at_the_same_place_in_raster_and_polygons(tmp_path, place):
    classes = patches((30, 40), values=(1, 2))
    classes[23, 8] = 3
    grid = grid_of(classes.shape, place)
    paths, areas = write_map(tmp_path / "map.tif", classes, place)
    x, y = grid.xy(23, 8)
    for path in paths.classes, paths.confidence:
        with rasterio.open(path) as raster:
            assert (raster.crs, raster.transform, raster.shape) == (grid.crs, grid.transform, grid.shape)
    assert (read(paths.classes) == classes).all()
    layer = gpd.read_file(paths.geopackage, layer="classes")
    (marker,) = layer.geometry[layer["name"] == "urban area"]
    assert marker.centroid.coords[0] == pytest.approx((x, y), rel=1e-9)
    assert (layer.crs and layer.crs.to_epsg()) == PLACES[place][0]
    assert (areas[2].area_m2 is None) == (place == "no crs")
    assert set(contents(tmp_path)) == FILES


def test_the_rasters_describe_themselves(tmp_path):
    classes = patches((600, 1100), size=40, values=(0, 1, 3))
    confidence = np.random.default_rng(0).random(classes.shape)
    paths, _ = write_map(tmp_path / "map.tif", classes, confidence=confidence, settings={"shots": 4})
    with rasterio.open(paths.classes) as raster:
        assert raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG" and raster.overviews(1)
        assert (raster.nodata, raster.dtypes[0]) == (0, "uint8")
        assert raster.colormap(1)[2] == (32, 120, 56, 255) and raster.tags(1)["CLASS_2"] == "forêt"
        assert set(np.unique(raster.read(1, out_shape=(150, 275)))) == {0, 1, 3}
    assert (read(paths.confidence) == np.where(classes > 0, np.rint(100 * confidence), 255)).all()
    found = read_map(paths.classes)
    assert (found.legend, found.settings) == (LEGEND, {"shots": 4})


@pytest.mark.parametrize("codes", [[512, 311, 7], range(1, 301), [65535, 1]])
def test_user_codes_and_many_classes(tmp_path, codes):
    legend = tuple(LandClass(f"class {code}", code, (code % 256, code // 256, 9)) for code in codes)
    classes = np.arange(20 * 31).reshape(20, 31) % (len(legend) + 1)
    paths, areas = write_map(tmp_path / "map.tif", classes, legend=legend)
    assert (read(paths.classes) == np.array([0, *codes])[classes]).all()
    assert [area.pixels for area in areas] == np.bincount(classes.ravel())[1:].tolist()
    layer = gpd.read_file(paths.geopackage, layer="classes")
    assert set(zip(layer["name"], layer["code"], strict=True)) == {(c.name, c.code) for c in legend}
    assert read_map(paths.classes).legend == legend


@pytest.mark.parametrize("folder", ["Überflug 水 [1]", "it's 100% & more", "#1"])
def test_names_and_paths_stay_text(tmp_path, folder):
    names = ["<b>&\"x'</b>", "水域 ماء", "'); DROP TABLE shots;--"]
    legend = tuple(LandClass(name, code, (code, 0, 0)) for code, name in enumerate(names, 1))
    paths, _ = write_map(tmp_path / folder / f"{folder}.tif", CLASSES, legend=legend)
    assert read_map(paths.classes).legend == legend
    sidecar = ElementTree.parse(f"{paths.classes}.aux.xml")
    assert [item.text for item in sidecar.iter("Category")][1:] == names
    with closing(sqlite3.connect(paths.geopackage)) as db:
        assert {name for (name,) in db.execute("SELECT name FROM classes")} == set(names)
        (style,) = db.execute("SELECT styleQML FROM layer_styles WHERE f_table_name = 'classes'").fetchone()
    assert [item.get("label") for item in ElementTree.fromstring(style).iter("category")] == names


@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (3000, 2)])
@pytest.mark.parametrize("value", [0, 2])
def test_thin_and_empty_maps(tmp_path, shape, value):
    paths, areas = write_map(tmp_path / "map.tif", np.full(shape, value), min_area=1000)
    assert [area.share for area in areas] == [0, value / 2, 0]
    assert pyogrio.read_info(paths.geopackage, layer="classes")["features"] == value / 2


@pytest.mark.parametrize(("place", "water_is_above"), [("utm", True), ("south up", False)])
def test_the_picture_is_north_up(tmp_path, place, water_is_above):
    paths, _ = write_map(tmp_path / "map.tif", np.repeat([[1] * 20, [2] * 20], 10, axis=0), place)
    picture = np.asarray(Image.open(paths.picture))
    water, forest = (np.nonzero((picture == c.colour).all(axis=2))[0].mean() for c in LEGEND[:2])
    assert (water < forest) == water_is_above


def test_unwritten_windows_are_nodata_and_polygons_take_more_fields(tmp_path):
    grid, paths = grid_of((8, 8)), MapPaths.for_output(tmp_path / "map")
    ones, nothing = np.ones((2, 3), bool), points(grid, [], [], [])
    with MapWriter(paths, grid, LEGEND, {}, overwrite=False, inputs=[]) as writer:
        writer.write(Window(4, 1, 3, 2), 2 * ones, 0.5 * ones, np.zeros((2, 3, 3), np.uint8), ones)
        writer.finish(nothing, nothing, describe=lambda table: table.assign(attributes="green"))
    assert np.count_nonzero(read(paths.classes)) == np.count_nonzero(read(paths.confidence) != 255) == 6
    (row,) = gpd.read_file(paths.geopackage, layer="classes").itertuples()
    assert (row.name, row.confidence, row.attributes) == ("forêt", 0.5, "green")


def test_shots_keep_their_own_fields_and_shapes(tmp_path):
    shots = points(grid_of(CLASSES.shape), [1, 2, 3], [1, 2, 3], ["water"] * 3, fid=[7, 7, 7], Class="x")
    shots.geometry = [shots.geometry[0], shots.geometry[1].buffer(20), None]
    paths, _ = write_map(tmp_path / "map.tif", CLASSES, shots=shots)
    stored = gpd.read_file(paths.geopackage, layer="shots")
    assert stored.drop(columns="geometry").to_numpy().tolist() == [["water", 7, "x"]] * 3
    assert shapely.get_type_id(stored.geometry).tolist() == [0, 3, -1]


def add_shot(paths):
    added = points(grid_of(CLASSES.shape), [5], [5], ["water"], source="user", used=True)
    added.to_file(paths.geopackage, layer="shots", mode="a")
    return added


def test_edits_that_were_not_passed_as_labels_are_kept_aside(tmp_path):
    paths, _ = write_map(tmp_path / "map.tif", CLASSES)
    write_map(paths.classes, CLASSES, overwrite=True)
    assert set(contents(tmp_path)) == FILES
    add_shot(paths)
    write_map(paths.classes, CLASSES, overwrite=True)
    assert len(gpd.read_file(tmp_path / "map.backup-1.gpkg", layer="shots")) == 1


def test_a_corrected_geopackage_is_replaced_with_its_added_layers(tmp_path):
    paths, _ = write_map(tmp_path / "map.tif", CLASSES)
    shots = add_shot(paths)
    shots.to_file(paths.geopackage, layer="field notes")
    labels = {"labels": [tmp_path / "more.shp", paths.geopackage], "inputs": [paths.geopackage]}
    write_map(paths.classes, CLASSES, shots=shots, overwrite=True, **labels)
    assert set(contents(tmp_path)) == FILES
    assert [len(gpd.read_file(paths.geopackage, layer=name)) for name in ("shots", "field notes")] == [1, 1]


def test_edits_saved_during_the_run_are_kept_aside(tmp_path):
    write_map(tmp_path / "map.tif", CLASSES)
    grid, paths = grid_of(CLASSES.shape), MapPaths.for_output(tmp_path / "map.tif")
    nothing = points(grid, [], [], [])
    with MapWriter(paths, grid, LEGEND, {}, overwrite=True, inputs=[], labels=[paths.geopackage]) as writer:
        add_shot(paths)
        writer.finish(nothing, nothing)
    assert len(gpd.read_file(tmp_path / "map.backup-1.gpkg", layer="shots")) == 1


def test_labels_of_the_same_name_as_the_output_are_never_replaced(tmp_path):
    points(grid_of(CLASSES.shape), [5], [5], ["water"]).to_file(tmp_path / "map.gpkg")
    with pytest.raises(OutputError, match="would replace the input"):
        write_map(tmp_path / "map.tif", CLASSES, overwrite=True, labels=[tmp_path / "map.gpkg"])


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("map.png", {}, "is a GeoTIFF"),
        ("done!/map.tif", {}, "the ! or ;"),
        ("map.tif", {"min_area": -1}, "0 or more"),
        ("map.tif", {"min_area": 5, "place": "no crs"}, "no coordinate system"),
    ],
)
def test_bad_settings_leave_nothing(tmp_path, name, options, message):
    with pytest.raises(RsgeoError, match=message):
        write_map(tmp_path / name, CLASSES, **options)
    assert not contents(tmp_path)


@pytest.mark.parametrize(("codes", "nodata"), [((0, 1, 2), 255), ((255, 0, 9), 65535)])
def test_a_class_may_have_code_zero(tmp_path, codes, nodata):
    legend = tuple(replace(c, code=code) for c, code in zip(LEGEND, codes, strict=True))
    usual, expected = write_map(tmp_path / "usual.tif", CLASSES, min_area=2000)
    paths, areas = write_map(tmp_path / "map.tif", CLASSES, legend=legend, min_area=2000)
    with rasterio.open(paths.classes) as raster:
        assert (raster.nodata, raster.tags()["RSGEO_FORMAT"]) == (nodata, "2")
        assert (raster.read(1) == np.take([nodata, *codes], read(usual.classes))).all()
    assert (read(paths.confidence) == read(usual.confidence)).all()
    assert paths.picture.read_bytes() == usual.picture.read_bytes()
    totals = gpd.read_file(paths.geopackage, layer="classes").groupby("code")["area_m2"].sum()
    assert (
        [a.area_m2 for a in areas] == [a.area_m2 for a in expected] == pytest.approx(list(totals[[*codes]]))
    )
    assert (assess(paths.classes, usual.classes).counts == np.diag([a.pixels for a in areas])).all()
    assert all(stratum.points for stratum in sample(paths.classes, 60).strata)


def test_overrides_are_in_every_output_and_outlast_the_sieve(tmp_path):
    overrides = gpd.GeoDataFrame({"index": [1, 2]}, geometry=boxes((0, 0, 9, 9), (3, 3, 4, 5)))
    paths, areas = write_map(tmp_path / "map.tif", np.ones((30, 40), int), overrides=overrides, min_area=900)
    assert [area.pixels for area in areas] == np.bincount(read(paths.classes).ravel())[1:].tolist()
    assert [area.pixels for area in areas] == [1200 - 81, 79, 2]
    assert (read(paths.confidence) == np.where(read(paths.classes) > 1, 100, 80)).all()
    layer = gpd.read_file(paths.geopackage, layer="classes").sort_values("code")
    assert layer["confidence"].tolist() == [0.8, 1, 1]


def test_the_geopackage_tells_how_it_was_made(tmp_path):
    shapes = {"aoi": boxes((0, 0, 30, 30)), "mask": boxes((1, 1, 2, 2), (5, 5, 7, 7))}
    paths, _ = write_map(tmp_path / "map.tif", CLASSES, shapes=shapes, settings={"min_area": 5})
    settings, stored = read_run(paths.geopackage)
    assert settings == {"min_area": 5} and all(stored[name].equals(shapes[name]) for name in shapes)

    shapes["aoi"].to_file(paths.geopackage, layer="my own")
    write_map(
        paths.classes, CLASSES, shapes={"aoi": shapes["aoi"]}, overwrite=True, labels=[paths.geopackage]
    )
    assert set(pyogrio.list_layers(paths.geopackage)[:, 0]) & {"aoi", "mask", "my own"} == {"aoi", "my own"}
    assert set(contents(tmp_path)) == FILES and list(read_run(paths.geopackage)[1]) == ["aoi"]
    shapes["aoi"].to_file(tmp_path / "other.gpkg")
    assert read_run(tmp_path / "other.gpkg") is read_run(paths.picture) is None


def test_a_layer_of_ones_own_called_aoi_is_not_lost(tmp_path):
    paths, _ = write_map(tmp_path / "map.tif", CLASSES)
    boxes((0, 0, 9, 9), (1, 1, 2, 2)).to_file(paths.geopackage, layer="aoi")
    assert not read_run(paths.geopackage)[1]
    shapes = {"aoi": boxes((0, 0, 30, 30))}
    write_map(paths.classes, CLASSES, shapes=shapes, overwrite=True, labels=[paths.geopackage])
    assert len(gpd.read_file(tmp_path / "map.backup-1.gpkg", layer="aoi")) == 2


def test_the_classifier_is_always_that_of_the_map_beside_it(tmp_path):
    paths, _ = write_map(tmp_path / "map.tif", CLASSES, classifier=b"first")
    write_map(paths.classes, CLASSES, classifier=b"second", overwrite=True, inputs=[paths.classifier])
    assert paths.classifier.read_bytes() == b"second"
    write_map(paths.classes, CLASSES, overwrite=True, shots=None, review=None)
    assert set(contents(tmp_path)) == FILES
    assert pyogrio.list_layers(paths.geopackage)[:, 0].tolist() == ["classes", "areas", "layer_styles"]


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE shots SET class = 'forêt'",
        "DELETE FROM shots",
        "UPDATE classes SET confidence = 0 WHERE fid = 3",
        "ALTER TABLE review ADD COLUMN visited TEXT",
        "CREATE VIEW large AS SELECT * FROM classes WHERE area_m2 > 900",
    ],
)
def test_edits_made_by_sql_are_kept_aside(tmp_path, statement):
    paths, _ = write_map(tmp_path / "map.tif", CLASSES, shots=points(grid_of((9, 9)), [5], [5], ["water"]))
    run_sql(paths.geopackage, statement)
    write_map(paths.classes, CLASSES, overwrite=True)
    assert set(contents(tmp_path)) == {*FILES, "map.backup-1.gpkg"}


@pytest.mark.parametrize(
    ("mode", "lock"), [("DELETE", "EXCLUSIVE"), ("DELETE", "IMMEDIATE"), ("WAL", "IMMEDIATE")]
)
def test_a_locked_geopackage_is_not_replaced(tmp_path, monkeypatch, mode, lock):
    monkeypatch.setattr(databases, "LOCK_WAIT_S", 0)
    paths, _ = write_map(tmp_path / "map.tif", CLASSES)
    add_shot(paths)
    with opened(paths.geopackage) as db, pytest.raises(RsgeoError, match="locked"):
        db.executescript(f"PRAGMA journal_mode = {mode}; BEGIN {lock}")
        write_map(paths.classes, CLASSES, overwrite=True)
    assert len(gpd.read_file(paths.geopackage, layer="shots")) == 1


def test_a_program_that_keeps_the_geopackage_open_sees_the_new_map_and_saves_into_it(tmp_path):
    paths, _ = write_map(tmp_path / "map.tif", CLASSES)
    paths.geopackage.chmod(0o600)
    with opened(paths.geopackage) as db:
        db.executescript("PRAGMA journal_mode = WAL; INSERT INTO shots (class) VALUES ('before')")
        write_map(paths.classes, np.ones_like(CLASSES), overwrite=True)
        assert db.execute("SELECT name FROM classes").fetchall() == [("water",)]
        db.execute("INSERT INTO shots (class) VALUES ('after')")
    backup = tmp_path / "map.backup-1.gpkg"
    saved = [gpd.read_file(path, layer="shots")["class"].tolist() for path in (backup, paths.geopackage)]
    assert saved == [["before"], ["after"]] and backup.stat().st_mode == paths.geopackage.stat().st_mode


def test_a_damaged_geopackage_is_not_taken_for_a_missing_one(tmp_path):
    paths, _ = write_map(tmp_path / "map.tif", CLASSES)
    paths.geopackage.write_bytes(paths.geopackage.read_bytes()[:50_000])
    with pytest.raises(RsgeoError, match="move it away"):
        write_map(paths.classes, CLASSES, overwrite=True)

"""Running again from a map's GeoPackage, and the corrections that people make in it."""

import shutil
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from click.testing import CliRunner
from rsgeo_cli.main import cli

import rsgeo
from tests.mapping.maps import CLASSES, agreement, band, boxes, layer, make_map
from tests.products.mapmaking import run_sql
from tests.scene.rasters import BGRN, UTM, write

BGR = BGRN[:3]
DRAWN = np.s_[30:40, 80:90]


def run(*arguments):
    done = CliRunner().invoke(cli, ["map", *map(str, arguments)])
    assert done.exit_code == 0, done.output
    return done


@pytest.fixture(scope="module")
def earlier(tmp_path_factory, image, place):
    """A map with many settings, whose polygons were in memory or are gone, in a folder that has moved."""
    folder = tmp_path_factory.mktemp("earlier")
    boxes(np.s_[0:5, 0:5]).to_file(folder / "hole.geojson")
    cloud = np.zeros((1, 100, 96), "uint8")
    cloud[:, 70:75, 50:60] = 1
    masks = [boxes(np.s_[50:60, 40:50]), folder / "hole.geojson", write(folder / "cloud.tif", cloud)]
    settings = {"min_area": 10 * UTM.a**2, "smooth": True, "seed": 3}
    made = make_map(folder, image, place(), aoi=boxes(np.s_[0:90, 0:96]), mask=masks, **settings)
    (folder / "hole.geojson").unlink()
    assert np.sum(made.classes == 0) == 175
    return made, folder.rename(folder.with_name("moved")) / "map.gpkg"


def test_the_settings_are_used_again_and_again(tmp_path, image, earlier):
    made, package = earlier
    done = run(image, "--labels", package, "-o", tmp_path / "map.tif")
    assert all(flag in done.stderr for flag in ("--aoi", "--mask", "cloud.tif", "--min-area", "--smooth"))
    assert np.array_equal(band(tmp_path / "map.tif"), made.classes)
    run(image, "--labels", tmp_path / "map.gpkg", "-o", tmp_path / "map.tif", "--overwrite")
    assert np.array_equal(band(tmp_path / "map.tif"), made.classes)


def test_each_setting_can_be_turned_off(tmp_path, image, earlier, clean):
    off = ["--aoi", "none", "--mask", "none", "--min-area", 0, "--no-smooth", "--seed", 0]
    done = run(image, "--labels", earlier[1], *off, "-o", tmp_path / "map.tif")
    assert np.array_equal(band(tmp_path / "map.tif"), clean.classes) and "settings" not in done.stderr


@pytest.mark.parametrize("form", ["file", "memory", "namesake"])
def test_another_scene_takes_only_the_labels(tmp_path, values, image, earlier, clean, form):
    scene = (
        (values, UTM, "EPSG:32633") if form == "memory" else write(tmp_path / "other.tif", values + 1, BGR)
    )
    if form == "namesake":
        scene = write(tmp_path / image.name, values, BGR, transform=UTM @ Affine.translation(1, 0))
    made = make_map(tmp_path, scene, earlier[1], rgb=(3, 2, 1))
    assert made.classes.shape == clean.classes.shape and made.classes.all()


def test_a_released_geopackage_with_a_relative_area(tmp_path):
    stored = shutil.copytree(Path(__file__).parents[1] / "stored" / "format1", tmp_path / "stored")
    with rasterio.open(stored / "scene.tif") as file:
        left, bottom, right, top = file.bounds
        half = shapely.box(left, bottom, (left + right) / 2, top)
        gpd.GeoSeries([half], crs=file.crs).to_file(stored / "half.gpkg")
        shape = file.height, file.width // 2
    statement = "UPDATE gpkg_metadata SET metadata = replace(metadata, '{}', '{}')"
    run_sql(stored / "map.gpkg", statement.format("--shots 1", "--aoi half.gpkg"))
    assert make_map(tmp_path, stored / "scene.tif", stored / "map.gpkg", None).classes.shape == shape
    for old, new, cause in [
        ("--aoi half.gpkg", "--model hf-hub:someone/else", "Give `model` again"),
        ("--model hf-hub:someone/else", "--seed many", "damaged"),
    ]:
        run_sql(stored / "map.gpkg", statement.format(old, new))
        with pytest.raises(rsgeo.InputError, match=cause):
            make_map(tmp_path / "again", stored / "scene.tif", stored / "map.gpkg", None)


def test_a_layer_that_was_in_memory_is_asked_for(tmp_path, values, image, place):
    height = values[:1].astype("float32"), UTM, "EPSG:32633"
    made = make_map(tmp_path, image, place(), layer=height)
    with pytest.raises(rsgeo.InputError, match="Give `layer` again"):
        make_map(tmp_path / "again", image, tmp_path / "map.gpkg")
    assert agreement(make_map(tmp_path / "again", image, tmp_path / "map.gpkg", layer=height), made) == 1


def test_a_mask_raster_that_was_in_memory_is_asked_for_beside_polygons(tmp_path, image, place):
    cloud = np.eye(100, 96, dtype="uint8")[None], UTM, "EPSG:32633"
    make_map(tmp_path, image, place(), mask=[cloud, boxes(np.s_[0:5, 50:55])])
    with pytest.raises(rsgeo.InputError, match="Give `mask` again"):
        make_map(tmp_path / "again", image, tmp_path / "map.gpkg")


def test_tiles_map_as_their_mosaic_and_each_takes_corrections(tmp_path, values, labels, clean):
    for left in (0, 48):
        grid = UTM @ Affine.translation(left, 0)
        write(tmp_path / "tiles" / f"{left}.tif", values[..., left : left + 48], BGR, transform=grid)
    maps = rsgeo.map_scene(tmp_path / "tiles", CLASSES, labels=labels, output=tmp_path / "maps").maps
    assert np.array_equal(np.hstack([band(made.paths.classes) for made in maps]), clean.classes)
    packages, answers = [made.paths.geopackage for made in maps], []
    for package in packages:
        review = gpd.read_file(package, layer="review")
        review.loc[0, "class"] = review.loc[0, "second"]
        review.to_file(package, layer="review")
        answers.append(review.loc[0])
    again = rsgeo.map_scene(tmp_path / "tiles", labels=packages, output=tmp_path / "maps", overwrite=True)
    assert again.shots.used == 8 and len(list((tmp_path / "maps").glob("*.gpkg"))) == 2
    whole = np.hstack([band(made.paths.classes) for made in again.maps])
    for answer in answers:
        col, row = ~UTM @ (answer.geometry.x, answer.geometry.y)
        assert CLASSES[whole[int(row), int(col)] - 1] == answer["class"]


@pytest.mark.parametrize(("name", "code"), [("forest", 1), ("water tower", 4)])
def test_an_override_changes_one_place_in_every_output_and_lasts(tmp_path, image, place, clean, name, code):
    labels = [place(), boxes(DRAWN, override=[True], **{"class": [name]})]
    expected = clean.classes.copy()
    expected[DRAWN] = code
    mapper = rsgeo.Mapper(image).fit(labels)
    assert np.array_equal(mapper.predict().classes, expected)
    mapper.write(tmp_path / "map.tif")
    made = make_map(tmp_path, image, tmp_path / "map.gpkg", None, overwrite=True)
    assert np.array_equal(made.classes, expected) and np.all(
        band(tmp_path / "map.confidence.tif")[DRAWN] == 100
    )
    assert made.areas[code - 1].pixels == np.sum(expected == code)
    polygons = layer(made, "classes")
    assert list(polygons["name"][polygons.geom_equals(labels[1].geometry[0])]) == [name]


def test_a_skipped_place_teaches_nothing_and_is_not_asked_again(tmp_path, image, clean):
    package = shutil.copy(clean.result.maps[0].paths.geopackage, tmp_path)
    review = gpd.read_file(package, layer="review")
    review.loc[:2, "class"] = ["skip", "?", "Skip"]
    review.to_file(package, layer="review")
    for _ in range(2):
        made = make_map(tmp_path, image, package, None, overwrite=True)
        assert agreement(made, clean) == 1 and made.result.legend == clean.result.legend
        assert layer(made, "review").distance(review[:3].union_all()).min() > 3 * UTM.a


def test_a_class_of_code_0_survives_a_rerun_and_a_classifier(tmp_path, image, place, clean):
    listed = [f"{name} | {code}" for code, name in enumerate(CLASSES)]
    make_map(tmp_path, image, place(), listed, aoi=boxes(np.s_[0:50, 0:96], np.s_[60:100, 0:96]))
    made = make_map(tmp_path / "again", image, tmp_path / "map.gpkg", None)
    expected = clean.classes - 1
    assert (
        np.mean(rsgeo.Mapper(image, classifier=tmp_path / "map.rsgeo").predict().classes == expected) > 0.97
    )
    expected[50:60] = 255
    assert made.profile["nodata"] == 255 and np.array_equal(made.classes, expected)

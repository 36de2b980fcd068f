"""Change between two dates of one place."""

import csv
import json

import geopandas as gpd
import numpy as np
import pytest
from affine import Affine
from click.testing import CliRunner
from rsgeo_cli.main import cli

import rsgeo
from rsgeo.solvers.difference import Difference
from tests.mapping.maps import CLASSES, band, box
from tests.scene.rasters import BGRN, UTM, write

BGR = BGRN[:3]
FLOOD = np.s_[12:26, 14:28]
"""Part of the town, which the later date has under water."""


def bands(result):
    return [band(made.paths.classes) for made in result.maps]


@pytest.fixture(scope="module")
def flooded(values):
    """In other light, and with other noise."""
    later = values.astype(float)
    later[:, *FLOOD] = values[:, 2:16, 80:94]
    noise = np.random.default_rng(0).normal(0, 25, later.shape)
    return (later * np.reshape([1.2, 1.1, 1.15], (3, 1, 1)) + 300 + noise).astype("uint16")


@pytest.fixture(scope="module")
def later(tmp_path_factory, flooded):
    return write(tmp_path_factory.mktemp("later") / "later.tif", flooded, BGR)


@pytest.fixture(scope="module")
def result(image, later, labels):
    return rsgeo.map_change(image, later, CLASSES, labels=labels)


def test_only_the_flood_is_change(result, later):
    before, after, change = bands(result)
    assert [made.paths.classes.name for made in result.maps] == [
        f"later.change{date}.tif" for date in (".before", ".after", "")
    ]
    names = {entry.code: entry.name for entry in rsgeo.read_map(result.maps[2].paths.classes).legend}
    assert len(names) == 7 and names[1] == "no change"
    assert np.array_equal(change > 1, before != after) and change.all()
    for code in np.unique(change)[1:]:
        (old,), (new,) = (np.unique(one[change == code]) for one in (before, after))
        assert names[code] == f"{CLASSES[old - 1]} to {CLASSES[new - 1]}"
    assert np.mean((change[FLOOD] > 1) & (after[FLOOD] == 3)) > 0.9
    assert np.sum(change > 1) - np.sum(change[11:27, 13:29] > 1) < 10


def test_the_table_and_the_polygons_agree_with_the_rasters(result):
    before, after, change = bands(result)
    rows = list(csv.DictReader(result.table.read_text("utf-8-sig").splitlines()))
    assert len(rows) == 9
    for row in rows:
        pair = (before == CLASSES.index(row["from"]) + 1) & (after == CLASSES.index(row["to"]) + 1)
        assert int(row["pixels"]) == pair.sum() and np.all(change[pair] == int(row["code"]))
        assert float(row["hectares"]) == pytest.approx(pair.sum() * UTM.a**2 / 1e4, rel=0.005)
    polygons = gpd.read_file(result.maps[2].paths.geopackage, layer="classes").dropna(subset="after")
    assert tuple(polygons.loc[polygons["area_m2"].idxmax(), ["before", "after"]]) == ("urban area", "water")


def test_changed_area_gets_an_interval(result, tmp_path):
    path = result.maps[2].paths.classes
    rsgeo.sample(path, 60, output=tmp_path / "sample.gpkg")
    points = gpd.read_file(tmp_path / "sample.gpkg", layer="sample")
    points["class"] = np.where(points.within(box(*FLOOD)), "urban area to water", "no change")
    points.to_file(tmp_path / "sample.gpkg", layer="sample")
    found = rsgeo.assess(path, tmp_path / "sample.gpkg", output=tmp_path / "report.html")
    (flood,) = (entry for entry in found.classes if entry.name == "urban area to water")
    assert flood.adjusted_area_m2 == pytest.approx(14**2 * UTM.a**2, rel=0.15)


def test_the_command_with_gaps_another_grid_and_labels_of_one_date(tmp_path, image, flooded, place):
    coarse = flooded.reshape(3, 50, 2, 48, 2).mean((2, 4)).astype("uint16")
    coarse[:, 40:] = 0
    later = write(tmp_path / "later.tif", coarse, BGR, transform=UTM @ Affine.scale(2), nodata=0)
    place().assign(scene="clean").to_file(tmp_path / "points.gpkg")
    arguments = [image, later, "--labels", tmp_path / "points.gpkg", "-o", tmp_path / "c.tif", "--json"]
    summary = json.loads(CliRunner().invoke(cli, ["change", *map(str, arguments)]).stdout)
    assert summary["table"] == str(tmp_path / "c.csv") and "classifier" not in summary["maps"][2]
    before, after, change = (band(made["classes"]) for made in summary["maps"])
    assert before.all() and not after[81:].any() and np.array_equal(change > 0, after > 0)
    assert np.mean(change[FLOOD] > 1) > 0.7 and np.mean(change[:80] > 1) < 0.06


def test_small_patches_overrides_and_an_area_keep_the_three_maps_in_step(
    tmp_path, image, later, place, result
):
    drawn = np.s_[70:80, 10:30]
    override = gpd.GeoDataFrame(
        {"class": ["quarry"], "override": [True], "scene": ["later"]}, geometry=[box(*drawn)], crs=32633
    )
    aoi = gpd.GeoDataFrame(geometry=[box(*np.s_[10:90, 0:60])], crs=32633)
    options = {"labels": [place(), override], "aoi": aoi, "output": tmp_path / "c.tif"}
    before, after, change = bands(rsgeo.map_change(image, later, min_area=20 * UTM.a**2, **options))
    assert change.shape == (80, 60) and np.array_equal(change > 1, before != after)
    assert np.sum(after == after[65, 15]) == 200 and not np.any(before == after[65, 15])
    assert np.sum(change > 1) == pytest.approx(200 + np.sum(bands(result)[2][FLOOD] > 1), abs=30)


def test_the_unmarked_fringe_of_a_cloud_is_no_change(tmp_path, values, image, labels):
    cloudy, quality = values.copy(), np.full(values.shape[1:], 9, "uint16")
    quality[:60] = 4
    for clear in (np.s_[86:90, 20:24], np.s_[88:93, 6:11]):
        cloudy[:, *clear], quality[clear] = values[:, *clear] + 700, 4
    later = write(tmp_path / "later.tif", np.array([*cloudy, quality]), [*BGR, "SCL"])
    before, after, change = bands(rsgeo.map_change(image, later, labels=labels))
    assert np.array_equal(change, quality == 4) and np.array_equal(after, before * change)


@pytest.mark.parametrize("listed", [False, True])
def test_white_ground_is_cloud_unless_it_is_a_class(tmp_path, values, place, listed):
    white, coarse = values.copy(), UTM @ Affine.scale(10)
    white[:, 70:, 45:] = 25_000
    scenes = [
        write(tmp_path / f"{n}.tif", one, BGR, transform=coarse) for n, one in enumerate([values, white])
    ]
    snow = gpd.points_from_xy(*coarse * np.array([[60, 75, 90], [80, 92, 85]]), crs=32633)
    snow = gpd.GeoDataFrame({"class": ["snow"] * 3, "scene": "1"}, geometry=snow)
    change = bands(rsgeo.map_change(*scenes, labels=[place(coarse), snow][: 1 + listed]))[2]
    assert np.mean(change[76:, 51:] > 1) == pytest.approx(float(listed), abs=0.1)


def test_by_chips_and_by_a_classifier(tmp_path, image, later, labels, clean):
    saved = clean.result.maps[0].paths.classifier
    for name, options in {
        "chips": {"labels": labels, "chip_size": 8},
        "saved": {"classifier": saved},
    }.items():
        change = bands(rsgeo.map_change(image, later, output=tmp_path / f"{name}.tif", **options))[2]
        assert np.mean(change[16:24, 16:24] > 1) > 0.9 and np.mean(change[32:] > 1) < 0.005


def test_what_is_not_two_dates_of_one_place(tmp_path, values, image, labels):
    elsewhere = write(tmp_path / "far.tif", values, BGR, transform=UTM @ Affine.translation(5000, 0))
    new, old = (write(tmp_path / f"s_{year}0601.tif", values, BGR) for year in (2024, 2020))
    (tmp_path / "c.csv").write_text("mine")
    for scenes, cause in [
        ((image, elsewhere), "do not overlap"),
        ((new, old), "earlier image first"),
        (([old, new], elsewhere), "hold 3 image"),
        ((old, tmp_path / "none.tif"), "none.tif"),
        ((old, new), "overwrite=True"),
    ]:
        with pytest.raises(rsgeo.RsgeoError, match=cause):
            rsgeo.map_change(*scenes, labels=labels, output=tmp_path / "c.tif")
    assert [path.name for path in tmp_path.glob("c.*")] == ["c.csv"]


def test_a_difference_ignores_light_and_sensor():
    rng = np.random.default_rng(0)
    before = rng.normal(size=(2000, 6))
    after = before @ rng.normal(size=(6, 4)) + 3 + rng.normal(0, 0.05, (2000, 4))
    after[:200] = rng.permutation(after)[:200]
    score = Difference.fit(before, after)(before, after)
    assert np.median(score[200:]) == pytest.approx(1, abs=0.1)
    assert np.quantile(score[:200], 0.05) > 2 * np.quantile(score[200:], 0.99)
    assert Difference.fit(before, before)(before, before).max() < 0.1

"""Change between dates of one place."""

import csv
import itertools
import json

import cv2
import geopandas as gpd
import numpy as np
import pytest
from affine import Affine
from click.testing import CliRunner
from rsgeo_cli.main import cli

import rsgeo
from rsgeo.change.reconciling import likeliest_sequence
from rsgeo.features.alignment import find_shift
from rsgeo.features.alteration import irmad
from rsgeo.scene import open_scenes
from tests.mapping.maps import CLASSES, band, box, boxes
from tests.scene.rasters import BGRN, UTM, write

pytestmark = pytest.mark.slow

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
    assert set(names) == set(np.unique(change)) and names[1] == "no change"
    assert np.array_equal(change > 1, before != after) and change.all()
    for code in np.unique(change)[1:]:
        (old,), (new,) = (np.unique(one[change == code]) for one in (before, after))
        assert names[code] == f"{CLASSES[old - 1]} to {CLASSES[new - 1]}"
    assert np.mean((change[FLOOD] > 1) & (after[FLOOD] == 3)) > 0.9
    assert np.sum(change > 1) - np.sum(change[11:27, 13:29] > 1) < 10


def test_the_table_and_the_polygons_agree_with_the_rasters(result):
    before, after, change = bands(result)
    rows = list(csv.DictReader(result.table.read_text("utf-8-sig").splitlines()))
    assert len(rows) == len(np.unique(before * 10 + after))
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
    snow = gpd.points_from_xy(*coarse @ np.array([[60, 75, 90], [80, 92, 85]]), crs=32633)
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
        ((old,), "two dates or more"),
        ((old, tmp_path / "none.tif"), "none.tif"),
        ((old, new), "Pass `overwrite`"),
    ]:
        with pytest.raises(rsgeo.RsgeoError, match=cause):
            rsgeo.map_change(*scenes, labels=labels, output=tmp_path / "c.tif")
    assert [path.name for path in tmp_path.glob("c.*")] == ["c.csv"]


def test_alteration_ignores_light_and_sensor():
    rng = np.random.default_rng(0)
    before = rng.normal(size=(2000, 6))
    after = before @ rng.normal(size=(6, 4)) + 3 + rng.normal(0, 0.05, (2000, 4))
    after[:200] = rng.permutation(after)[:200]
    mean, matrix, _ = irmad(both := np.hstack([before, after]), 6)
    size = np.linalg.norm((both - mean) @ matrix, axis=1)
    assert np.quantile(size[:200], 0.05) > 2 * np.quantile(size[200:], 0.99)


def test_the_likeliest_sequence_is_the_best_of_all():
    rng = np.random.default_rng(0)
    percent, odds = rng.integers(0, 100, (4, 3, 1, 200), np.uint8), rng.normal(0, 2, (3, 1, 200))

    def score(classes):
        own = np.take_along_axis(percent, classes[:, None], 1)[:, 0]
        return np.log(own / 100 + 0.01).sum(0) + (odds * (classes[1:] != classes[:-1])).sum(0)

    every = [score(np.reshape(one, (4, 1, 1))) for one in itertools.product(range(3), repeat=4)]
    assert score(likeliest_sequence(percent, odds)) == pytest.approx(np.max(every, 0), abs=1e-4)


def shifted(values, right, down):
    move, size = np.array([[1, 0, right], [0, 1, down]], float), values.shape[:0:-1]
    return np.array([cv2.warpAffine(one, move, size, borderMode=cv2.BORDER_REFLECT) for one in values])


@pytest.mark.parametrize("shift", [(0, 0), (0.6, 0), (-1.5, 2.25), (6, -5.7)])
def test_a_shift_is_found_though_the_contrast_is_reversed(values, shift):
    dates = values, 40_000 - shifted(values, *shift)
    found = find_shift(*(open_scenes((one, UTM, "EPSG:32633"))[0][0] for one in dates))
    assert found == pytest.approx(shift, abs=0.12)


@pytest.mark.parametrize("classes", [None, CLASSES])
def test_dates_that_do_not_line_up_show_no_change(tmp_path, values, image, caplog, classes):
    caplog.set_level("INFO", "rsgeo")
    later = write(tmp_path / "later.tif", shifted(values, 3, -2), BGR)
    assert np.mean(bands(rsgeo.map_change(image, later, classes))[-1] > 1) < 0.002
    assert "3.0 pixels right and 2.0 up" in caplog.text


@pytest.mark.parametrize("kept", [np.s_[:], np.s_[2:]], ids=["colour", "one band"])
def test_where_the_ground_changed_from_the_images_alone(tmp_path, values, flooded, kept):
    scenes = [write(tmp_path / f"{n}.tif", one[kept]) for n, one in enumerate([values, flooded])]
    result = rsgeo.map_change(*scenes)
    (change,) = bands(result)
    assert [entry.name for entry in result.legend] == ["unchanged", "changed"] and result.table is None
    assert np.mean(change[FLOOD] == 2) > 0.85 and np.mean(change == 2) < 0.035


def test_clicks_choose_which_change_counts(tmp_path, values, image, flooded):
    felled = np.s_[84:100, 22:44]
    flooded = flooded.copy()
    flooded[:, *felled] = flooded[:, 50:66, 12:34]
    mapper = rsgeo.Mapper([image, write(tmp_path / "later.tif", flooded, BGR)], change=True)
    assert np.mean(mapper.predict().classes[felled] == 2) > 0.6
    places = {
        "changed": [(15, 17), (22, 24), (16, 25)],
        "Unchanged": [(88, 26), (96, 40), (92, 33), (50, 50), (9, 85)],
    }
    clicks = [
        boxes(np.s_[row : row + 1, col : col + 1], **{"class": [name]})
        for name in places
        for row, col in places[name]
    ]
    classes = mapper.fit(clicks).predict().classes
    assert np.mean(classes[FLOOD] == 2) > 0.85 and np.mean(classes[felled] == 2) < 0.2


@pytest.mark.parametrize("order", [1, -1], ids=["flood", "ebb"])
def test_undated_labels_hold_only_where_the_ground_is_theirs(tmp_path, values, image, place, order):
    wet, town = values.copy(), np.s_[16:75, 10:42]  # both of its labels
    wet[:, *town] = np.median(values[:, 2:16, 80:94], (1, 2), keepdims=True)
    scenes = [image, write(tmp_path / "wet.tif", wet, BGR)][::order]
    result = rsgeo.map_change(*scenes, labels=place(), output=tmp_path / "c.tif")
    dry, flood = bands(result)[:2][::order]
    assert np.mean(flood[town] == 3) > 0.9 and np.mean(dry[town] == 2) > 0.6
    notes = gpd.read_file(result.maps[0].paths.geopackage, layer="shots")["note"].dropna()
    assert notes.to_dict() == dict.fromkeys([2, 3], "fits another date, so not used on wet")


def test_labels_for_before_and_for_after(tmp_path, image, later, labels):
    boxes(np.s_[15:23, 17:25], **{"class": ["pond"]}).to_file(pond := tmp_path / "pond.gpkg")
    arguments = ["change", image, later, "--labels", labels, "--labels-after", pond, "--overwrite", "-o"]
    refused = CliRunner().invoke(cli, [*map(str, arguments), str(pond.with_suffix(".tif"))])
    assert refused.exit_code and "pond.gpkg" in refused.stderr
    boxes(np.s_[15:23, 17:25], **{"class": ["urban area"]}).to_file(town := tmp_path / "town.gpkg")
    result = rsgeo.map_change(
        image, later, labels=labels, labels_before=town, labels_after=pond, output=tmp_path / "c.tif"
    )
    assert max(result.maps[2].areas[1:], key=lambda area: area.pixels).name == "urban area to pond"


def test_a_folder_of_dates_with_one_that_flickers(tmp_path, values, flooded, labels):
    odd = values.copy()
    odd[:, 60:75, 12:30] = values[:, 2:17, 78:96]
    (folder := tmp_path / "dates").mkdir()
    for name, one in {
        "d_20200601": values,
        "c_20210601": odd,
        "b_20220601": flooded,
        "a_20230601": flooded,
    }.items():
        write(folder / f"{name}.tif", one, BGR)
    result = rsgeo.map_change(folder, labels=labels, output=tmp_path / "c.tif")
    when = band(result.when)
    assert len(result.maps) == 5 and rsgeo.read_map(result.when).legend[2].name == "2022-06-01"
    assert np.mean(when[FLOOD] == 3) > 0.9 and np.mean(when[30:] == 1) > 0.995
    assert np.array_equal(when > 1, bands(result)[-1] > 1) and result.chart.stat().st_size


def class_map(path, codes, names=()):
    """As another program saves it."""
    write(path, np.array([codes], "uint8"), nodata=0)
    categories = "".join(f"<Category>{name}</Category>" for name in ["", *names])
    path.with_suffix(".tif.aux.xml").write_text(
        f'<PAMDataset><PAMRasterBand band="1"><CategoryNames>{categories}</CategoryNames>'
        "</PAMRasterBand></PAMDataset>"
    )
    return path


def test_finished_maps_are_matched_by_name_or_else_by_code(tmp_path, image):
    maps = [
        class_map(tmp_path / "2000.tif", [[1, 1, 1, 1, 2, 2]] * 2, ["Forest", "Water"]),
        class_map(tmp_path / "2010.tif", [[2, 1, 1, 0, 1, 1]] * 2, ["water", "forest"]),
        class_map(tmp_path / "2020.tif", [[1, 1, 2, 2, 2, 1]] * 2),
    ]
    result = rsgeo.map_change(maps[0], maps[1:])
    assert bands(result)[0][0].tolist() == [1, 1, 2, 2, 1, 3]
    assert [area.name for area in result.maps[0].areas] == ["no change", "Forest to Water", "Water to Forest"]
    assert band(result.when)[0].tolist() == [1, 1, 2, 3, 1, 3]

    def rows(path, *columns):
        table = csv.DictReader(path.read_text("utf-8-sig").splitlines())
        return [" ".join(row[column] for column in columns) for row in table]

    assert rows(result.areas, "date", "class", "pixels")[2:5] == [
        "2010 unclassified 2",
        "2010 Forest 4",
        "2010 Water 6",
    ]
    assert "Forest Water 2 2020" in rows(result.table, "from", "to", "pixels", "to_date")
    foreign = class_map(tmp_path / "wald.tif", [[1, 2] * 3] * 2, ["Wald", "Wasser"])
    for other, cause in [(foreign, "no class name in common"), (image, "only images or only maps")]:
        with pytest.raises(rsgeo.InputError, match=cause):
            rsgeo.map_change(maps[0], other)

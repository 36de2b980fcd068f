"""The four ways to give shots, and the round trip of corrections."""

import geopandas as gpd
import numpy as np
import pytest

from tests.mapping.maps import CLASSES, agreement, layer, make_map
from tests.scene.rasters import UTM


def test_a_limit_keeps_so_many_of_each_class_and_carries_the_rest(tmp_path, image, labels, caplog):
    caplog.set_level("INFO", "rsgeo")
    shots = layer(make_map(tmp_path, image, labels, shots=1), "shots")
    assert len(shots) == 6 and sorted(shots["class"][shots["used"]]) == CLASSES
    assert "3 labels are left out by the limit on shots" in caplog.text


def test_no_shots_ignores_the_labels(tmp_path, image, labels):
    ignored = make_map(tmp_path / "ignored", image, labels, shots=0)
    assert agreement(ignored, make_map(tmp_path, image, None)) == 1
    assert list(layer(ignored, "shots")["used"]) == [False] * 6


@pytest.mark.parametrize("detail", ["pixel", "chip"])
def test_picked_shots_are_corrected_and_passed_back(tmp_path, image, detail, caplog):
    caplog.set_level("INFO", "rsgeo")
    first = make_map(tmp_path, image, None, shots=2, detail=detail)
    shots, review, path = layer(first, "shots"), layer(first, "review"), first.result.maps[0].paths.geopackage
    assert "The model picked" in caplog.text
    assert set(shots["source"]) == {"model"} and list(shots["class"]) == sorted(2 * CLASSES)
    assert shots.geometry.is_unique and first.result.shots.picked == shots["used"].sum() > 0
    assert review["class"].isna().all() and (review["first"] != review["second"]).all()

    shots.loc[0, ["class", "used"]] = "water", True
    free = review.index[~review.geometry.isin(shots.geometry)][0]
    review["remark"] = None
    review.loc[free, ["class", "remark"]] = "forest", "=seen from the road"
    shots.to_file(path, layer="shots")
    review.to_file(path, layer="review")
    for _ in range(2):
        again = make_map(tmp_path, image, path, classes=None, detail=detail, overwrite=True)
        mine = layer(again, "shots").query("source != 'model'").set_index("class")
        assert sorted(mine.index) == ["forest", "water"] and mine["used"].all()
        assert mine.geometry["water"] == shots.geometry[0]
        assert mine.geometry["forest"] == review.geometry[free]
        assert mine["remark"]["forest"] == "=seen from the road"
        assert again.result.shots.picked > 0
    assert not list(tmp_path.glob("*backup*"))


def test_the_newest_correction_is_used_first(tmp_path, image, labels):
    first = make_map(tmp_path, image, labels)
    review, path = layer(first, "review"), first.result.maps[0].paths.geopackage
    review.loc[0, "class"] = "forest"
    review.to_file(path, layer="review")
    shots = layer(make_map(tmp_path, image, path, shots=1, overwrite=True), "shots")
    assert list(shots.query("used and `class` == 'forest'").geometry) == [review.geometry[0]]


def test_a_label_among_another_class_is_flagged(tmp_path, image, clean):
    with_confidence = np.argwhere(clean.classes == 3)
    water = with_confidence[with_confidence[:, 1] > 88][::40][:6]
    town = np.array([(25, 32), (65, 22), (28, 30), (62, 24), (60, 20)])
    rows, cols = np.vstack([water, town]).T
    names = ["urban area"] + ["water"] * 5 + ["urban area"] * 5
    shapes = gpd.points_from_xy(*UTM @ (cols + 0.5, rows + 0.5))
    gpd.GeoDataFrame({"class": names}, geometry=shapes, crs=32633).to_file(tmp_path / "a.gpkg")
    notes = layer(make_map(tmp_path, image, tmp_path / "a.gpkg"), "shots")["note"]
    assert notes.dropna().to_dict() == {0: "possible mislabel: it looks like water"}

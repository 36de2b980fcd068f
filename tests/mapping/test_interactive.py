"""What the dock does with a Mapper between clicks, without QGIS."""

import geopandas as gpd
import numpy as np
import pytest
import shapely
from rasterio.windows import Window

import rsgeo
from rsgeo.features import survey
from rsgeo.labels import read_classes
from rsgeo.live import views
from rsgeo.live.examples import object_examples
from rsgeo.live.legends import revised
from rsgeo.live.overruling import exact_object, patch_at
from tests.mapping.maps import CLASSES
from tests.scene.rasters import BGRN, UTM, write


def pixels(top, left, bottom, right):
    return shapely.box(*(UTM @ (left, bottom)), *(UTM @ (right, top)))


def test_no_label_loses_its_class_when_the_list_is_retyped():
    earlier = read_classes(["water | 1 | #0000aa", "Dark_roof | 2", "road | 3 | #333333", "sand | 4"])
    typed = read_classes(["lake | 1 | #0000aa", "dark roof", "forest"])
    legend, renamed = revised(earlier, typed, ["water", "road"])
    assert renamed == {"water": "lake", "Dark_roof": "dark roof"}  # forest has road's code, but is no road
    assert [(c.name, c.code) for c in legend] == [("lake", 1), ("dark roof", 2), ("forest", 3), ("road", 4)]


def test_the_examples_of_an_object_are_its_groups_outlines():
    legend = read_classes(["grass", "building", "  dark roof", "  white roof"])
    area, point = shapely.box(0, 0, 1, 1), shapely.Point(0, 0)
    rows = [
        ("dark roof", True, True, None, area),
        ("white roof", False, True, None, area),  # made exact, so it does not teach the map
        ("dark roof", True, None, None, area),  # a stroke
        ("dark roof", True, None, None, point),
        ("grass", True, None, None, point),
        ("skip", False, None, 3, area),
        ("skip", False, None, 1, area),  # rejected as grass
    ]
    shots = gpd.GeoDataFrame(rows, columns=["class", "used", "outline", "rejected", "geometry"])
    found = object_examples(shots, legend, "dark roof")["class"].to_dict()
    assert found == {0: "building", 1: "building", 4: "other", 5: "other"}
    assert object_examples(shots[2:5], legend, "white roof")["class"].to_dict() == {3: "building", 4: "other"}
    with pytest.raises(rsgeo.InputError, match="Outline a few examples of 'building'"):
        object_examples(shots[4:], legend, "white roof")


@pytest.mark.slow
def test_an_estimate_becomes_the_real_map(values, place, tmp_path, monkeypatch):
    for module, name, value in (
        (views, "EXACT_PIXELS", 0),
        (views, "OVERVIEW_PIXELS", 8000),
        (views, "PIECE_SIDE", 100),
        (survey.survey, "__defaults__", (0,)),  # a scene of more tiles than this counts as large
    ):
        monkeypatch.setattr(module, name, value)
    large = write(tmp_path / "large.tif", np.tile(values, (1, 3, 3)), BGRN[:3])
    mapper, window = rsgeo.Mapper(large, CLASSES).fit(place()), Window(7, 11, 250, 230)
    shown, real = views.ProgressiveView(mapper, window), mapper.predict(window)
    thinned = np.s_[:: shown.step, :: shown.step]
    assert len(shown.pieces) == 9 and not np.array_equal(shown.view.classes, real.classes[thinned])
    for _ in shown.pieces:
        shown.refine()
    assert np.array_equal(shown.view.classes, real.classes[thinned])
    assert np.array_equal(shown.view.confidence, real.confidence[thinned])


@pytest.mark.slow
def test_an_exact_object_loses_its_spill_and_keeps_its_neighbour(tmp_path):
    image = np.random.default_rng(0).integers(40, 60, (3, 96, 96), np.uint8)
    image[:, 20:52, 20:52] = image[:, 20:52, 52:84] = 220
    image[:, 70:90, 10:30] = 220
    points = [
        pixels(row, col, row + 1, col + 1).centroid for row, col in ((36, 36), (80, 20), (5, 5), (80, 70))
    ]
    labels = gpd.GeoDataFrame(
        {"class": ["roof", "roof", "grass", "grass"]}, geometry=points, crs="EPSG:32633"
    )
    mapper = rsgeo.Mapper(write(tmp_path / "roofs.tif", image, BGRN[:3]), ["roof", "grass"]).fit(labels)
    assert (
        patch_at(mapper.predict(), points[1]).symmetric_difference(pixels(70, 10, 90, 30)).area
        < pixels(0, 0, 8, 8).area
    )

    overrides = exact_object(mapper, pixels(24, 24, 48, 52), "roof")
    roof = mapper.fit([labels, overrides.assign(override=True)]).predict().classes == 1
    assert roof[24:48, 24:52].all() and roof[22:50, 54:82].all()
    assert not roof[16:24, 22:44].any() and not roof[26:46, 16:24].any()

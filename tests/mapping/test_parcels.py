"""One class for each parcel, and the check of a register's declarations."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from rasterio.windows import Window

import rsgeo
from tests.mapping.maps import CLASSES, band, box, boxes, layer, make_map

pytestmark = pytest.mark.slow

SQUARES = [np.s_[top : top + 8, left : left + 8] for top in range(0, 96, 8) for left in range(0, 96, 8)]


def names(classes):
    return np.array([None, *CLASSES], object)[classes]


@pytest.fixture(scope="module")
def register(clean):
    """The squares that are nearly all one class, with that class."""
    counts = np.array([np.bincount(clean.classes[square].ravel(), minlength=4) for square in SQUARES])
    return boxes(*SQUARES, crop=names(counts.argmax(1)))[counts.max(1) >= 60].reset_index(drop=True)


def test_a_parcel_has_one_class_and_other_ground_keeps_its_own(tmp_path, image, labels, clean):
    made = make_map(tmp_path, image, labels, parcels=boxes(*SQUARES[:72]), probabilities=True)
    table = layer(made, "parcels")
    assert list(table.columns) == ["class", "runner_up", "confidence", "geometry"]
    assert [set(names(made.classes[square]).flat) for square in SQUARES[:72]] == [{c} for c in table["class"]]
    assert (table["class"] != table["runner_up"]).all() and table["confidence"].between(0, 1).all()
    assert np.array_equal(made.classes[48:], clean.classes[48:])
    assert 0.8 < np.mean(made.classes[:48] == clean.classes[:48]) < 1
    assert np.ptp(band(made.result.maps[0].paths.probabilities)[SQUARES[20]]) == 0

    mapper = rsgeo.Mapper(image, CLASSES, parcels=boxes(*SQUARES[:72][::-1])).fit(labels)
    assert np.array_equal(mapper.predict().classes, made.classes)
    assert np.array_equal(mapper.predict(Window(5, 7, 60, 60), 3).classes, made.classes[7:67:3, 5:65:3])


def test_a_click_decides_its_parcel_also_on_a_stack(image, place):
    lake, points = np.s_[0:16, 84:96], place()
    mapper = rsgeo.Mapper([image, image], CLASSES, stack=True, parcels=boxes(lake, *SQUARES[60:]))
    assert (mapper.fit(points.drop(4)).predict().classes[lake] == 3).all()
    points.loc[4, "class"] = "forest"
    assert (mapper.fit(points).predict().classes[lake] == 1).all()


def test_the_layer_keeps_every_row_and_column(tmp_path, image, labels):
    lake = box(*np.s_[0:16, 84:96])
    tiny, far = box(*np.s_[25.1:25.3, 32.1:32.3]), box(*np.s_[500:510, 0:10])
    own = gpd.GeoDataFrame(
        {"Class": list("abcde"), "confidence": pd.array([2**60 + 1, None, 3, 4, 5], "Int64")},
        geometry=[tiny, None, lake, far, lake.centroid],
        crs=32633,
    ).to_crs(4326)
    own.assign(key=[7, 9, 20, 21, 30]).to_file(tmp_path / "own.gpkg", layer_options={"FID": "key"})
    made = make_map(tmp_path, image, labels, parcels=tmp_path / "own.gpkg")
    table = rsgeo.vectors.read_vector(made.result.maps[0].paths.geopackage, layer="parcels")
    pd.testing.assert_frame_equal(table[own.columns], own, check_dtype=False)
    assert table["key"].tolist() == [7, 9, 20, 21, 30]
    assert table["class_"].fillna("").tolist() == ["urban area", "", "water", "", ""]
    with pytest.raises(rsgeo.RsgeoError, match="input"):
        rsgeo.map_scene(
            image, CLASSES, parcels=tmp_path / "own.gpkg", output=tmp_path / "own.tif", overwrite=True
        )


def test_the_layer_follows_overrides_and_the_area(tmp_path, image, place):
    drawn = boxes(np.s_[0:8, 84:96], **{"class": ["forest"], "override": [True]})
    parcels = boxes(np.s_[0:8, 88:96], np.s_[8:16, 88:96], np.s_[80:88, 0:8])
    made = make_map(tmp_path, image, [place(), drawn], parcels=parcels, aoi=boxes(np.s_[0:50, 40:96]))
    assert layer(made, "parcels")["class"].fillna("").tolist() == ["forest", "water", ""]
    assert (made.classes[0:8, 48:] == 1).all() and (made.classes[8:16, 48:] == 3).all()


@pytest.mark.parametrize("share", [1, 0.4])
def test_false_declarations_lead_the_ranking_also_in_a_rerun(tmp_path, image, register, share):
    declared = register.copy()
    false = declared.groupby("crop").sample(1, random_state=0).index
    declared.loc[false, "crop"] = declared["crop"][false].map(
        dict(zip(CLASSES, np.roll(CLASSES, 1), strict=True))
    )
    declared.loc[declared.drop(false).sample(frac=1 - share, random_state=0).index, "crop"] = None
    declared.to_file(path := tmp_path / "register.gpkg")
    table = layer(make_map(tmp_path, image, path, parcels=path), "parcels")
    assert table["declared"].equals(table["crop"]) and table["rank"].count() == table["crop"].count()
    assert (table["rank"][false] <= 5).all() and table["class"][false].equals(register["crop"][false])
    again = layer(make_map(tmp_path, image, tmp_path / "map.gpkg", overwrite=True), "parcels")
    assert again["rank"].equals(table["rank"])


def test_a_parcel_is_judged_without_its_own_declaration(tmp_path, image, register):
    """Only its own declaration could teach what the lone class looks like."""
    declared = register.assign(crop=register["crop"].mask(register.index == 0, "odd"))
    table = layer(make_map(tmp_path, image, declared, None, parcels=declared), "parcels")
    assert table["class"][0] == register["crop"][0] and table["doubt"][0] > 0.9


def test_a_few_parcels_that_are_examples_keep_their_class(image, register):
    examples = register.groupby("crop").head(1)
    view = rsgeo.Mapper(image, CLASSES, parcels=register).fit(examples).predict()
    cols, rows = ~view.grid.transform @ tuple(shapely.get_coordinates(examples.centroid).T)
    assert names(view.classes[rows.astype(int), cols.astype(int)]).tolist() == examples["crop"].tolist()


@pytest.mark.parametrize("classes", [CLASSES, ["water"]])
def test_parcels_from_names_alone(image, classes):
    view = rsgeo.Mapper(image, classes, parcels=boxes(np.s_[0:16, 84:96], np.s_[20:30, 25:35])).predict()
    water = classes.index("water") + 1
    assert (view.classes[0:16, 84:96] == water).all() and (view.classes[20:30, 25:35] != water).all()


def test_bad_parcels_are_refused(tmp_path, image, labels):
    for message, options in [
        ("no polygons on the image", {"parcels": labels}),
        ("no polygons on the image", {"parcels": boxes(np.s_[500:510, 0:10])}),
        ("no polygons on the image", {"parcels": boxes()}),
        ("missing.shp", {"parcels": tmp_path / "missing.shp"}),
        ("clean.tif", {"parcels": image}),
        ("takes a path or a GeoDataFrame", {"parcels": 3}),
        ("neither chips", {"parcels": boxes(*SQUARES), "detail": "chip"}),
    ]:
        with pytest.raises(rsgeo.RsgeoError, match=message):
            rsgeo.Mapper(image, CLASSES, **options)

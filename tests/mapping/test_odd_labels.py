"""Oddly saved labels and class lists give the map of their clean twins."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from rsgeo.core.errors import InputError
from tests.mapping.maps import CLASSES, agreement, make_map

pytestmark = pytest.mark.filterwarnings("ignore:'crs' was not provided")


def spreadsheet(folder, points):
    degrees = points.to_crs(4326).geometry
    table = pd.DataFrame({"Latitude": degrees.y, "Longitude": degrees.x, "Land cover": points["class"]})
    table.to_csv(folder / "relevé 样本.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    return folder / "relevé 样本.csv"


def google_earth(folder, points):
    points.rename(columns={"class": "Name"}).to_crs(4326).to_file(folder / "a.kml", driver="KML")
    return folder / "a.kml"


def codes_without_a_crs(folder, points):
    codes = [CLASSES.index(name) + 1 for name in points["class"]]
    gpd.GeoDataFrame({"CLASS_ID": codes}, geometry=list(points.geometry)).to_file(folder / "a.shp")
    return folder / "a.shp"


def project_file(folder, points):
    points[["geometry"]].buffer(500).to_file(folder / "a.gpkg", layer="study area")
    shapes = [shapely.MultiPoint([(point.x, point.y, 220)]) for point in points.geometry]
    shouted = gpd.GeoDataFrame({"label": points["class"].str.upper() + " "}, geometry=shapes, crs=points.crs)
    shouted.to_crs(3857).to_file(folder / "a.gpkg", layer="training")
    return folder / "a.gpkg"


@pytest.mark.parametrize("save", [spreadsheet, google_earth, codes_without_a_crs, project_file])
def test_the_same_points_saved_another_way(tmp_path, image, place, clean, save):
    assert agreement(make_map(tmp_path, image, save(tmp_path, place())), clean) == 1


def test_the_order_of_the_rows_and_a_missing_list_change_nothing(tmp_path, image, place):
    """The labels are uneven and partly wrong, since clean ones give one map whatever is done with them."""
    points, rng = place(), np.random.default_rng(0)
    strays = [
        points[:1].set_geometry(points[:1].translate(*step)) for step in rng.uniform(-250, 250, (30, 2))
    ]
    points = pd.concat([points, *strays], ignore_index=True)
    first = make_map(tmp_path, image, points)
    assert agreement(make_map(tmp_path, image, points[::-1], classes=None, overwrite=True), first) == 1


def test_unusable_rows_are_counted_and_kept_but_teach_nothing(tmp_path, image, place, clean):
    points = place()
    spot, outside = shapely.Point(500_505, 5_599_505), shapely.Point(400_000, 5_599_505)
    shapes = [spot, spot, outside, None, shapely.Polygon()]
    extra = gpd.GeoDataFrame({"class": ["forest"] + ["water"] * 4}, geometry=shapes, crs=points.crs)
    pd.concat([extra, points]).to_file(tmp_path / "a.gpkg")
    made = make_map(tmp_path, image, tmp_path / "a.gpkg")
    assert agreement(made, clean) == 1
    assert (made.result.shots.used, made.result.shots.unused) == (6, 5)
    shots = gpd.read_file(made.result.maps[0].paths.geopackage, layer="shots")
    assert list(shots["used"]) == [False] * 5 + [True] * 6
    assert shots["note"][:5].notna().all()


def test_labels_that_all_miss_the_image_are_refused(tmp_path, image, place):
    points = place()
    points.set_geometry(points.translate(50_000)).to_file(tmp_path / "a.gpkg")
    with pytest.raises(InputError, match="None of the 6 labels"):
        make_map(tmp_path, image, tmp_path / "a.gpkg")


def test_a_maps_own_geopackage_gives_that_map_again(tmp_path, image, clean):
    again = make_map(tmp_path, image, clean.result.maps[0].paths.geopackage, classes=None)
    assert again.result.legend == clean.result.legend
    assert agreement(again, clean) == 1


def test_names_in_other_scripts_with_codes_and_english_descriptions(tmp_path, image, place, clean):
    names = dict(zip(CLASSES, ["forêt <&>", "城市", "вода"], strict=True))
    codes = [311, 111, 512]
    rows = [f"{code};{name};{english}" for code, (english, name) in zip(codes, names.items(), strict=True)]
    (tmp_path / "légende.csv").write_text("\r\n".join(["Code;Name;Description", *rows]), "utf-8-sig")
    place().replace(names).to_file(tmp_path / "a.gpkg")
    made = make_map(tmp_path, image, tmp_path / "a.gpkg", tmp_path / "légende.csv")
    np.testing.assert_array_equal(made.classes, np.take(codes, clean.classes - 1))
    assert [area.name for area in made.areas] == list(names.values())


def test_more_than_255_classes(tmp_path, image, labels, clean):
    # One description for all of them, so that the text encoder has little to do.
    absent = [f"crop {number} | a glacier" for number in range(260)]
    made = make_map(tmp_path, image, labels, [*absent, *CLASSES])
    assert np.mean(made.classes == clean.classes.astype(int) + 260) > 0.9

import json
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from click.testing import CliRunner
from rasterio.windows import Window
from rsgeo_cli.main import cli

from rsgeo import RsgeoError, zones
from rsgeo.core.legend import LandClass
from rsgeo.products import coverage
from tests.products.mapmaking import LEGEND, PLACES, boxes, grid_of, patches, write_map, write_raster

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
CLASSES = patches((30, 40), values=(0, 1, 2, 3))
CONFIDENCE = np.random.default_rng(0).integers(0, 101, CLASSES.shape) / 100


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(coverage, "BLOCK", 16)


@pytest.fixture(scope="module")
def land(tmp_path_factory):
    return write_map(tmp_path_factory.mktemp("land") / "map.tif", CLASSES)[0].classes


@pytest.mark.parametrize("place", PLACES)
def test_figures_equal_those_of_cutting_each_pixel(tmp_path, place):
    grid = grid_of(CLASSES.shape, place)
    land = write_map(tmp_path / "map.tif", CLASSES, place, confidence=CONFIDENCE)[0].classes
    ring = shapely.Point(17, 14).buffer(11) - shapely.Point(15, 15).buffer(3)
    shapes = [
        ring,
        shapely.box(4.2, 0.1, 4.7, 0.9),
        shapely.box(0, 0, 40, 30) & ring.buffer(5),
        shapely.box(16, 0, 32, 16),
    ]
    placed = gpd.GeoSeries(shapes, [9, 9, 2, 1], grid.crs).affine_transform(grid.transform.to_shapely())
    table = zones(land, gpd.GeoDataFrame(geometry=placed))
    assert table.index.tolist() == [9, 9, 2, 1]
    rows, cols = np.indices(CLASSES.shape)
    for shape, (_, row) in zip(shapes, table.iterrows(), strict=True):
        inside = shapely.area(shapely.box(cols, rows, cols + 1, rows + 1) & shape)
        inside *= np.nan_to_num(grid.pixel_area(rows, cols), nan=1)
        areas, unit = np.bincount(CLASSES.ravel(), inside.ravel()), "m2" if grid.crs else "pixels"
        assert [row[f"{c.name}_{unit}"] for c in LEGEND] == pytest.approx(areas[1:], rel=1e-4)
        shares = [row[f"{name}_share"] for name in ("unclassified", *(c.name for c in LEGEND))]
        assert shares == pytest.approx(areas / areas.sum(), abs=1e-4)
        assert row["majority"] == LEGEND[areas[1:].argmax()].name
        assert row["confidence"] == pytest.approx(
            np.average(CONFIDENCE, weights=inside * (CLASSES > 0)), abs=1e-3
        )


def test_zones_beyond_the_map_and_rows_without_area(tmp_path):
    other = write_raster(tmp_path / "other.tif", np.full((30, 40), 7, "int16"), grid_of((30, 40)))
    half, far, small = boxes((-10, 0, 10, 10), (90, 0, 99, 9), (1, 1, 2, 2))
    shapes = [half, far, small.centroid, None, shapely.GeometryCollection([small, far.exterior])]
    table = zones(other, gpd.GeoDataFrame(geometry=shapes, crs=4326))
    assert table["unclassified_share"].tolist() == pytest.approx(
        [0.5, 1, np.nan, np.nan, 0], nan_ok=True, abs=1e-4
    )
    assert (
        table["majority"].fillna("").tolist() == ["7", "", "", "", "7"] and table["confidence"].isna().all()
    )


def test_the_command_keeps_the_zones_own_columns(tmp_path, land):
    own = {"name": ["=1+1", None], "Majority": ["left", "right"], "plots": pd.array([3, None], "Int64")}
    gpd.GeoDataFrame(own, geometry=boxes((0, 0, 9, 9), (9, 0, 20, 9))).to_file(tmp_path / "in.gpkg")
    command = ["zones", land, tmp_path / "in.gpkg", "-o", tmp_path / "a.gpkg", "--csv", tmp_path / "a.csv"]
    for _ in range(2):
        assert (
            json.loads(CliRunner().invoke(cli, [*map(str, command), "--json", "--overwrite"]).stdout)["zones"]
            == 2
        )
    layer, sheet = gpd.read_file(tmp_path / "a.gpkg", layer="zones"), pd.read_csv(tmp_path / "a.csv")
    assert list(layer.columns[:-1]) == list(sheet.columns) and list(sheet.columns[:4]) == [*own, "majority_"]
    assert layer["Majority"].tolist() == own["Majority"] and layer.crs == 4326
    assert sheet["name"][0] == "'=1+1" and sheet["water_m2"].equals(layer["water_m2"])
    assert not list(tmp_path.glob("*backup*"))


def test_a_key_that_gdal_keeps_apart_is_kept_too(tmp_path, land):
    parcels = gpd.GeoDataFrame(
        {"parcel": [70, 90, 95]}, geometry=[*boxes((0, 0, 9, 9), (9, 0, 20, 9)), None], crs=4326
    )
    parcels.to_file(tmp_path / "in.gpkg", layer_options={"FID": "parcel"})
    assert zones(land, tmp_path / "in.gpkg")["parcel"].tolist() == [70, 90, 95]


def test_bad_requests(tmp_path, land):
    parcels = gpd.GeoDataFrame(geometry=boxes((0, 0, 9, 9)))
    parcels.to_file(tmp_path / "in.gpkg")
    cases = {
        "no polygons on the map": (gpd.GeoDataFrame(geometry=boxes((900, 0, 909, 9))), None),
        "is a list": ([1], None),
        "would replace the input": (tmp_path / "in.gpkg", tmp_path / "in.gpkg"),
        "`output` is .* ends in .gpkg": (parcels, tmp_path / "a.shp"),
    }
    for message, (given, output) in cases.items():
        with pytest.raises(RsgeoError, match=message):
            zones(land, given, output=output, overwrite=True)


@pytest.mark.parametrize("ids", [[617700169958293503, None, 5], [0, 1, 2], [4, 4, -1], ["a", "b", "c"]])
def test_geojson_ids_are_kept(tmp_path, land, ids):
    shape = shapely.geometry.mapping(boxes((0, 0, 9, 9))[0])
    features = [{"type": "Feature", "id": one, "properties": {}, "geometry": shape} for one in ids]
    (tmp_path / "in.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    table = zones(land, tmp_path / "in.geojson", csv=tmp_path / "out.csv")
    assert "id_" not in table
    written = pd.read_csv(tmp_path / "out.csv", dtype=str, keep_default_na=False)["id"]
    assert written.tolist() == ["" if one is None else str(one) for one in ids]


@pytest.mark.parametrize(
    ("bounds", "crs"),
    [((-180, -90, 180, 90), 4326), ((-20, 10, 70, 80), 4326), ((-2e7, -2e7, 2e7, 2e7), 3857)],
)
def test_shares_of_a_zone_far_larger_than_the_map(tmp_path, bounds, crs):
    land = write_map(tmp_path / "map.tif", np.ones((300, 400), int), "degrees")[0].classes
    zone = gpd.GeoDataFrame(geometry=[shapely.box(*bounds)], crs=crs)
    (row,) = zones(land, zone).itertuples()
    share = row.water_m2 / zone.to_crs("+proj=cea +ellps=WGS84").area[0]
    assert (row.water_share, 1 - row.unclassified_share) == pytest.approx((share, share), abs=2e-6)


def test_a_long_legend_gets_columns_for_the_classes_that_occur(tmp_path):
    legend = tuple(LandClass(f"change {code}", code, (0, 0, 0)) for code in range(1, 1202))
    land = write_map(tmp_path / "map.tif", np.array([[1, 1, 700, 1201]]), legend=legend)[0].classes
    table = zones(land, gpd.GeoDataFrame(geometry=boxes((0, 0, 4, 1))), output=tmp_path / "zones.gpkg")
    expected = {
        "unclassified_share": 0,
        "change 1_share": 0.5,
        "change 700_share": 0.25,
        "change 1201_share": 0.25,
    }
    assert table.filter(like="_share").iloc[0].to_dict() == pytest.approx(expected, abs=1e-4)


def test_a_folder_of_overlapping_maps_counts_as_their_mosaic(tmp_path, land):
    legend = (LEGEND[0], *(replace(c, group="land") for c in LEGEND[1:]))
    left, right = CLASSES[:, :25].copy(), CLASSES[:, 15:]
    left[:10, 15:] = 0
    for name, classes, start in (("a", left, 0), ("b", right, 15)):
        grid = grid_of(CLASSES.shape).crop(Window(start, 0, 25, 30))
        write_map(tmp_path / f"{name}.classes.tif", classes, grid=grid, legend=legend)
    parcels = gpd.GeoDataFrame(
        geometry=boxes((1, 1, 9, 9), (3.5, 2, 38, 28), (16, 2, 24, 20), (30, 5, 50, 9))
    )
    found, expected = zones(tmp_path, parcels), zones(land, parcels)
    pd.testing.assert_frame_equal(found[expected.columns], expected, rtol=1e-4)
    assert found["land_m2"].to_numpy() == pytest.approx(found["forêt_m2"] + found["urban area_m2"])


def test_each_object_counts_once(tmp_path):
    shapes = [shapely.box(x - 1, 4, x + 1, 6) for x in (2, 5, 10, 15, 16, 17, 50)]
    fields = {
        "class": ["car", "tree", "car", "car", "other", "car", "car"],
        "review": [None, "accepted", None, None, None, "rejected", None],
    }
    objects = gpd.GeoDataFrame(fields, geometry=shapes, crs=32633).assign(area_m2=4.0)
    objects.to_file(tmp_path / "found.gpkg", layer="objects")
    plots = gpd.GeoDataFrame(
        geometry=[*(shapely.box(x, 0, x + 10, 10) for x in (0, 10, 20)), None], crs=32633
    )
    table = zones(tmp_path / "found.gpkg", plots, output=tmp_path / "zones.gpkg").drop(columns="geometry")
    assert table[:3].to_dict("list") == {
        "objects": [2, 2, 0],
        "car_count": [1, 2, 0],
        "car_m2": [4, 8, 0],
        "tree_count": [1, 0, 0],
        "tree_m2": [4, 0, 0],
    }
    assert table.iloc[3].isna().all()

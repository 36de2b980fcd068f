"""Shapes in longitude and latitude must find their pixels anywhere on Earth, and no others."""

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import shapely
from affine import Affine
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.crs import CRS

from rsgeo.core.grid import Grid
from rsgeo.labels import read_labels
from rsgeo.vectors import in_pixels, touches

LONGITUDES = st.floats(-180, 180) | st.sampled_from([-180, 180, 179.998, -179.998, 90, 114.2, -122.4])
LATITUDES = st.floats(-83, 83)


def grid_at(lon, lat, kind):
    """100 x 100 pixels of about 10 m around a place."""
    utm = (32601 if lat >= 0 else 32701) + int((lon + 180) // 6) % 60
    epsg = {"utm": utm, "polar": 3413 if lat > 0 else 3031, "mercator": 3857}.get(kind, 4326)
    x, y = pyproj.Transformer.from_crs(4326, epsg, always_xy=True).transform(lon, lat)
    size = 1e-4 if epsg == 4326 else 10
    x = x % 360 if kind == "0 to 360" else x
    return Grid(CRS.from_epsg(epsg), Affine(size, 0, x - 50 * size, 0, -size, y + 50 * size), 100, 100)


def in_degrees(shapes, grid):
    placed = gpd.GeoSeries(shapes, crs=grid.crs).affine_transform(grid.transform.to_shapely()).to_crs(4326)
    return placed.transform(lambda xy: np.column_stack([(xy[:, 0] + 180) % 360 - 180, xy[:, 1]]))


def check_round_trip(grid):
    shapes = [
        shapely.box(30, 35, 70, 60),
        shapely.Point(80.5, 10.5),
        shapely.LineString([(0.5, 90.5), (99.5, 90.5)]),
    ]
    frame = gpd.GeoDataFrame({"class": ["a", "b", "c"]}, geometry=in_degrees(shapes, grid))
    found = read_labels(frame, grids=[grid]).footprints(grid)
    assert [(len(f.rows), f.rows.min(), f.cols.min()) for f in found] == [
        (1000, 35, 30),
        (1, 10, 80),
        (100, 90, 0),
    ]


@settings(max_examples=60)
@given(LONGITUDES, LATITUDES, st.sampled_from(["utm", "degrees", "0 to 360"]))
def test_labels_find_their_pixels(lon, lat, kind):
    check_round_trip(grid_at(lon, lat, kind))


@given(LONGITUDES, st.sampled_from([90, -90, 89.999, -89.99, 88, -70]))
def test_labels_find_their_pixels_at_the_poles(lon, lat):
    check_round_trip(grid_at(lon, lat, "polar"))


@settings(max_examples=60)
@given(LONGITUDES, LATITUDES, st.sampled_from(["utm", "polar", "mercator", "degrees", "0 to 360"]))
def test_only_shapes_that_hold_the_image_touch_it(lon, lat, kind):
    grid = grid_at(lon, lat, kind)
    around = [
        shapely.Polygon(
            [((x + 180) % 360 - 180, y) for x, y in shapely.Point(lon + east, y).buffer(1, 2).exterior.coords]
        )
        for east in (*range(30, 360, 30), 180 - lon if abs(lon) < 150 else 180)
        for y in (lat, -lat, 0)
    ]
    assert not touches(gpd.GeoSeries(around, crs=4326), grid).any()
    holding = [shapely.box(-180, -90, 180, 90), shapely.box(-180, lat - 1, 180, lat + 1)]
    inside = shapely.box(0.01, 0.01, 99.99, 99.99)
    if kind != "mercator" or abs(lon) < 179.9:  # that projection ends at the antimeridian
        assert shapely.area(inside - in_pixels(gpd.GeoSeries(holding, crs=4326), grid)).max() < 0.01


@pytest.mark.parametrize("kind", ["utm", "degrees"])
def test_a_polygon_cut_at_the_antimeridian_is_whole(kind):
    grid = grid_at(180, -17, kind)
    halves = [shapely.box(179.999, -17.001, 180, -17), shapely.box(-180, -17.001, -179.999, -17)]
    uncut = shapely.box(179.999, -17.001, 180.001, -17)
    cut, whole = in_pixels(gpd.GeoSeries([shapely.MultiPolygon(halves), uncut], crs=4326), grid)
    assert whole.area > 190
    assert cut.symmetric_difference(whole).area < 0.01

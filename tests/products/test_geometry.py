from dataclasses import replace

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import shapely
from affine import Affine
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.features import rasterize
from scipy import ndimage

from rsgeo.core.plane import Plane
from rsgeo.products import View, polygons
from rsgeo.products.areas import Ground
from rsgeo.products.overview import Overview
from rsgeo.products.previous import read_previous
from rsgeo.refine import sieving
from tests.products.mapmaking import LEGEND, PLACES, grid_of, patches, read, small_maps, write_map

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
places = st.sampled_from(list(PLACES))
strip_rows = st.integers(1, 12)


def planes(folder, classes, grid, rows):
    made = [
        Plane(folder / name, grid, np.uint8, nodata) for name, nodata in (("classes", 0), ("confidence", 255))
    ]
    made[0].strip_rows = made[1].strip_rows = rows
    made[0].write(classes, 0)
    made[1].write(np.arange(classes.size).reshape(classes.shape) % 101, 0)
    return made


def regions(classes):
    for code in range(1, 4):
        labels, count = ndimage.label(classes == code)
        yield from (labels == label for label in range(1, count + 1))


def ellipsoid_area(shapes):
    dense = shapes.segmentize(shapes.length.max() / 2000).to_crs(shapes.crs.geodetic_crs)
    geod = pyproj.CRS(shapes.crs).get_geod()
    return [geod.geometry_area_perimeter(shape)[0] for shape in shapely.orient_polygons(dense.to_numpy())]


@settings(max_examples=150)
@given(small_maps, places, strip_rows)
def test_polygons_equal_the_raster(tmp_path_factory, classes, place, rows):
    grid = grid_of(classes.shape, place)
    codes, percent = planes(tmp_path_factory.mktemp("planes"), classes, grid, rows)
    found = polygons.class_layer(codes, percent, LEGEND).table
    assert len(found.geometry.to_numpy()) == len(list(regions(classes)))
    assert shapely.is_valid(found.geometry.to_numpy()).all()
    if classes.any():
        owner = rasterize(
            zip(found.geometry.to_numpy(), range(1, 10**6), strict=False),
            grid.shape,
            transform=grid.transform,
        )
        assert (np.r_[0, found.code][owner] == classes).all()
        pixels = np.bincount(owner.ravel())[1:]
        assert shapely.area(found.geometry.to_numpy()) == pytest.approx(
            pixels * abs(grid.transform.determinant)
        )
        means = np.bincount(owner.ravel(), percent.read(0, grid.height).ravel())[1:] / pixels
        assert found.confidence.to_numpy() == pytest.approx(means / 100, abs=0.00051)


@settings(max_examples=150)
@given(small_maps, strip_rows, st.integers(1, 12) | st.integers(1, 40))
def test_specks_go_and_nothing_else_changes(tmp_path_factory, classes, rows, least):
    grid = grid_of(classes.shape, "no crs")
    codes, percent = planes(tmp_path_factory.mktemp("planes"), classes, grid, rows)
    before = percent.read(0, grid.height)
    sieving.sieve(codes, percent, least)
    cleaned, after = codes.read(0, grid.height), percent.read(0, grid.height)
    assert ((cleaned == 0) == (classes == 0)).all()
    for region in regions(classes):
        assert region.sum() < least or ((cleaned == classes) & (after == before))[region].all()
    large = sum((region for region in regions(cleaned) if region.sum() >= least), np.zeros(grid.shape))
    assert not (ndimage.binary_dilation(large) & (large == 0) & (cleaned > 0)).any()
    assert (after[cleaned != classes] <= 50).all()


@settings(max_examples=100)
@given(small_maps, places)
def test_smooth_polygons_have_no_gaps_or_overlaps_and_keep_their_area(classes, place):
    grid, codes = grid_of(classes.shape, place), classes.astype("uint8")
    view = View(codes, codes, grid, LEGEND)
    exact, smooth = view.to_geodataframe(), view.to_geodataframe(smooth=True)
    shapes = smooth.geometry.to_numpy()
    assert shapely.is_valid(shapes).all() and (not len(shapes) or shapely.coverage_is_valid(shapes))
    areas = [np.bincount(t["code"], shapely.area(t.geometry.to_numpy()), 4) for t in (exact, smooth)]
    assert areas[1] == pytest.approx(areas[0], rel=0.01)
    if classes.all():
        assert shapely.union_all(shapes).area == pytest.approx(areas[0].sum())


def test_smoothing_straightens_a_staircase(tmp_path):
    paths, _ = write_map(tmp_path / "map.tif", 1 + np.tri(60, dtype=int), smooth=True)
    layer = gpd.read_file(paths.geopackage, layer="classes")
    assert layer.count_coordinates().max() < 12
    assert layer["area_m2"].to_numpy() == pytest.approx(ellipsoid_area(layer.geometry), rel=1e-4)


def test_sieving_in_strips_leaves_no_seams(tmp_path, monkeypatch):
    monkeypatch.setattr(sieving, "SIEVE_PIXELS", 13 * 90)
    classes = patches((120, 90), size=10, noise=0.2)
    codes, percent = planes(tmp_path, classes, grid_of(classes.shape), 7)
    sieving.sieve(codes, percent, 12)
    cleaned = codes.read(0, 120)
    assert min(region.sum() for region in regions(cleaned)) >= 12
    assert all((cleaned == classes)[region].all() for region in regions(classes) if region.sum() >= 12)


@pytest.mark.parametrize("place", [place for place in PLACES if place != "no crs"])
def test_areas_are_those_on_the_ellipsoid(tmp_path, place):
    paths, areas = write_map(tmp_path / "map.tif", patches((90, 70), size=25, values=(0, 1, 2, 3)), place)
    layer = gpd.read_file(paths.geopackage, layer="classes")
    true = np.array(ellipsoid_area(layer.geometry))
    assert layer["area_m2"].to_numpy() == pytest.approx(true, rel=1e-4)
    totals = np.bincount(layer["code"], true, 4)[1:]
    assert [area.area_m2 for area in areas] == pytest.approx(totals, rel=1e-4)
    assert [area.share for area in areas] == pytest.approx(totals / totals.sum(), rel=1e-4)


def test_a_map_of_the_world_has_its_area():
    grid = replace(grid_of((180, 360), "degrees"), transform=Affine(1, 0, -180, 0, -1, 90))
    assert Ground(grid).tally(np.ones(grid.shape, np.uint8), 0, 2)[1, 1] == pytest.approx(
        5.10066e14, rel=1e-3
    )


@pytest.mark.parametrize("place", ["utm", "degrees", "feet", "web mercator"])
def test_min_area_is_in_square_metres(tmp_path, place):
    classes = np.ones((20, 20), int)
    classes[2:4, 2:4], classes[10:12, 10:13] = 2, 3
    pixel = grid_of(classes.shape, place).resolution ** 2
    _, areas = write_map(tmp_path / "map.tif", classes, place, min_area=5 * pixel)
    assert [area.pixels for area in areas] == [394, 0, 6]


@pytest.mark.parametrize("place", ["utm", "rotated", "no crs"])
def test_a_noisy_map_gets_a_generalised_layer(tmp_path, place, monkeypatch):
    monkeypatch.setattr(polygons, "MOST_VERTICES", 900)
    clean = patches((200, 301), size=50, values=(0, 1, 2, 3))
    noisy = patches(clean.shape, size=1) * (np.random.default_rng(1).random(clean.shape) < 0.3)
    classes = np.where((noisy > 0) & (clean > 0), noisy, clean)
    paths, _ = write_map(tmp_path / "map.tif", classes, place)
    grid, table = grid_of(classes.shape, place), gpd.read_file(paths.geopackage, layer="classes")
    assert "cells of" in read_previous(paths.geopackage).tags["RSGEO_POLYGONS"]
    assert len(table) <= 60 and table.count_coordinates().sum() <= 900
    drawn = rasterize(zip(table.geometry, table["code"], strict=True), grid.shape, transform=grid.transform)
    assert np.mean(drawn == clean) > 0.9
    assert (read(paths.classes) == classes).all()


@given(st.integers(1, 5000), st.integers(40, 2000))
def test_an_overview_does_not_depend_on_the_blocks(width, size):
    values = np.arange(9 * width).reshape(9, width)
    whole, pieces = (Overview(grid_of(values.shape), -1) for _ in range(2))
    whole.add(values, 0)
    for top in (5, 0):
        for left in range(0, width, size):
            pieces.add(values[top : top + 5, left : left + size], top, left)
    assert (whole.pixels == pieces.pixels).all() and whole.pixels.min() == 0

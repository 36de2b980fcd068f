"""What one more label does, and where the next is asked for."""

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from scipy import ndimage

import rsgeo


@pytest.fixture(scope="module")
def mapper(examples):
    return rsgeo.Mapper(examples / "itaipu.tif", examples / "classes.txt")


@pytest.fixture(scope="module")
def known(mapper, examples):
    return gpd.read_file(examples / "points.geojson").to_crs(mapper.grid.crs)[["class", "geometry"]]


@pytest.fixture(scope="module")
def first(mapper, known):
    return mapper.fit(known).predict().classes


def labelled(mapper, pixels, code):
    points = shapely.points(*mapper.grid.xy(*np.transpose(pixels)))
    return gpd.GeoDataFrame(
        {"class": mapper.legend[code - 1].name}, range(len(points)), geometry=points, crs=mapper.grid.crs
    )


def inside(classes, code, count):
    deep = np.argwhere(ndimage.binary_erosion(classes == code, iterations=4))
    return np.random.default_rng(0).choice(deep, count, replace=False)


@pytest.mark.parametrize(("was", "now"), [(3, 2), (3, 4), (4, 3)])
def test_a_click_changes_its_patch_and_little_else(mapper, known, first, was, now):
    sizes = []
    for pixel in inside(first, was, 5):
        after = mapper.fit([known, labelled(mapper, [pixel], now)]).predict().classes
        patches, _ = ndimage.label((after == now) & (first != now))
        sizes.append(np.sum(patches == patches[*pixel]) * (after[*pixel] == now))
        far = np.hypot(*(np.indices(first.shape) - pixel[:, None, None])) > 100
        assert np.mean(after[far] != first[far]) < 0.15
    assert np.median(sizes) >= 50


def test_specks_in_a_raster_of_labels_do_not_spread_as_clicks_do(tmp_path, mapper, first):
    marked = np.where(np.indices(first.shape)[0] < 200, first, 0).astype("uint8")
    woods = marked == 3
    marked[*inside(marked, 3, 20).T] = 2
    grid = {"crs": mapper.grid.crs, "transform": mapper.grid.transform, "nodata": 0}
    with rasterio.open(
        tmp_path / "a.tif", "w", "GTiff", *marked.shape[::-1], 1, dtype="uint8", **grid
    ) as file:
        file.write(marked, 1)
    assert np.mean(mapper.fit(tmp_path / "a.tif").predict().classes[woods] == 2) < 0.03


def test_every_clicked_pixel_has_its_class(mapper, known, first):
    pixels = np.random.default_rng(0).integers(0, first.shape, (400, 2))
    pixels = pixels[first[*pixels.T] > 0]
    clicks = [labelled(mapper, pixels[code - 1 :: 4], code) for code in (1, 2, 3, 4)]
    after = mapper.fit([known, *clicks]).predict().classes
    np.testing.assert_array_equal(after[*pixels.T], 1 + np.arange(len(pixels)) % 4)


def test_a_hundred_times_the_labels_of_one_class_leave_its_area_alone(mapper, known, first):
    few, many = (
        np.mean(mapper.fit([known, labelled(mapper, inside(first, 3, count), 3)]).predict().classes == 3)
        for count in (30, 3000)
    )
    assert abs(few - np.mean(first == 3)) < 0.08 and abs(many - few) < 0.05


def test_suggestions_keep_off_edges_and_begin_with_each_kind_of_ground(mapper, first, examples):
    places = mapper.fit().suggest(20).geometry
    cols, rows = np.array(~mapper.grid.transform @ (places.x.to_numpy(), places.y.to_numpy())).astype(int)
    with rasterio.open(examples / "itaipu.tif") as file:
        red = file.read(3).astype(float)
    contrast = ndimage.maximum_filter(red, 7) - ndimage.minimum_filter(red, 7)
    medians = ndimage.median(contrast, first, first[rows, cols])
    assert np.mean(contrast[rows, cols] < medians) >= 0.7
    assert set(first[rows[:10], cols[:10]]) == {1, 2, 3, 4}

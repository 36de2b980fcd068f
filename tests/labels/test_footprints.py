import numpy as np
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from shapely import LineString, Point, box

from rsgeo.labels.footprints import FEATURE_PIXELS, cover
from rsgeo.vectors import repaired


def pixels(shapes, classes=None, revisions=None, shape=(30, 40)):
    zeros = [0] * len(shapes)
    found = cover(
        repaired(np.array(shapes)),
        shape,
        np.array(classes or zeros),
        np.array(revisions or zeros),
        np.ones(len(shapes)),
    )
    return {f.row: set(zip(f.rows.tolist(), f.cols.tolist(), strict=True)) for f in found}


@settings(max_examples=100)
@given(st.integers(0, 2**31), st.integers(3, 12))
def test_polygons_cover_the_pixel_centres_inside(seed, corners):
    """Random rings cross themselves and the image's edge, so repair makes parts and holes."""
    shapes = repaired(shapely.polygons(np.random.default_rng(seed).uniform(-15, 55, (3, corners, 2))))
    rows, cols = np.indices((30, 40))
    found = pixels(list(shapes))
    for number, shape in enumerate(shapes):
        inside = shapely.contains_xy(shape, cols + 0.5, rows + 0.5)
        if inside.any():
            assert found[number] == set(zip(rows[inside], cols[inside], strict=True))
        else:
            assert (number in found) == (shape.intersection(box(0, 0, 40, 30)).area > 0)


def test_points_lines_and_specks():
    assert pixels(
        [
            Point(3.9, 7.1, 100),
            shapely.MultiPoint([(0, 0), (39.9, 29.9), (-0.1, 5)]),
            LineString([(-5, 2.5), (2.5, 2.5)]),
            box(8.1, 9.1, 8.2, 9.2),
            shapely.GeometryCollection([Point(20, 20), shapely.MultiPolygon([box(10, 10, 12, 11)])]),
            Point(40, 5),
            box(-5, 0, 0, 5),
            shapely.Polygon(),
            None,
        ]
    ) == {
        0: {(7, 3)},
        1: {(0, 0), (29, 39)},
        2: {(2, 0), (2, 1), (2, 2)},
        3: {(9, 8)},
        4: {(20, 20), (10, 10), (10, 11)},
    }


def test_nothing_on_the_grid():
    assert pixels([Point(40, 5)]) == pixels([None]) == {}


def test_a_huge_polygon_is_thinned_evenly():
    found = np.array(list(pixels([box(-1e6, 0, 1e6, 50_000)], shape=(100_000, 100_000))[0]))
    assert FEATURE_PIXELS / 5 < len(found) <= FEATURE_PIXELS * 1.05
    assert np.allclose(found.mean(axis=0), [25_000, 50_000], atol=600)


def test_a_shared_pixel_goes_to_the_newer_then_the_smaller(caplog):
    lake, island = box(0, 0, 3, 1), box(1, 0, 2, 1)
    assert pixels([lake, island], [0, 1]) == {0: {(0, 0), (0, 2)}, 1: {(0, 1)}}
    assert "overlap on 1 pixels" in caplog.text
    assert pixels([lake, island], [0, 1], [2, 1]) == {0: {(0, 0), (0, 1), (0, 2)}}
    assert pixels([box(0, 0, 2, 1), box(1, 0, 3, 1)], [0, 1]) == {0: {(0, 0)}, 1: {(0, 2)}}


def test_a_thinned_polygon_keeps_its_area_and_yields_its_overlap():
    shapes, ones = np.array([box(0, 0, 1024, 1024), box(0, 0, 512, 512), Point(3, 3)]), np.ones(3)
    large, _, point = cover(shapes, (2000, 2000), np.arange(3), ones, ones)
    assert (large.area, point.area) == (3 * 512**2, 1)
    assert np.maximum(large.rows, large.cols).min() >= 512
    for places in large.rows, large.cols:  # no place within a coarser grid's cells is favoured
        assert np.allclose(np.bincount(places % 8) / len(places), 1 / 8, atol=0.01)

import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from rasterio.windows import Window

from rsgeo.refine.overlaps import distinct, overlap_of, ruled_out, trimmed
from rsgeo.refine.segmenter import EncodedSquare
from rsgeo.refine.squaring import squared

seeds = st.integers(0, 2**32)


@given(seeds)
def test_any_mask_is_traced_as_valid_polygons_within_it(seed):
    logits = np.random.default_rng(seed).normal(size=(12, 12)).round(1)
    parts = EncodedSquare(None, Window(100, 200, 24, 24), 2, {}, None).trace(logits, np.zeros(2))
    assert len(parts)
    assert shapely.is_valid(parts).all()
    assert (shapely.get_type_id(parts) == shapely.GeometryType.POLYGON).all()
    assert shapely.box(100, 200, 124, 224).buffer(1e-9).covers(parts).all()


@given(seeds)
def test_kept_objects_are_single_polygons_that_do_not_overlap(seed):
    rng = np.random.default_rng(seed)
    discs = shapely.buffer(shapely.points(rng.uniform(0, 40, (30, 2))), rng.uniform(2, 6, 30))
    apart = trimmed(discs[distinct(discs)], 1)
    assert apart[0] == discs[0]
    assert (shapely.get_type_id(apart) == shapely.GeometryType.POLYGON).all()
    assert shapely.union_all(apart).area == pytest.approx(shapely.area(apart).sum())


def test_other_rules_out_what_holds_its_point_or_lies_mostly_in_its_polygon():
    boxes = shapely.box([0, 10, 20], 0, [4, 14, 24], 4)
    others = np.array([shapely.Point(1, 1), shapely.box(11, 0, 21, 4)])
    assert ruled_out(boxes, others).tolist() == [True, True, False]


@pytest.mark.parametrize("crs", [32633, 4326])
def test_a_rounded_building_gets_right_angles_on_the_ground(crs):
    ell = shapely.box(0, 0, 30, 20).difference(shapely.box(15, 10, 30, 20))
    rounded = shapely.affinity.rotate(ell.buffer(-1.5).buffer(1.5), 25)
    outline = gpd.GeoSeries([rounded], crs=32633).translate(500_000, 6_700_000)
    result = squared(outline.to_crs(crs)).to_crs(32633)[0]
    walls = np.diff(result.exterior.coords, axis=0)
    walls /= np.linalg.norm(walls, axis=1, keepdims=True)
    assert len(walls) == 6
    assert np.abs((walls * np.roll(walls, 1, 0)).sum(1)).max() < 0.01
    assert overlap_of(result, outline[0]) > 0.9


def test_a_round_tank_stays_round():
    tank = gpd.GeoSeries([shapely.Point(0, 0).buffer(9)])
    assert squared(tank)[0] == tank[0]

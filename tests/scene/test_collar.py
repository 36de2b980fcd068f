import cv2
import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st

from rsgeo.core.errors import InputError
from rsgeo.scene import collar
from tests.scene.rasters import BGRN, assert_same, land, open_one, photo, read, write

SHAPE = (240, 320)
ROWS, COLS = np.indices(SHAPE)
SWATH = (COLS > 60 - ROWS / 5) & (COLS < 310 - ROWS / 5) & (ROWS > COLS / 9 - 10)


def blob(row, col, radius):
    """Distance outside a ragged patch, negative within it."""
    angle = np.arctan2(ROWS - row, COLS - col)
    return np.hypot(ROWS - row, COLS - col) - radius * (
        1 + 0.2 * np.sin(7 * angle) + 0.1 * np.sin(17 * angle)
    )


def saturate(values, distance, fill):
    """Fade into the extreme value, as dark water or bright snow does."""
    weight = np.clip(distance / 8, 0, 1) ** 2
    return np.rint(fill + (values.astype(float) - fill) * weight).astype(values.dtype)


@pytest.mark.parametrize(("make", "fill"), [(land, 0), (land, 65535), (photo, 0), (photo, 255)])
def test_untagged_collar_equals_a_tagged_one(tmp_path, make, fill):
    values = make(3, SHAPE)
    values[:, ~SWATH] = fill
    block = read(write(tmp_path / "a.tif", values, BGRN[:3]))
    np.testing.assert_array_equal(block.valid, SWATH)
    assert_same(block, read(write(tmp_path / "b.tif", values, BGRN[:3], nodata=fill)))


@pytest.mark.parametrize("fill", [0, 255])
@pytest.mark.parametrize("place", [(120, 160), (239, 160), (0, 0)], ids=["inside", "edge", "corner"])
def test_black_water_and_white_snow_stay(tmp_path, fill, place):
    values = saturate(photo(3, SHAPE), blob(*place, 50), fill)
    assert (values == fill).all(axis=0).sum() > 1500
    assert read(write(tmp_path / "a.tif", values)).valid.all()


@pytest.mark.parametrize("fill", [0, 255])
def test_sharp_shadows_and_roofs_stay_beside_a_collar(tmp_path, fill):
    values = photo(3, SHAPE)
    values[:, ~SWATH | (blob(120, 160, 30) < 0) | (blob(239, 130, 25) < 0)] = fill
    values[:, 60:90, 100:140] = fill
    np.testing.assert_array_equal(read(write(tmp_path / "a.tif", values)).valid, SWATH)


def test_a_lake_that_runs_into_the_collar_stays(tmp_path):
    values = saturate(photo(3, SHAPE), blob(120, 45, 35), 0) * SWATH
    valid = read(write(tmp_path / "a.tif", values)).valid
    assert not valid[~SWATH].any()
    assert valid[cv2.erode(SWATH.astype("uint8"), np.ones((7, 7))) > 0].all()


@pytest.mark.parametrize(
    "inside",
    [
        blob(120, 160, 130) < 0,
        (ROWS > 0) & (COLS > 0),
        ~((ROWS < 80) & (COLS > 100) & (COLS < 180)),
        ((ROWS < 80) & (COLS < 80)) | ((ROWS > 150) & (COLS > 200)),
        (ROWS - 120) ** 2 + (COLS - 160) ** 2 < 25,
    ],
    ids=["ragged boundary", "one pixel wide", "missing tile", "two islands", "speck"],
)
def test_collars_of_other_shapes(tmp_path, inside):
    np.testing.assert_array_equal(read(write(tmp_path / "a.tif", photo(3, SHAPE) * inside)).valid, inside)


@given(angle=st.floats(0, 6.28), reach=st.floats(20, 190), side=st.sampled_from([40, 90, 4096]))
def test_any_straight_cut_is_exact_even_on_a_thinned_map(tmp_path_factory, angle, reach, side):
    inside = (ROWS - 120) * np.sin(angle) + (COLS - 160) * np.cos(angle) < reach
    path = write(tmp_path_factory.mktemp("cut") / "a.tif", photo(3, SHAPE) * inside)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(collar, "_MAP_SIDE", side)
        scene = open_one(path)
    for window in scene.grid.windows(101):
        np.testing.assert_array_equal(scene.read(window).valid, inside[window.toslices()])


def test_a_collar_blurred_by_jpeg(tmp_path):
    valid = read(
        write(tmp_path / "a.tif", photo(3, SHAPE) * SWATH, compress="jpeg", photometric="ycbcr")
    ).valid
    assert valid[SWATH].all()
    assert valid[~SWATH].mean() < 0.03


def test_an_image_of_nothing_but_fill(tmp_path):
    with pytest.raises(InputError, match=r"Every pixel .* is nodata"):
        open_one(write(tmp_path / "a.tif", photo() * 0))


@pytest.mark.parametrize(
    ("name", "fill"), [("itaipu/image.tif", 0), ("as-found/coast-white-collar.tif", 255)]
)
def test_real_collars(data, name, fill):
    with rasterio.open(data / name) as file:
        filled = (file.read() == fill).all(axis=0)
    _, patches = cv2.connectedComponents(filled.astype("uint8"))
    outside = filled & np.isin(patches, patches[[0, 0, -1, -1], [0, -1, 0, -1]])
    assert outside.mean() > 0.1
    np.testing.assert_array_equal(read(data / name).valid, ~outside)

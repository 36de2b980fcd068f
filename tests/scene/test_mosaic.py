import pickle

import numpy as np
import pytest
from affine import Affine
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.windows import Window

from rsgeo.scene import open_scenes
from tests.scene.rasters import BGRN, UTM, assert_same, land, open_one, read, whole, write

ROWS, COLS = np.indices((120, 160))
QUARTERS = [Window(left, top, 80, 60) for top in (0, 60) for left in (0, 80)]


def cut(folder, values, windows, name="{}", names=BGRN, **profile):
    return [
        write(
            folder / f"{name.format(i)}.tif",
            values[:, *window.toslices()],
            names,
            transform=UTM @ Affine.translation(window.col_off, window.row_off),
            **profile,
        )
        for i, window in enumerate(windows)
    ]


@settings(max_examples=15)
@given(
    st.integers(20, 100),
    st.integers(20, 140),
    st.integers(0, 8),
    st.permutations(range(4)),
    st.integers(1, 5),
)
def test_tiles_read_as_the_single_file(tmp_path_factory, row, col, margin, order, step):
    folder, values = tmp_path_factory.mktemp("tiles"), land() * (ROWS + COLS > 50)
    spans = [
        (rows, cols) for rows in ((0, row + margin), (row, 120)) for cols in ((0, col + margin), (col, 160))
    ]
    windows = [Window.from_slices(*spans[i]) for i in order]
    scene, single = open_one(*cut(folder, values, windows)), open_one(write(folder / "a.tif", values, BGRN))
    assert scene.grid == single.grid and scene.stretch == single.stretch
    assert [(part.name, part.window) for part in scene.parts] == [(str(i), w) for i, w in enumerate(windows)]
    assert_same(
        pickle.loads(pickle.dumps(scene)).read(scene.grid.window, step), single.read(single.grid.window, step)
    )


def test_a_missing_tile_is_a_gap(tmp_path):
    cut(tmp_path, land(), QUARTERS[:3])
    scene = open_one(tmp_path)
    np.testing.assert_array_equal(whole(scene).valid, (ROWS < 60) | (COLS < 80))
    assert scene.windows(60)[-1] == Window(60, 60, 60, 60)
    assert len(open_scenes(tmp_path, mosaic=False)[0]) == 3


@pytest.mark.parametrize("nodata", [0, None])
def test_a_tiles_border_gives_way_in_an_overlap(tmp_path, twin, nodata):
    west = cut(tmp_path, land() * (COLS < 85), [Window(0, 0, 100, 120)], "west", nodata=nodata)
    east = cut(tmp_path, land() * (COLS > 75), [Window(60, 0, 100, 120)], "east", nodata=nodata)
    assert_same(read(*west, *east), twin)


@pytest.mark.parametrize("names", [("20210619_{}", "20220719_{}"), ("a/{}", "b/{}"), ("june_{}", "july_{}")])
def test_two_dates_of_tiles_are_two_mosaics(tmp_path, names):
    for seed, name in enumerate(names):
        cut(tmp_path, land(seed=seed), QUARTERS, name)
    scenes, _ = open_scenes(tmp_path)
    assert [(scene.grid.shape, len(scene.parts)) for scene in scenes] == [((120, 160), 4)] * 2
    assert len({part.name for scene in scenes for part in scene.parts}) == 8


@pytest.mark.parametrize(
    ("name", "shift"),
    [("b_20220719", 160), ("b", 0), ("b", 100), ("b", 160.5), ("b", 161)],
    ids=["another date", "repeat", "unlike in the overlap", "misaligned", "apart"],
)
def test_images_that_are_not_tiles_stay_apart(tmp_path, clean, name, shift):
    other = write(tmp_path / f"{name}.tif", land(seed=1), BGRN, transform=UTM @ Affine.translation(shift, 0))
    scenes, _ = open_scenes([clean, other])
    assert [[part.window for part in scene.parts] for scene in scenes] == [[Window(0, 0, 160, 120)]] * 2


def test_each_tile_brings_its_own_clouds(tmp_path):
    cloud = (ROWS // 10 + COLS // 10) % 5 == 0
    cut(tmp_path, land(), QUARTERS, "tile{}")
    cut(tmp_path, np.where(cloud, 9, 4).astype("uint8")[None], QUARTERS, "tile{}_SCL", None)
    np.testing.assert_array_equal(read(tmp_path).valid, ~cloud)


def test_one_tiles_fill_does_not_hide_its_neighbour(tmp_path):
    for name, left, seen in (("west", 0, COLS < 85), ("east", 60, COLS > 75)):
        window, flags = [Window(left, 0, 100, 120)], np.where(seen, 21824, 1).astype("uint16")
        cut(tmp_path, land() * seen, window, name, nodata=0)
        cut(tmp_path, flags[None], window, f"{name}_QA_PIXEL", None)
    assert read(tmp_path).valid.all()


def test_more_tiles_than_open_files_give_one_warning(tmp_path, caplog):
    cut(
        tmp_path,
        land(),
        [Window(x, y, 10, 10) for y in range(0, 120, 10) for x in range(0, 160, 10)],
        names=None,
    )
    block = read(tmp_path)
    assert caplog.text.count("Assuming") == 1
    assert_same(block, read(write(tmp_path / "a.tif", land())))

import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.windows import Window

from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.scene import Block
from tests.scene.rasters import BGRN, UTM, assert_same, land, open_one, whole, write


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    values = land() * (np.indices((120, 160)).sum(axis=0) > 50)
    values[3, 100:] = 0
    return open_one(write(tmp_path_factory.mktemp("scene") / "a.tif", values, BGRN))


@given(*[st.integers(-200, 200)] * 2, *[st.integers(1, 200)] * 2, st.integers(1, 12))
def test_any_window_and_step_is_a_slice_of_the_whole(scene, left, top, width, height, step):
    full, pad = whole(scene), [(400, 400)] * 2
    rows, cols = slice(top + 400, top + 400 + height, step), slice(left + 400, left + 400 + width, step)
    expected = Block(
        np.pad(full.bands, [(0, 0), *pad])[:, rows, cols],
        np.pad(full.rgb, [*pad, (0, 0)])[rows, cols],
        np.pad(full.valid, pad)[rows, cols],
    )
    assert_same(scene.read(Window(left, top, width, height), step), expected)


def test_a_pickled_scene_reads_the_same_from_many_threads(scene):
    windows = scene.grid.windows(16)
    with ThreadPoolExecutor(8) as pool:
        blocks = list(pool.map(pickle.loads(pickle.dumps(scene)).read, windows))
    for window, block in zip(windows, blocks, strict=True):
        assert_same(block, scene.read(window))
    assert json.loads(json.dumps(scene.settings))["rgb"] == [3, 2, 1]


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (5, 3)])
def test_tiny_scenes(tmp_path, shape):
    block = whole(open_one(write(tmp_path / "a.tif", land(4, shape), BGRN)))
    assert block.valid.all() and np.isfinite(block.bands).all()


def test_opening_a_scene_imports_nothing_slow(clean):
    script = "import sys, rsgeo.scene; rsgeo.scene.open_scenes(sys.argv[1:]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, clean], text=True).split()
    assert not {"torch", "torchgeo", "scipy"} & set(modules)


def test_a_step_reads_the_overviews(clean, twin):
    with rasterio.open(clean, "r+") as file:
        file.build_overviews([4])
    with rasterio.open(clean, "r+", overview_level=0) as overview:
        overview.write(overview.read() * 0 + 60_000)
    scene = open_one(clean)
    assert (scene.read(Window(1, 1, 159, 119), 4).rgb == np.full((30, 40, 3), 255)).all()
    np.testing.assert_array_equal(scene.read(scene.grid.window, 3).rgb, twin.rgb[::3, ::3])


@pytest.mark.parametrize("step", [1, 3])
def test_onto_a_shifted_grid_is_exact(scene, step):
    window = Window(-7, 13, 150, 140)
    moved = pickle.loads(pickle.dumps(scene.onto(scene.grid.crop(window))))
    assert_same(moved.read(moved.grid.window, step), scene.read(window, step))
    assert scene.onto(scene.grid) is scene


def test_onto_a_coarser_grid_averages_only_what_is_not_masked(tmp_path):
    hidden = np.zeros((1, 120, 160), "uint8")
    hidden[:, 20:41] = 1
    mask = write(tmp_path / "mask.tif", hidden)
    scene = open_one(write(tmp_path / "a.tif", np.where(hidden, 30_000, land()), BGRN), mask=mask)
    coarse = scene.onto(Grid(scene.grid.crs, UTM @ Affine.scale(2), 200, 60))
    fine, block = whole(scene), coarse.read(Window(0, 0, 80, 60))
    counts = fine.valid.reshape(60, 2, 80, 2).sum(axis=(1, 3))
    np.testing.assert_array_equal(block.valid, counts > 0)
    means = fine.bands.reshape(4, 60, 2, 80, 2).sum(axis=(2, 4)) / counts.clip(1)
    np.testing.assert_allclose(block.bands, means, atol=1e-4)
    assert coarse.windows(100) == [Window(0, 0, 100, 60)]


def test_another_scenes_stretch(tmp_path, clean, twin):
    values = land()
    values[:, 60:] += 900
    values[3, :, :10] = 0
    stretch = json.loads(json.dumps(open_one(clean).stretch))
    block = whole(open_one(write(tmp_path / "a.tif", values, BGRN, nodata=0)).stretched(stretch))
    np.testing.assert_array_equal(block.rgb[:60], twin.rgb[:60])
    np.testing.assert_allclose(block.bands[:, :60, 10:], twin.bands[:, :60, 10:], atol=1e-5)
    assert np.abs(block.bands[3, :60, :10] - twin.bands[3, :60, :10]).mean() < 0.02
    assert_same(whole(open_one(write(tmp_path / "b.tif", land() / 1e4, BGRN)).stretched(stretch)), twin)


@pytest.mark.parametrize("change", [{"low": [0]}, {"high": [0] * 4}, {"shown": "text"}])
def test_a_stretch_that_does_not_fit(scene, change):
    with pytest.raises(InputError, match="not one for the 4 bands"):
        scene.stretched(scene.stretch | change)


@pytest.mark.parametrize("profile", [{}, {"crs": None, "transform": None}], ids=["placed", "picture"])
def test_a_shifted_scene_keeps_its_grid(tmp_path, twin, profile):
    scene = open_one(write(tmp_path / "a.tif", land(), BGRN, **profile))
    moved = scene.onto(scene.grid, shift=(2.5, 3))
    assert moved.grid == scene.grid
    expected = (twin.bands[:, 3:, 2:-1] + twin.bands[:, 3:, 3:]) / 2
    np.testing.assert_allclose(whole(moved).bands[:, :-3, :-3], expected, atol=1e-4)

import pickle

import numpy as np
import pyproj
import pytest
import rasterio
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.crs import CRS
from rasterio.windows import Window

from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.scene import open_layers, open_scenes, resampling
from tests.scene.rasters import BGRN, UTM, land, open_one, whole, write

GRID = Grid(CRS.from_epsg(32633), UTM, 160, 120)
AXES = [f"A{i:02}" for i in range(64)]


def slope(grid):
    """Heights that rise evenly over the ground, on any grid."""
    to_utm = pyproj.Transformer.from_crs(grid.crs, GRID.crs, always_xy=True)
    x, y = to_utm.transform(*grid.xy(*np.indices(grid.shape)))
    return (0.1 * (x - 500_000) + 0.03 * (y - 5_600_000) - 50).astype("float32")[None]


def heights(path, grid):
    return write(path, slope(grid), crs=grid.crs, transform=grid.transform)


def read_layer(*inputs, grid=GRID):
    (layer,) = open_layers(inputs, grid)
    return layer.read(grid.window)


def around(scale, side, turn=0):
    return Grid(
        GRID.crs, UTM @ Affine.translation(-80, -80) @ Affine.scale(scale) @ Affine.rotation(turn), side, side
    )


DEGREES = Grid(CRS.from_epsg(4326), Affine(3e-4, 0, 14.99, 0, -2e-4, 50.56), 150, 150)
SOUTH_UP = Grid(GRID.crs, UTM @ Affine.translation(0, 120) @ Affine.scale(1, -1), 160, 120)
GRIDS = [GRID, around(1, 300), around(3, 100), around(0.4, 700), around(2, 200, 10), DEGREES, SOUTH_UP]


@pytest.mark.parametrize(
    "grid", GRIDS, ids=["same", "larger", "coarser", "finer", "turned", "degrees", "south-up"]
)
def test_a_layer_on_any_grid_keeps_its_values(tmp_path, grid):
    np.testing.assert_allclose(read_layer(heights(tmp_path / "a.tif", grid)), slope(GRID), atol=0.1)


@pytest.fixture(scope="module")
def layer(tmp_path_factory):
    path = write(
        tmp_path_factory.mktemp("layer") / "a.tif", land(2, (60, 70)), crs=4326, transform=DEGREES.transform
    )
    return pickle.loads(pickle.dumps(open_layers(path, GRID)[0]))


@given(st.integers(-50, 170), st.integers(-50, 130), st.integers(1, 100), st.integers(1, 100), st.booleans())
def test_a_pixel_does_not_depend_on_its_window(layer, left, top, width, height, in_pieces):
    full = np.pad(layer.read(GRID.window), [(0, 0), (200, 200), (200, 200)], constant_values=np.nan)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(resampling, "_MOST_VALUES", 500 if in_pieces else 2**24)
        part = layer.read(Window(left, top, width, height))
    np.testing.assert_array_equal(part, full[:, *Window(left + 200, top + 200, width, height).toslices()])


def test_a_finer_layer_is_averaged(tmp_path):
    fine = np.random.default_rng(0).random((1, 360, 480), "float32")
    path = write(tmp_path / "a.tif", fine, transform=UTM @ Affine.scale(1 / 3))
    np.testing.assert_allclose(read_layer(path)[0], fine.reshape(120, 3, 160, 3).mean(axis=(1, 3)), atol=1e-5)


def test_gaps_are_nan_and_do_not_bleed_and_scales_apply(tmp_path):
    values = np.full((1, 60, 40), 300, "int16")
    values[:, 10:20] = -32768
    with rasterio.open(write(tmp_path / "a.tif", values, transform=UTM @ Affine.scale(2)), "r+") as file:
        file.scales, file.offsets = [0.1], [-50]
    expected = np.full((1, 120, 160), -20.0)
    expected[:, 20:40] = expected[:, :, 80:] = np.nan
    np.testing.assert_allclose(read_layer(tmp_path / "a.tif"), expected, rtol=1e-5)


def test_a_layer_across_the_antimeridian(tmp_path):
    world = np.cos(np.radians(np.arange(-179.5, 180))).astype("float32") * np.ones((1, 180, 1), "float32")
    path = write(tmp_path / "a.tif", world, crs=4326, transform=Affine(1, 0, -180, 0, -1, 90))
    fiji = Grid(CRS.from_epsg(32760), Affine(1000, 0, 770_000, 0, -1000, 8_150_000), 100, 100)
    np.testing.assert_allclose(read_layer(path, grid=fiji), -1, atol=1e-3)


def test_tiles_on_different_grids_are_one_layer_and_whole_rasters_are_several(tmp_path):
    for name, left, width in (("west", -3, 85), ("east", 79.5, 85), ("far", 900, 10)):
        heights(tmp_path / "tiles" / f"{name}.tif", GRID.crop(Window(left, -2, width, 125)))
    np.testing.assert_allclose(read_layer(tmp_path / "tiles"), slope(GRID), atol=0.6)
    paths = [heights(tmp_path / f"{name}.tif", GRID) for name in ("height", "ndvi")]
    layers = open_layers(paths, GRID)
    assert [(one.name, one.kind, one.count, one.files) for one in layers] == [
        (path.stem, "measurement", 1, (path,)) for path in paths
    ]


@pytest.mark.parametrize(
    ("name", "profile", "message"),
    [
        ("a", {"transform": UTM @ Affine.translation(900, 0)}, "covers no part"),
        ("a", {"crs": None}, "no coordinate system"),
        ("a_SCL", {}, "is a quality band"),
    ],
)
def test_unusable_layers(tmp_path, name, profile, message):
    with pytest.raises(InputError, match=message):
        open_layers(write(tmp_path / f"{name}.tif", slope(GRID), **profile), GRID)


def unit_vectors(count=64):
    mixing = np.random.default_rng(0).normal(size=(count, 3))
    vectors = np.tensordot(mixing, land(3) - 1400.0, 1)
    return (vectors / np.linalg.norm(vectors, axis=0)).astype("float32")


@pytest.mark.parametrize("names", [AXES, None])
def test_alphaearth_is_dequantised(tmp_path, names):
    expected = unit_vectors()
    stored = np.rint(np.sign(expected) * np.sqrt(np.abs(expected)) * 127.5).astype("int8")
    stored[:, :9], expected[:, :9] = -128, np.nan
    path = write(tmp_path / "a.tif", stored[:, ::-1], names, nodata=-128, transform=SOUTH_UP.transform)
    assert open_layers(path, GRID)[0].kind == "embedding"
    np.testing.assert_allclose(read_layer(path), expected, atol=0.006)


def test_tessera_tiles_are_scaled_and_placed(tmp_path):
    expected = unit_vectors(128)
    scales = np.abs(expected).max(axis=0) / 127
    folder = tmp_path / "global_0.1_degree_representation" / "2024" / "grid_15.05_50.55"
    folder.mkdir(parents=True)
    np.save(folder / "grid_15.05_50.55.npy", np.rint(expected / scales).astype("int8").transpose(1, 2, 0))
    np.save(folder / "grid_15.05_50.55_scales.npy", scales)
    with pytest.raises(InputError, match="land mask"):
        read_layer(folder)
    write(tmp_path / "global_0.1_degree_tiff_all" / "grid_15.05_50.55.tiff", np.ones((1, 120, 160), "uint8"))
    for given_as in (folder, tmp_path):
        np.testing.assert_allclose(read_layer(given_as), expected, atol=0.002)


@pytest.mark.parametrize("names", [AXES, None])
def test_an_embedding_alone_is_a_scene(tmp_path, caplog, names):
    scene = open_one(write(tmp_path / "a.tif", unit_vectors(), names))
    block = whole(scene)
    assert scene.kind == "embedding" and not caplog.messages
    np.testing.assert_allclose(block.bands.mean(axis=(1, 2)), 0, atol=0.05)
    np.testing.assert_allclose(block.bands.std(axis=(1, 2)), 1, atol=0.05)
    assert block.rgb.std(axis=(0, 1)).min() > 30
    np.testing.assert_array_equal(whole(scene.stretched(scene.stretch)).rgb, block.rgb)


@pytest.mark.parametrize(
    "values", [slope(GRID), land(1), land(2) / 1e4, unit_vectors()], ids=lambda v: len(v)
)
def test_a_measurement_beside_imagery_is_refused(tmp_path, clean, caplog, values):
    path = write(clean.parent / "extra.tif", values)
    with pytest.raises(InputError, match=r"extra\.tif .* with .?layer"):
        open_scenes([clean, path])
    assert open_one(clean.parent).name == "clean" and "`layer`" in caplog.text


def test_a_panchromatic_image_beside_imagery_is_a_scene(tmp_path):
    paths = write(tmp_path / "a.tif", land(), BGRN), write(tmp_path / "pan_1998.tif", land(1))
    assert len(open_scenes(paths)[0]) == 2


@pytest.mark.parametrize(
    ("fill", "dtype"), [(-999, "float32"), (0, "int16"), (9999, "int16"), (-500.5, "float32")]
)
def test_an_untagged_fill_is_a_gap_and_does_not_bleed(tmp_path, fill, dtype):
    values = (2000 + land(1, (60, 80)) / 10).astype(dtype)
    values[:, :, :4] = fill
    layer = read_layer(write(tmp_path / "a.tif", values, transform=UTM @ Affine.scale(2)))
    assert np.isnan(layer[:, :, :8]).all() and (np.abs(layer[:, :, 8:] - 2150) < 150).all()


@pytest.mark.parametrize(
    "values",
    [
        (land(1) > 1400) * 255,
        (land(1) > 1600) * (30 + land(1) / 1000),
        (land(1) // 5).clip(0, 255),
        land(1) // 500 * 50,
    ],
    ids=["yes or no", "roofs", "saturated", "classes"],
)
def test_a_repeated_measurement_is_no_fill(tmp_path, values):
    path = write(tmp_path / "a.tif", values.astype("float32"), ["probability"])
    np.testing.assert_allclose(read_layer(path), values, rtol=1e-6)


@pytest.mark.parametrize(("name", "span"), [("VV", 5), ("", 25)])
def test_radar_power_is_read_in_decibels(tmp_path, name, span):
    decibels = (land(1) / 2400 * span - 25).astype("float32")
    for values in decibels, 10 ** (decibels / 10):
        np.testing.assert_allclose(read_layer(write(tmp_path / "a.tif", values, [name])), decibels, atol=1e-3)


def test_a_fill_beside_yes_and_no(tmp_path):
    values = np.digitize(land(1), (1000, 1400)).astype("int16") - 1
    layer = read_layer(write(tmp_path / "a.tif", np.where(values < 0, -999, values)))
    np.testing.assert_array_equal(layer, np.where(values < 0, np.nan, values))

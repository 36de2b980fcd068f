import numpy as np
import pytest
import rasterio
from rasterio.enums import ColorInterp

from rsgeo.core.errors import InputError
from tests.scene.rasters import BGRN, assert_same, land, open_one, photo, read, write


@pytest.mark.parametrize(
    "names",
    [
        ("B02", "B03", "B04", "B08"),
        ("B2", "B3", "B4", "B8"),
        ("SR_B2", "SR_B3", "SR_B4", "SR_B5"),
        (" Blue", "GREEN", "Red band", "Near Infrared"),
        ("b", "g", "r", "n"),
        ("Band 2 - Blue", "Band 3 - Green", "Band 4 - Red", "Band 5 - NIR"),
        ("B2 (490 nm)", "B3 (560 nm)", "B4 (665 nm)", "B8 (842 nm)"),
        ("0.48 um", "0.56 um", "0.655 um", "0.865 um"),
    ],
)
def test_named_bands_in_any_order(tmp_path, twin, names, caplog):
    order = [3, 2, 0, 1]
    assert_same(read(write(tmp_path / "a.tif", land()[order], [names[i] for i in order])), twin)
    assert not caplog.messages


def test_wavelength_tags(tmp_path, twin):
    with rasterio.open(write(tmp_path / "a.tif", land()[::-1]), "r+") as file:
        for band, length in enumerate((0.84, 0.66, 0.56, 0.48), 1):
            file.update_tags(band, wavelength=length)
    assert_same(read(tmp_path / "a.tif"), twin)


@pytest.mark.parametrize(
    ("file", "names", "dtype", "rgb", "warns"),
    [
        ("a", "B1 B2 B3 B4 B5 B7", "uint16", [3, 2, 1], False),
        ("a", "SR_B1 SR_B2 SR_B3 SR_B4 SR_B5 SR_B6 SR_B7", "uint16", [4, 3, 2], False),
        ("a", "SR_B1 SR_B2 SR_B3 SR_B4 SR_B5 ST_B6 SR_B7", "uint16", [3, 2, 1], False),
        ("a", "B1 B2 B3 B4 B5 B6 B7", "uint8", [3, 2, 1], True),
        ("a", "B1 B2 B3 B4 B5 B6 B7", "uint16", [4, 3, 2], True),
        ("LT05_L1TP", "B1 B2 B3 B4 B5 B6 B7", "uint16", [3, 2, 1], False),
        ("LC09_L1TP", "B1 B2 B3 B4", "uint16", [4, 3, 2], False),
        ("a", "B1 B2 B3 B4 B8A B12", "uint16", [4, 3, 2], False),
        ("a", "Band_1 Band_2 Band_3", "uint8", [1, 2, 3], False),
        ("a", "blue green red_edge red", "uint16", [4, 2, 1], False),
        ("a", "green red nir", "uint8", [2, 1, 1], True),
    ],
)
def test_which_band_is_red(tmp_path, caplog, file, names, dtype, rgb, warns):
    values = photo(len(names.split())).astype(dtype)
    assert open_one(write(tmp_path / f"{file}.tif", values, names.split())).settings["rgb"] == rgb
    assert ("`rgb`" in caplog.text) == warns


def test_unnamed_bands_state_the_assumption(tmp_path, twin, caplog):
    path = write(tmp_path / "a.tif", land())
    assert_same(read(path, rgb=(3, 2, 1)), twin)
    assert not caplog.messages
    read(path)
    assert "Assuming 3,2,1" in caplog.text


def test_colour_interpretation(tmp_path, twin):
    with rasterio.open(write(tmp_path / "a.tif", land()[[1, 2, 0, 3]]), "r+") as file:
        file.colorinterp = [ColorInterp.green, ColorInterp.red, ColorInterp.blue, ColorInterp.undefined]
    assert_same(read(tmp_path / "a.tif"), twin)


def test_names_win_over_the_interpretation_gdal_writes_by_default(tmp_path):
    block = read(write(tmp_path / "a.tif", photo(), BGRN[:3]))
    np.testing.assert_array_equal(block.rgb, photo()[::-1].transpose(1, 2, 0))


@pytest.mark.parametrize("rgb", [(5, 2, 1), (0, 1, 2), (-1, 2, 3)])
def test_band_number_out_of_range(clean, rgb):
    with pytest.raises(InputError, match=f"no image band {rgb[0]}. Choose among 1, 2, 3, 4"):
        open_one(clean, rgb=rgb)


def test_near_infrared_tagged_as_alpha_hides_nothing(tmp_path):
    values = photo(4)
    values[3, 30:60] = 0  # water
    with rasterio.open(write(tmp_path / "a.tif", values)) as file:
        assert file.colorinterp[3] == ColorInterp.alpha
    block = read(tmp_path / "a.tif")
    assert block.valid.all()
    assert len(block.bands) == 4
    np.testing.assert_array_equal(block.rgb, values[:3].transpose(1, 2, 0))


def test_quality_bands_are_not_measurements(tmp_path, twin):
    values = np.concatenate([land(), land(2, seed=1)])
    assert_same(read(write(tmp_path / "a.tif", values, (*BGRN, "QA60", "SCL"))), twin)


def test_one_grey_band(tmp_path):
    block = read(write(tmp_path / "a.tif", photo(1)))
    assert len(block.bands) == 1
    np.testing.assert_array_equal(block.rgb, np.dstack([photo(1)[0]] * 3))


def test_palette(tmp_path):
    colours = np.random.default_rng(0).integers(1, 255, (256, 3), dtype="uint8")
    with rasterio.open(write(tmp_path / "a.tif", photo(1), photometric="palette"), "r+") as file:
        file.write_colormap(1, {i: tuple(colour) for i, colour in enumerate(colours.tolist())})
    expanded = write(tmp_path / "b.tif", colours[photo(1)[0]].transpose(2, 0, 1))
    assert_same(read(tmp_path / "a.tif"), read(expanded))


# Reflectance in percent of forest, grass, soil, town and water.
SPECTRA = {
    "coastal": (2, 3, 8, 11, 5),
    "blue": (2, 4, 10, 12, 5),
    "green1": (4, 7, 13, 13, 6),
    "green": (5, 9, 15, 14, 6),
    "yellow": (3.5, 7, 19, 15, 4),
    "red": (2, 4, 22, 16, 3),
    "rededge1": (9, 15, 24, 17, 2),
    "nir": (32, 48, 29, 20, 1),
    "nir09": (31, 46, 31, 20, 1),
    "swir1": (13, 22, 38, 24, 0.5),
    "swir2": (5, 10, 31, 21, 0.3),
}


def ground(order):
    """A scene of those covers, in bands of this order."""
    shares = np.random.default_rng(0).dirichlet([0.3] * 5, (120, 160))
    return (100 * np.einsum("bc,hwc->bhw", [SPECTRA[role] for role in order], shares)).astype("uint16")


SIX = "blue green red nir swir1 swir2"
WORLDVIEW = "coastal blue green yellow red rededge1 nir nir09"
SUPERDOVE = "coastal blue green1 green yellow red rededge1 nir"


@pytest.mark.parametrize(
    ("file", "order", "names", "warns"),
    [
        ("LC08_L2SP_stack", SIX, "b1 b2 b3 b4 b5 b6", True),
        ("LE07_L2SP_stack", SIX, "B1 B2 B3 B4 B5 B6", True),
        ("LC08_L2SP_stack", "blue green red nir", "b1 b2 b3 b4", True),
        ("LC08_L2SP_stack", "coastal blue green red nir swir1", "B1 B2 B3 B4 B5 B6", False),
        ("a", SIX, "b1 b2 b3 b4 b5 b6", True),
        ("a", WORLDVIEW, "", True),
        ("a", SUPERDOVE, "", True),
        ("a", SUPERDOVE, "coastal_blue blue green_i green yellow red rededge nir", False),
        ("20220719_093012_12_2459_3B_AnalyticMS_SR_8b", SUPERDOVE, "", False),
        ("22JUL19095559-M2AS-012345678010_01_P001", WORLDVIEW, "", False),
        ("IMG_PHR1A_MS_202207190955590_ORT_R1C1", "red green blue nir", "", False),
    ],
)
def test_the_order_of_a_stack(tmp_path, caplog, file, order, names, warns):
    order = order.split()
    scene = open_one(write(tmp_path / f"{file}.tif", ground(order), names.split()))
    assert scene.settings["rgb"] == [order.index(colour) + 1 for colour in ("red", "green", "blue")]
    assert sorted(scene.band_names) == sorted(order)
    assert ("`rgb`" in caplog.text) == warns


@pytest.mark.parametrize(
    ("order", "rgb", "warns"),
    [
        ("red green blue", [1, 2, 3], False),
        ("red green blue nir", [1, 2, 3], True),
        ("blue green red nir", [3, 2, 1], True),
        ("nir red green", [2, 3, 3], True),
    ],
)
def test_the_tag_that_gdal_gives_any_8_bit_file_is_not_trusted(tmp_path, caplog, order, rgb, warns):
    haze = np.array([{"blue": 30, "green": 15}.get(role, 5) for role in order.split()])[:, None, None]
    values = (ground(order.split()) // 22 + haze).astype("uint8")
    assert open_one(write(tmp_path / "a.tif", values)).settings["rgb"] == rgb
    assert ("`rgb`" in caplog.text) == warns


@pytest.mark.parametrize(
    ("site", "bands", "rgb"),
    [
        ("strzegom-20210619", [1, 2, 3, 7, 9, 10], [3, 2, 1]),
        ("havelland", [1, 2, 3, 7, 9, 10], [3, 2, 1]),
        ("hong-kong", [1, 2, 3, 4, 5, 6], [3, 2, 1]),
        ("hong-kong", [1, 1, 2, 3, 4, 5], [4, 3, 2]),
        ("raleigh", [1, 2, 3, 4], [3, 2, 1]),
        ("raleigh", [3, 2, 1, 4], [1, 2, 3]),
    ],
)
def test_real_spectra_show_the_order(tmp_path, data, site, bands, rgb):
    with rasterio.open(data / "scenes" / site / "image.tif") as file:
        values = file.read(bands)
    name, names = ("LC08_stack", [f"b{i}" for i in range(1, 7)]) if len(bands) == 6 else ("a", None)
    assert open_one(write(tmp_path / f"{name}.tif", values, names)).settings["rgb"] == rgb

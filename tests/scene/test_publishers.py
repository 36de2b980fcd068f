"""Made-up files with the names and codes that each publisher gives them."""

import numpy as np
import pytest

from rsgeo.core.errors import InputError
from tests.scene.rasters import BGRN, assert_same, land, open_one, read, whole, write

CLOUD = np.indices((120, 160))[1] >= 100
NOISE = np.random.default_rng(0).random(CLOUD.shape)
SENTINEL = ("B02", "B03", "B04", "B08")
DEA = "ga_ls8c_{}_3-2-1_090084_2021-06-19_final_{}"


@pytest.mark.parametrize(
    ("path", "numbers"),
    [
        ("sentinel2_vs_landsat/scene/LT05_L2SP_190024_SR_B{}", "123457"),
        ("sentinel2_vs_landsat/B{}", "123457"),
        ("landsat5_to_landsat8/LC08_L2SP_190024_SR_B{}", "234567"),
        ("landsat8/LT05_L2SP_190024/B{}", "1234"),
        ("order/HLSL30.020_B0{}_doy2021170_aid0001", "234567"),
        ("order/" + DEA.format("nbart", "band0{}"), "234567"),
        ("order/B0{}", "234567"),
    ],
)
def test_landsat_is_told_by_its_files_before_its_folders(tmp_path, path, numbers):
    files = [write(tmp_path / f"{path.format(n)}.tif", land(1, seed=int(n))) for n in numbers]
    assert open_one(files[0].parent).band_names == (*BGRN, "swir1", "swir2")[: len(numbers)]


def test_the_mask_of_digital_earth_australia(tmp_path, clean):
    for number, band in enumerate(land(), 2):
        write(tmp_path / "dea" / f"{DEA.format('nbart', f'band0{number}')}.tif", band[None])
    codes = np.where(CLOUD, 2 + (NOISE > 0.5), np.where(NOISE > 0.5, 1, 5)).astype("uint8")
    mask = write(tmp_path / "dea" / f"{DEA.format('oa', 'fmask')}.tif", codes[None], nodata=0)
    for block in (read(mask.parent), read(clean, mask=mask)):
        np.testing.assert_array_equal(block.valid, ~CLOUD)


@pytest.mark.parametrize(
    "bands",
    [
        {"cs": np.where(CLOUD, 0, 0.8) + NOISE / 5},
        {"cs_cdf": np.rint(np.where(CLOUD, 0, 8000) + 2000 * NOISE)},
        {"probability": np.rint(np.where(CLOUD, 80, 0) + 20 * NOISE)},
        {
            "QA60": CLOUD * 0,
            "MSK_CLASSI_OPAQUE": CLOUD & (NOISE > 0.5),
            "MSK_CLASSI_CIRRUS": CLOUD & (NOISE <= 0.5),
        },
        {"QA60": CLOUD * 1024, "MSK_CLASSI_OPAQUE": CLOUD * 0, "MSK_CLASSI_CIRRUS": CLOUD * 0},
        {"QA_PIXEL": np.where(CLOUD, 22280, 21824 + 128 * NOISE)},
        {"QA_PIXEL": np.where(CLOUD, 22280, np.rint(21824 + 400 * NOISE))},
    ],
    ids=["score", "scaled score", "probability", "empty QA60", "empty MSK_CLASSI", "mean", "rounded mean"],
)
def test_earth_engines_quality_bands(tmp_path, clean, bands):
    values = np.array([*land(), *bands.values()], "float32")
    mask = write(tmp_path / "masks" / "export.tif", values[4:], list(bands))
    for scene in open_one(write(tmp_path / "a.tif", values, (*BGRN, *bands))), open_one(clean, mask=mask):
        assert scene.band_names == BGRN
        np.testing.assert_array_equal(whole(scene).valid, ~CLOUD)


def test_a_score_as_a_mask_must_say_which_end_is_cloud(tmp_path, clean):
    chance = (np.where(CLOUD, 0.8, 0) + NOISE / 5).astype("float32")[None]
    np.testing.assert_array_equal(read(clean, mask=write(tmp_path / "clouds.tif", chance)).valid, ~CLOUD)
    with pytest.raises(InputError, match="which end of it is cloud"):
        read(clean, mask=write(tmp_path / "export.tif", chance))


@pytest.mark.parametrize(
    ("file", "names", "darkest", "offset"),
    [
        ("desert", SENTINEL, 1300, 0),
        ("hazy_20210619", SENTINEL, 900, 0),
        ("S2_SR_HARMONIZED", SENTINEL, 900, 0),
        ("S2B_33UWS_20220719", BGRN, 100, 1000),
        ("a", ("blue", "green", "red", "rededge3"), 100, 1000),
    ],
)
def test_the_sentinel_offset_without_metadata(tmp_path, file, names, darkest, offset):
    values = land() + darkest
    values[:, :10] = darkest + land()[:, :10] // 10
    values[1:] += np.uint16(600 * (file == "desert"))
    stretch = open_one(write(tmp_path / f"{file}.tif", values + offset, names)).stretch
    assert stretch["unit"] == "reflectance"
    np.testing.assert_allclose(stretch["low"], np.percentile(values, 1, axis=(1, 2)) / 1e4, atol=1e-3)


def test_landsats_nir08_is_its_near_infrared(tmp_path, twin):
    scene = open_one(write(tmp_path / "a.tif", land(), ("blue", "green", "red", "nir08")))
    assert scene.band_names == BGRN
    assert_same(whole(scene), twin)

import logging

import numpy as np
import pytest
import rasterio
from affine import Affine

from rsgeo.core.errors import InputError
from rsgeo.scene import Overcast, open_scenes
from tests.scene.rasters import BGRN, UTM, assert_same, land, open_one, read, whole, write

STRIPE = np.indices((120, 160))[1] // 20  # eight stripes, of which the last four are to be hidden
HIDDEN = STRIPE >= 4
# Land, water, snow and something else that is clear; then cloud, shadow, cirrus and a kindred flag.
CODES = {
    "SCL": [4, 6, 11, 7, 9, 3, 10, 8],
    "QA_PIXEL": [21824, 21952, 30048, 5440, 22280, 23888, 54596, 21762],
    "Fmask": [64, 96, 80, 192, 66, 72, 65, 68],
    "QA60": [0, 0, 0, 0, 1024, 1024, 2048, 3072],
}
CLOUDY = np.where(HIDDEN, 9000, land())


def flags(name):
    if name == "udm2":  # clear, snow, shadow, light haze, heavy haze, cloud, confidence and the older mask
        planes = [
            (STRIPE < 4) & (STRIPE != 2),
            *(i == STRIPE for i in (2, 4, 5, 6, 7)),
            STRIPE * 0 + 90,
            STRIPE * 0,
        ]
        return np.array(planes, "uint8")
    return np.array(CODES[name], "uint16" if name.startswith("QA") else "uint8")[STRIPE][None]


@pytest.fixture
def clear(tmp_path):
    return read(write(tmp_path / "twin" / "a.tif", land() * ~HIDDEN, BGRN, nodata=0))


@pytest.mark.parametrize("name", CODES)
@pytest.mark.parametrize("dtype", ["uint16", "float32"])
def test_a_named_band_of_a_stack(tmp_path, clear, caplog, name, dtype):
    caplog.set_level(logging.INFO)
    path = write(tmp_path / "a.tif", np.vstack([CLOUDY, flags(name)]).astype(dtype), (*BGRN, name))
    assert_same(read(path), clear)
    assert f"50% of {path} as cloud or shadow, by its {name} band" in caplog.text
    kept = read(path, keep_clouds=True)
    assert kept.valid.all() and len(kept.bands) == 4


@pytest.mark.parametrize(
    ("image", "quality", "name"),
    [
        ("20210619_093012_12_2459_3B_AnalyticMS_SR_clip", "20210619_093012_12_2459_3B_udm2_clip", "udm2"),
        ("HLS.S30.T33UWS.2021170T100031.v2.0.stack", "HLS.S30.T33UWS.2021170T100031.v2.0.Fmask", "Fmask"),
        ("june", "june_QA_PIXEL", "QA_PIXEL"),
        ("image_20210619", "SCL_20210619", "SCL"),
        ("image", "SCL", "SCL"),
    ],
)
def test_a_file_beside_the_image(tmp_path, clear, image, quality, name):
    folder = tmp_path / "order"
    paths = write(folder / f"{image}.tif", CLOUDY, BGRN), write(folder / f"{quality}.tif", flags(name))
    for given in ([folder], paths, paths[:1]):
        scene = open_one(*given)
        assert_same(whole(scene), clear)
        assert paths[1] in scene.files and scene.cloud_share == 0.5
    with pytest.raises(InputError, match="only quality bands"):
        open_one(paths[1])


@pytest.mark.parametrize("quality", ["june_SCL", "SCL"])
def test_another_images_quality_file_is_not_used(tmp_path, quality):
    for name in ("june", "july"):
        write(tmp_path / f"{name}.tif", land(), BGRN)
    write(tmp_path / f"{quality}.tif", flags("SCL"))
    assert read(tmp_path / "july.tif").valid.all()


@pytest.mark.parametrize(
    ("file", "name"), [*((name, name) for name in (*CODES, "udm2")), ("mask", "SCL"), ("mask", "QA_PIXEL")]
)
def test_given_as_a_mask(tmp_path, clear, file, name):
    mask = write(
        tmp_path / "masks" / f"{file}.tif", flags(name)[:, ::2, ::2], transform=UTM @ Affine.scale(2)
    )
    assert_same(read(write(tmp_path / "a.tif", CLOUDY, BGRN), mask=mask), clear)


def test_a_plain_mask_named_after_its_quality_band(tmp_path, clear):
    mask = write(tmp_path / "masks" / "from_SCL.tif", HIDDEN[None].astype("uint8") * 255)
    assert_same(read(write(tmp_path / "a.tif", CLOUDY, BGRN), mask=mask), clear)


def test_a_dated_quality_mask_hides_only_its_own_date(tmp_path):
    paths = [write(tmp_path / f"s2_{day}.tif", land(), BGRN) for day in (20210619, 20210701)]
    scenes, _ = open_scenes(paths, mask=write(tmp_path / "masks" / "SCL_20210701.tif", flags("SCL")))
    assert [whole(scene).valid.mean() for scene in scenes] == [1, 0.5]


def test_a_scene_of_nothing_but_cloud(tmp_path, clean):
    path = write(tmp_path / "a.tif", np.vstack([land(), land(1) * 0 + 9]), (*BGRN, "SCL"))
    with pytest.raises(InputError, match=r"All of .* is cloud .* `keep_clouds`"):
        open_one(path)
    assert isinstance(open_scenes([path, clean])[1][0], Overcast)


@pytest.mark.parametrize("share", [0.02, 0.1, 0.3])
def test_cloud_without_a_quality_band_does_not_darken_the_ground(tmp_path, examples, share):
    with rasterio.open(examples / "itaipu.tif") as file:
        ground = file.read()[:3, ::2, ::2]
    rows = np.linspace(0, 1, ground.shape[1])[:, None]
    opacity = np.clip((share + 0.02 - rows) / 0.02, 0, 1)
    cloudy = (ground * (1 - opacity) + opacity * 25_000).astype("uint16")
    below = np.s_[int((share + 0.03) * len(rows)) :]
    clear, dimmed = (read(write(tmp_path / "a.tif", one, BGRN[:3])).rgb[below] for one in (ground, cloudy))
    assert 0.85 < dimmed.mean() / clear.mean() < 1.3


def test_real_cloud_leaves_the_stretch_near_that_of_the_clear_pixels(data):
    path = data / "clouds" / "sentinel-20230813.tif"
    clear, kept = (np.array(open_one(path, keep_clouds=keep).settings["stretch"]) for keep in (False, True))
    np.testing.assert_allclose(kept, clear, rtol=0.15)


def test_bands_named_after_their_masking_are_bands(tmp_path, twin):
    names = [f"{band}_cloud_masked_SCL" for band in ("B02", "B03", "B04", "B08")]
    assert_same(read(write(tmp_path / "a.tif", land(), names)), twin)
    for name, band in zip(names, land(), strict=True):
        write(tmp_path / "bands" / f"{name}.tif", band[None])
    assert_same(read(tmp_path / "bands"), twin)


def test_a_damaged_quality_file(clean, twin):
    clean.with_name("clean_SCL.tif").write_text("<html>")
    with pytest.raises(InputError, match=r"clean_SCL\.tif.*`keep_clouds`"):
        open_one(clean)
    assert_same(read(clean, keep_clouds=True), twin)

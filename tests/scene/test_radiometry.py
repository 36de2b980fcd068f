import numpy as np
import pytest
import rasterio

from rsgeo.scene import open_scenes
from tests.scene.rasters import BGRN, assert_same, land, open_one, photo, read, whole, write

SENTINEL = ("B02", "B03", "B04", "B08")


def test_the_stretch_runs_from_the_1st_to_the_99th_percentile(clean):
    expected = np.percentile(land()[[2, 1, 0]], (1, 99), axis=(1, 2)).T
    np.testing.assert_allclose(open_one(clean).settings["stretch"], expected)


@pytest.mark.parametrize(
    ("dtype", "gain", "offset"),
    [
        ("uint16", 1, 1000),
        ("int16", 1, -900),
        ("float32", 1e-4, 0),
        ("float64", 1e-4, -0.1),
        ("uint32", 3, 7273),
    ],
)
def test_gain_and_offset_do_not_matter(tmp_path, twin, dtype, gain, offset):
    values = (land().astype(float) * gain + offset).astype(dtype)
    assert_same(read(write(tmp_path / "a.tif", values, BGRN)), twin)


@pytest.mark.parametrize(
    ("dtype", "gain"), [("uint8", 1), ("int16", 1), ("uint16", 257), ("float32", 1), ("float32", 1 / 255)]
)
def test_a_picture_keeps_its_colours_in_any_type(tmp_path, dtype, gain):
    values = (photo().astype(float) * gain).astype(dtype)
    np.testing.assert_array_equal(read(write(tmp_path / "a.tif", values)).rgb, photo().transpose(1, 2, 0))


@pytest.mark.parametrize(("divisor", "offset"), [(30, 0), (40, 120)], ids=["dark", "hazy"])
def test_eight_bit_measurements_are_stretched(tmp_path, twin, divisor, offset):
    values = (land() // divisor + offset).astype("uint8")
    assert np.abs(read(write(tmp_path / "a.tif", values, BGRN)).rgb.astype(int) - twin.rgb).mean() < 3


@pytest.mark.parametrize(
    ("dtype", "fill", "tag"),
    [
        ("int16", -9999, -9999),
        ("int16", -9999, None),
        ("int16", -32768, None),
        ("uint16", 65535, 65535),
        ("float32", np.nan, np.nan),
        ("float32", np.nan, None),
        ("float32", np.inf, None),
        ("float32", np.finfo("float32").min, np.finfo("float32").min),
        ("uint16", 5000, "mask"),
        ("uint16", 5000, "alpha"),
    ],
)
def test_every_way_to_mark_nodata(tmp_path, dtype, fill, tag):
    valid = np.ones((120, 160), bool)
    valid[20:70, 30:90] = False
    values, path = np.where(valid, land().astype(dtype), fill).astype(dtype), tmp_path / "a.tif"
    if tag == "mask":
        with rasterio.open(write(path, values, BGRN), "r+") as file:
            file.write_mask(valid)
    elif tag == "alpha":
        write(path, np.concatenate([values, valid[None] * np.uint16(65535)]), (*BGRN, "alpha"))
    else:
        write(path, values, BGRN, nodata=tag)
    block = read(path)
    np.testing.assert_array_equal(block.valid, valid)
    assert not block.bands[:, ~valid].any() and not block.rgb[~valid].any()
    assert_same(block, read(write(tmp_path / "b.tif", land() * valid, BGRN, nodata=0)))


@pytest.mark.parametrize("photometric", ["rgb", "minisblack"])
def test_rgba(tmp_path, photometric):
    values = photo(4)
    values[3] = 255 * (values[0] > 100)
    block = read(write(tmp_path / "a.tif", values, photometric=photometric))
    assert len(block.bands) == 3
    np.testing.assert_array_equal(block.valid, values[3] > 0)


def test_one_channel_at_the_nodata_value_is_a_colour_in_a_photo(tmp_path):
    values = photo()
    values[0, 10:50] = 0
    np.testing.assert_array_equal(
        read(write(tmp_path / "a.tif", values, nodata=0)).rgb, values.transpose(1, 2, 0)
    )


@pytest.mark.parametrize("nodata", [0, None])
@pytest.mark.parametrize("band", [2, 4])
def test_a_band_missing_over_part_of_the_scene_is_estimated(tmp_path, band, nodata):
    names, values = (*BGRN, "swir1"), land(5)
    twin = read(write(tmp_path / "twin.tif", values, names))
    values[band, :, :30] = 0
    block = read(write(tmp_path / "a.tif", values, names, nodata=nodata))
    assert block.valid.all()
    assert np.abs(block.bands - twin.bands).mean(axis=(1, 2)).max() < 0.03


def test_a_band_clipped_to_zero_over_water_is_not_missing(tmp_path):
    values = land()
    values[3] = (values[3].astype(int) - 1200).clip(0)
    assert np.ptp(read(write(tmp_path / "a.tif", values, BGRN)).bands[3][values[3] == 0]) == 0


def test_a_band_missing_everywhere(tmp_path, twin):
    values = land().astype("float32")
    values[3] = np.nan
    block = read(write(tmp_path / "a.tif", values, BGRN))
    assert not block.bands[3].any()
    np.testing.assert_array_equal(block.rgb, twin.rgb)


@pytest.mark.parametrize(
    ("cover", "share"), [("water", 0.9), ("water", 0.995), ("cloud", 0.5), ("cloud", 0.9)]
)
def test_land_keeps_its_contrast_in_a_scene_of_mostly(tmp_path, examples, cover, share):
    with rasterio.open(next(examples.glob("*.tif"))) as file:
        ground = file.read()[:3, :400:4, :400:4]
    random = np.random.default_rng(0)
    shape = (round(100 * share / (1 - share)), 100)
    dark = np.percentile(ground, 1, axis=(1, 2))[:, None, None]
    level = dark if cover == "water" else dark + random.uniform(15000, 30000, shape)
    values = np.hstack([ground, (level + random.normal(0, 12, (3, *shape))).astype("uint16")])
    alone = read(write(tmp_path / "alone.tif", ground, BGRN[:3])).rgb
    rgb = read(write(tmp_path / "a.tif", values, BGRN[:3])).rgb
    assert 0.6 < rgb[:100].std() / alone.std() < 1.5
    assert np.mean(rgb[:100] == 255) < 0.15
    assert rgb[100:].std() < 4


def test_a_scene_has_its_own_stretch_until_it_is_given_another(tmp_path):
    brighter = land()
    brighter[:, 60:] += 900
    paths = [write(tmp_path / f"{i}.tif", values, BGRN) for i, values in enumerate([land(), brighter])]
    (first, second, other), _ = open_scenes([*paths, write(tmp_path / "photo.tif", photo())])
    assert first.sensor == second.sensor != other.sensor
    assert first.stretch == open_scenes(paths[0])[0][0].stretch != second.stretch
    np.testing.assert_array_equal(whole(first).rgb[:60], whole(second.stretched(first.stretch)).rgb[:60])


def test_the_untagged_sentinel_offset_is_undone_between_scenes(tmp_path):
    values = land()
    values[:, :10] //= 5  # water
    old, new = (write(tmp_path / f"{offset}.tif", values + offset, SENTINEL) for offset in (0, 1000))
    assert_same(*map(whole, open_scenes([old, new])[0]))


def test_scale_and_offset_tags_are_honoured_between_scenes(tmp_path):
    with rasterio.open(write(tmp_path / "a.tif", land() + 1000, SENTINEL), "r+") as file:
        file.scales, file.offsets = [1e-4] * 4, [-0.1] * 4
    scenes, _ = open_scenes([tmp_path / "a.tif", write(tmp_path / "b.tif", land() / 1e4, SENTINEL)])
    assert scenes[0].sensor == scenes[1].sensor
    assert_same(*map(whole, scenes))


def test_reflectance_and_counts_are_not_pooled(tmp_path, clean, twin):
    for scene in open_scenes([clean, write(tmp_path / "b.tif", land() / 1e4, BGRN)])[0]:
        assert_same(whole(scene), twin)


def test_two_real_dates_either_side_of_the_sentinel_offset(data):
    old, new = open_scenes(sorted(data.glob("scenes/strzegom-*/image.tif")))[0]
    np.testing.assert_allclose(
        np.subtract(new.stretched(old.stretch).settings["stretch"], old.settings["stretch"]), 1000
    )
    # Their outermost rows hold 0 in some bands only.
    bands = whole(new).bands
    assert np.abs(bands[:, 1, 1:-1] - bands[:, 2, 1:-1]).mean(axis=1).max() < 0.15


def test_bands_that_stop_short_of_the_edge_beside_water_clipped_to_zero(tmp_path):
    names, values = (*BGRN, "swir1"), land(5)
    values[3] = (values[3].astype(int) - 1000).clip(0)
    values[0] -= values[0].min() - 1
    twin = read(write(tmp_path / "twin.tif", values, names))
    water = values[3] == 0
    values[3:, :2] = values[:3, :, -1] = 0
    block = read(write(tmp_path / "a.tif", values, names))
    assert np.ptp(block.bands[3, 2:, :-1][water[2:, :-1]]) == 0
    assert np.abs(block.bands - twin.bands)[:, :2, :-1].mean() < 0.03
    assert not block.valid[:, -1].any()  # too few bands to estimate the colours from


@pytest.mark.parametrize("site", ["strzegom-20210619", "strzegom-20220719"])
def test_real_edges_that_only_some_bands_reach(data, site):
    bands = read(data / "scenes" / site / "image.tif").bands[:, :, 1:-1]
    for edge, inner in ((1, 2), (-1, -2)):
        assert np.abs(bands[:, edge] - bands[:, inner]).mean(axis=1).max() < 0.15

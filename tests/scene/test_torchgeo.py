import pickle
from pathlib import Path

import numpy as np
import pytest
import rasterio
from affine import Affine
from rasterio.warp import reproject
from rasterio.windows import Window
from torch.utils.data import DataLoader
from torchgeo.datasets import NAIP, Landsat8, RasterDataset, Sentinel2
from torchgeo.samplers import GriddedPatchSampler, RandomPatchSampler

from rsgeo import InputError, read_map
from rsgeo.scene import open_scenes
from rsgeo.scene.torchgeo import MapDataset, PixelGridSampler, SceneDataset, load_chips
from tests.scene.rasters import BGRN, UTM, assert_same, land, open_one, photo, read, whole, write

SENTINEL = ("B02", "B03", "B04", "B08")
DEGREES = {"crs": "EPSG:4326", "transform": Affine(4.544972383548482e-06, 0, -95.6, 0, -4.1e-06, 29.7)}


@pytest.mark.parametrize(
    ("shape", "profile", "chips"),
    [
        ((256, 256), DEGREES, 16),
        ((20, 30), {}, 1),
        ((130, 65), {}, 6),
        ((128, 128), {"transform": UTM @ Affine.rotation(45)}, 4),
        ((100, 128), {"transform": UTM @ Affine.scale(1, -1)}, 4),
        ((64, 100), {"crs": None, "transform": None}, 2),
    ],
    ids=["degrees", "smaller than a chip", "ragged", "rotated", "south-up", "no CRS"],
)
def test_chips_hold_every_valid_pixel_once_and_unwarped(tmp_path, shape, profile, chips):
    values = photo(3, shape)
    values[:, 5:15, 5:15] = 7
    valid = (values != 7).any(axis=0)
    dataset = SceneDataset(open_one(write(tmp_path / "a.tif", values, nodata=7, **profile)))
    sampler = PixelGridSampler(dataset, 64)
    (batch,) = DataLoader(dataset, batch_size=99, sampler=sampler)
    assert len(sampler) == len(batch["image"]) == chips
    mosaic = np.zeros((4, 320, 320), int)
    for image, seen, (left, top, _, _) in zip(batch["image"], batch["valid"], batch["window"], strict=True):
        mosaic[:, top : top + 64, left : left + 64] += np.concatenate([image, seen[None]])
    assert mosaic[3].sum() == valid.sum()
    np.testing.assert_array_equal(mosaic[:, : shape[0], : shape[1]], [*values * valid, valid])


def test_queries_are_in_map_coordinates(clean, twin):
    dataset = SceneDataset(open_one(clean))
    sample = dataset[500_100:500_300, 5_599_500:5_599_800]
    np.testing.assert_array_equal(sample["bands"], twin.bands[:, 20:50, 10:30])
    with pytest.raises(IndexError):
        dataset[0:100, 0:100]


def shifted(tmp_path, seed=1, **profile):
    profile = {"transform": UTM @ Affine.translation(100, 0)} | profile
    values = land(seed=seed)
    values[:, :10] = 0
    return open_one(write(tmp_path / "b.tif", values, BGRN, nodata=0, **profile))


def test_an_intersection_stacks_bands_and_is_valid_where_all_are(tmp_path, clean, twin):
    other = shifted(tmp_path)
    both = SceneDataset(clean) & SceneDataset(other) & SceneDataset(clean)
    (batch,) = DataLoader(both, batch_size=9, sampler=PixelGridSampler(both, 60))
    assert batch["image"].shape == (2, 9, 60, 60) and batch["window"].tolist()[0] == [100, 0, 60, 60]
    np.testing.assert_array_equal(batch["valid"][0], whole(other).valid[:60, :60])
    np.testing.assert_array_equal(batch["bands"][1, :4], twin.bands[:, 60:, 100:])
    np.testing.assert_array_equal(batch["bands"][1, 4:8], whole(other).bands[:, 60:, :60])


def test_a_union_takes_the_first_valid_pixel(tmp_path, clean, twin):
    other = shifted(tmp_path)
    either = SceneDataset(other) | SceneDataset(clean)
    sample = either[either.bounds]
    expected = np.pad(twin.bands, [(0, 0), (0, 0), (0, 100)])
    expected[:, 10:, 100:] = whole(other).bands[:, 10:]
    np.testing.assert_array_equal(sample["bands"], expected)
    assert (~sample["valid"]).sum() == 10 * 100
    assert whole(open_one(either)).valid.sum() == sample["valid"].sum()


@pytest.mark.parametrize("kind", ["coarser", "south-up", "next zone"])
def test_a_second_scene_is_brought_to_the_firsts_pixels(tmp_path, clean, twin, kind):
    values, profile = land()[:, ::-1], {"transform": UTM @ Affine.translation(0, 120) @ Affine.scale(1, -1)}
    if kind == "coarser":
        values = land().reshape(4, 60, 2, 80, 2).mean(axis=(2, 4))
        profile = {"transform": UTM @ Affine.scale(2)}
    elif kind == "next zone":
        values, transform = reproject(land(), src_transform=UTM, src_crs="EPSG:32633", dst_crs="EPSG:32634")
        profile = {"transform": transform, "crs": 32634, "nodata": 0}
    second = SceneDataset(write(tmp_path / "b.tif", values, BGRN, **profile))
    sample = (SceneDataset(clean) & second)[500_100:501_000, 5_599_000:5_599_900]
    assert sample["valid"].all() and (sample["bands"][:4] - sample["bands"][4:]).abs().mean() < 0.025
    assert second.crs == second.scene.grid.crs


def test_chips_come_in_batches(clean, twin):
    batches = list(load_chips(open_one(clean), 64, 4))
    assert [len(windows) for windows, _, _ in batches] == [4, 2]
    windows, rgb, valid = batches[1]
    assert windows[1] == Window(128, 64, 64, 64) and valid[1].sum() == 56 * 32
    np.testing.assert_array_equal(rgb[1, :56, :32], twin.rgb[64:, 128:])


def test_a_map_gives_masks_to_train_on():
    stored = Path(__file__).parents[1] / "stored" / "format1"
    masks, legend = MapDataset(stored / "map.tif"), read_map(stored / "map.tif").legend
    pairs = SceneDataset(stored / "scene.tif") & masks
    (batch,) = DataLoader(pairs, sampler=PixelGridSampler(pairs, 512))
    with rasterio.open(stored / "map.tif") as file:
        codes = file.read(1)
    assert masks.classes[1:] == [one.name for one in legend] and batch["image"].shape == (1, 3, 512, 512)
    decoded = np.array([0, *(one.code for one in legend)])[batch["mask"][0]]
    np.testing.assert_array_equal(decoded, np.pad(codes, [(0, 512 - side) for side in codes.shape]))


def sentinel(folder, day="20210619", seed=0, **profile):
    for band, values in zip(SENTINEL, land(seed=seed), strict=True):
        write(folder / "R10m" / f"T33UWS_{day}T100031_{band}_10m.tif", values[None], **profile)
    scl = np.full((1, 60, 80), 4, "uint8")
    scl[:, :10] = 9
    transform = profile.get("transform", UTM) @ Affine.scale(2)
    write(folder / "R20m" / f"T33UWS_{day}T100031_SCL_20m.tif", scl, transform=transform)
    return folder


def test_sentinel_dates_and_clouds_come_through_torchgeo(tmp_path):
    for seed, day in enumerate(("20210619", "20210719")):
        sentinel(tmp_path / day / "IMG_DATA", day, seed)
    scenes, _ = open_scenes(Sentinel2(tmp_path, bands=SENTINEL))
    for scene, twin in zip(scenes, open_scenes(tmp_path)[0], strict=True):
        assert (scene.date, scene.grid, scene.sensor) == (twin.date, twin.grid, twin.sensor)
        assert not whole(scene).valid[:20].any()
        assert_same(whole(pickle.loads(pickle.dumps(scene))), whole(twin))
    with pytest.raises(InputError, match="B11"):
        open_scenes(Sentinel2(tmp_path, bands=["B02", "B11"]))


def test_one_granules_fill_does_not_hide_its_neighbour(tmp_path):
    sentinel(tmp_path / "a" / "IMG_DATA")
    east = sentinel(tmp_path / "b" / "IMG_DATA", transform=UTM @ Affine.translation(120, 0))
    with rasterio.open(next(east.rglob("*SCL*")), "r+") as file:
        file.write(file.read() * (np.arange(80) >= 20))
    assert read(Sentinel2(tmp_path, bands=SENTINEL)).valid[20:].all()


def test_landsat_and_naip(tmp_path, twin):
    for number, values in enumerate(land(), 2):
        write(tmp_path / f"LC08_L2SP_190024_20210619_20210629_02_T1_SR_B{number}.TIF", values[None])
    visible, infrared = (Landsat8(tmp_path, bands=one) for one in (["SR_B4", "SR_B3", "SR_B2"], ["SR_B5"]))
    assert_same(read(visible & infrared), twin)
    path = write(tmp_path / "naip" / "m_3807511_ne_18_060_20181104.tif", photo(4))
    assert_same(read(NAIP(path.parent)), read(path))


def test_a_union_of_files_leaves_the_gap_between_them_empty(tmp_path, clean):
    far = write(tmp_path / "far.tif", land(), BGRN, transform=UTM @ Affine.translation(800, 0))
    scene = open_one(RasterDataset(clean) | RasterDataset(far))
    block = whole(scene)
    assert scene.band_names == BGRN and scene.is_empty(Window(300, 0, 100, 100))
    assert block.valid.sum() == 2 * 120 * 160
    np.testing.assert_array_equal(block.bands[..., :160], block.bands[..., 800:])
    assert scene.read(scene.grid.window, 4).valid.sum() == 2 * 30 * 40


def test_transforms_apply_and_masks_are_no_scene(clean):
    def inverted(sample):
        return sample | {"image": 5000 - sample["image"]}

    assert_same(
        read(RasterDataset(clean, transforms=inverted)),
        read(write(clean.with_stem("b"), 5000 - land(), BGRN)),
    )
    with pytest.raises(InputError, match="gives no image"):
        open_one(MapDataset(Path(__file__).parents[1] / "stored" / "format1" / "map.tif"))


def test_a_time_series_gives_a_scene_for_each_date(tmp_path):
    for seed, day in enumerate(("20210619", "20210719")):
        sentinel(tmp_path / day / "IMG_DATA", day, seed)
    scenes, _ = open_scenes(Sentinel2(tmp_path, bands=SENTINEL, time_series=True))
    for scene, twin in zip(scenes, open_scenes(tmp_path)[0], strict=True):
        assert_same(whole(scene), whole(twin))


@pytest.mark.parametrize("names", [("june", "july"), ("20210619", "20210719")])
def test_dates_that_torchgeo_would_merge_are_refused(tmp_path, names):
    for seed, name in enumerate(names):
        write(tmp_path / f"{name}.tif", land(seed=seed), BGRN)
    with pytest.raises(InputError, match="same ground over each other"):
        open_scenes(RasterDataset(tmp_path))


def test_torchgeos_own_samplers_draw_chips_and_masks():
    stored = Path(__file__).parents[1] / "stored" / "format1"
    pairs = SceneDataset(stored / "scene.tif") & MapDataset(stored / "map.tif")
    for sampler in RandomPatchSampler(pairs, size=32, length=4), GriddedPatchSampler(pairs, size=32):
        batch = next(iter(DataLoader(pairs, batch_size=4, sampler=sampler)))
        assert batch["image"].shape == (4, 3, 32, 32) and batch["mask"].shape == (4, 32, 32)
        np.testing.assert_array_equal(batch["mask"] > 0, batch["valid"])

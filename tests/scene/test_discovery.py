import os
import shutil
import sys

import pytest
import rasterio.shutil
from affine import Affine

from rsgeo.core.errors import InputError
from rsgeo.scene import open_layers, open_scenes
from tests.scene.rasters import BGRN, UTM, assert_same, land, open_one, photo, read, whole, write

LOSSLESS = {"driver": "JP2OpenJPEG", "reversible": "YES", "quality": 100}


def landsat(folder, product, bands):
    for band, values in zip(bands, [*land(), *land(2, seed=1)], strict=False):
        write(folder / f"{product}_{band}.TIF", values[None])
    write(folder / f"{product}_QA_PIXEL.TIF", land(1) * 0 + 21824)
    for extra in ("QA_RADSAT", "SR_QA_AEROSOL", "ST_ATRAN", "ST_QA", "VZA"):
        write(folder / f"{product}_{extra}.TIF", land(1, seed=9))
    write(folder / f"{product}_B8.TIF", land(1, (240, 320)), transform=UTM @ Affine.scale(0.5))
    (folder / f"{product}_MTL.txt").write_text("GROUP = LANDSAT_METADATA_FILE")
    return folder


@pytest.mark.parametrize("as_list", [False, True])
@pytest.mark.parametrize(
    ("product", "bands"),
    [
        ("LC08_L2SP_224078_20200518_20200820_02_T1", "SR_B2 SR_B3 SR_B4 SR_B5 ST_B10"),
        ("LE07_L1TP_016035_20000524_20200918_02_T1", "B1 B2 B3 B4 B6_VCID_1 B6_VCID_2"),
    ],
)
def test_landsat_as_delivered(tmp_path, twin, caplog, product, bands, as_list):
    folder = landsat(tmp_path / product, product, bands.split())
    scene = open_one(*(sorted(folder.iterdir()) if as_list else [folder]))
    assert (scene.name, scene.band_names) == (product, BGRN)
    assert_same(whole(scene), twin)
    assert_same(read(*scene.locations), twin)
    assert not caplog.messages


def test_rgb_counts_band_files_by_their_own_numbers(tmp_path, twin):
    folder = landsat(tmp_path / "download", "LC08_L1TP", ["B2", "B3", "B4", "B5"])
    assert_same(read(folder, rgb=(4, 3, 2)), twin)


def test_sentinel_safe_at_mixed_resolutions(tmp_path):
    safe = tmp_path / "S2B_MSIL2A_20220719T095559_N0400_R122_T33UWS_20220719T113943.SAFE"
    granule = safe / "GRANULE" / "L2A_T33UWS"
    values = land(6)
    delivered = {10: "B02 B03 B04 B08 AOT", 20: "B02 B03 B04 B11 SCL", 40: "B01 B02 B11 WVP"}
    position = {"B02": 0, "B03": 1, "B04": 2, "B08": 3, "B11": 4, "B01": 5}
    for metres, bands in delivered.items():
        step, label = metres // 10, min(metres * metres // 10, 20) if metres < 40 else 60
        layers = {band: values[[position.get(band, 0)]] for band in bands.split()} | {"TCI": photo()}
        for band, layer in layers.items():
            path = granule / "IMG_DATA" / f"R{label}m" / f"T33UWS_20220719T095559_{band}_{label}m.jp2"
            write(path, layer[:, ::step, ::step], transform=UTM @ Affine.scale(step), **LOSSLESS)
    for band in ("B02", "B03"):
        write(granule / "QI_DATA" / f"MSK_DETFOO_{band}.jp2", photo(1), **LOSSLESS)
    for band, step in ((4, 2), (5, 4)):
        values[band] = values[band, ::step, ::step].repeat(step, 0).repeat(step, 1)
    scene = open_one(safe)
    assert (scene.name, scene.folder, scene.grid.transform) == (safe.stem, tmp_path, UTM)
    assert_same(whole(scene), read(write(tmp_path / "stack.tif", values, list(position))))


@pytest.mark.parametrize(
    "names",
    [
        "blue green red nir",
        "B02 B03 B04 B08",
        "red_river_blue red_river_green red_river_red red_river_nir",
        "S2_B02_(Raw) S2_B03_(Raw) S2_B04_(Raw) S2_B08_(Raw)",
        "LC08_sr_band2 LC08_sr_band3 LC08_sr_band4 LC08_sr_band5",
        "B2_blue B3_green B4_red B5_nir",
    ],
)
def test_band_files_under_other_names(tmp_path, twin, names):
    files = [
        write(tmp_path / f"{name}.tif", band[None]) for name, band in zip(names.split(), land(), strict=True)
    ]
    assert_same(read(*files[::-1]), twin)


def test_single_bands_with_no_telling_name_stack_in_the_order_given(tmp_path, twin, caplog):
    files = [write(tmp_path / f"{name}.tif", band[None]) for name, band in zip("zyxw", land(), strict=True)]
    assert_same(read(*files), twin)
    assert "Assuming 3,2,1" in caplog.text


def test_two_products_in_one_folder_are_two_scenes(tmp_path):
    for product in ("LC08_L1TP_20200518", "LC08_L1TP_20200603"):
        landsat(tmp_path, product, ["B2", "B3", "B4"])
    scenes, _ = open_scenes([tmp_path])
    assert [scene.name for scene in scenes] == ["LC08_L1TP_20200518", "LC08_L1TP_20200603"]


def test_a_folder_of_map_sheets_leaves_out_earlier_maps(tmp_path):
    for name in ("sheet_B1", "sheet_B2", "sheet_B1.classes", "sheet_B1.classes.confidence"):
        write(tmp_path / f"{name}.tif", photo())
    assert [scene.name for scene in open_scenes([tmp_path])[0]] == ["sheet_B1", "sheet_B2"]


def test_band_files_of_different_places_are_refused(tmp_path):
    for band, shift in (("red", 0), ("green", 0), ("blue", 0), ("nir", 5000)):
        write(tmp_path / f"{band}.tif", land(1), transform=UTM @ Affine.translation(shift, 0))
    with pytest.raises(InputError, match=r"nir\.tif .* does not cover the same ground"):
        open_one(tmp_path)


def test_an_empty_folder(tmp_path):
    with pytest.raises(InputError, match="holds no image"):
        open_one(tmp_path)


def test_a_vrt_beside_its_source_is_read_once(tmp_path, clean):
    for name in ("clean.vrt", "mosaic.vrt"):
        rasterio.shutil.copy(clean, clean.with_name(name), driver="VRT")
    grid = open_one(clean.parent).grid
    assert open_one(clean, clean.with_suffix(".vrt")).name == "clean"
    assert len(open_layers(clean.parent, grid)) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems allow no such name.")
def test_a_name_that_is_not_utf8(clean):
    odd = shutil.copy(clean, clean.with_name(os.fsdecode(b"caf\xe9.tif")))
    with pytest.raises(InputError, match=r"caf.\.tif is not UTF-8"):
        open_one(odd)
    scenes, failures = open_scenes(clean.parent)
    assert len(scenes) == len(failures) == 1

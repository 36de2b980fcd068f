import datetime
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
import rasterio
import rasterio.shutil
import rioxarray  # noqa: F401 (gives xarray its .rio)
import xarray as xr
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st

from rsgeo.core.errors import InputError
from rsgeo.scene import open_scenes
from rsgeo.scene.sensors.dates import date_in
from tests.scene.rasters import BGRN, UTM, assert_same, land, open_one, photo, read, whole, write

DAY = datetime.date(2022, 7, 19)
SENTINEL = ("B02", "B03", "B04", "B08")
LANDSAT = "LC09_L2SP_190024_20220719_20230407_02_T1"
MTL = """GROUP = LANDSAT_METADATA_FILE
    DATE_ACQUIRED = 2022-07-19
  GROUP = LEVEL2_SURFACE_REFLECTANCE_PARAMETERS
{}  GROUP = LEVEL1_RADIOMETRIC_RESCALING
{}"""
FACTORS = "    REFLECTANCE_MULT_BAND_{0} = {1}\n    REFLECTANCE_ADD_BAND_{0} = {2}\n"
CLEAR = np.indices((120, 160))[0] >= 20


def safe(folder, baseline, values, metadata=True):
    product = folder / f"S2B_MSIL2A_20220719T095559_N{baseline}_R122_T33UWS_20220720T113943.SAFE"
    images = product / "GRANULE" / "L2A_T33UWS" / "IMG_DATA"
    for band, layer in zip(SENTINEL, values, strict=True):
        write(
            images / "R10m" / f"T33UWS_20220719T095559_{band}_10m.jp2",
            layer[None],
            reversible="YES",
            quality=100,
        )
    scl = np.where(CLEAR, 4, 9).astype("uint8")[None, ::2, ::2]
    path = images / "R20m" / "T33UWS_20220719T095559_SCL_20m.jp2"
    write(path, scl, transform=UTM @ Affine.scale(2), reversible="YES", quality=100)
    offsets = "".join(f'<BOA_ADD_OFFSET band_id="{i}">-1000</BOA_ADD_OFFSET>' for i in range(13))
    if metadata:
        scale = '<BOA_QUANTIFICATION_VALUE unit="none">10000</BOA_QUANTIFICATION_VALUE>'
        (product / "MTD_MSIL2A.xml").write_text(f"<Product>{scale}{offsets * (baseline >= '0400')}</Product>")
    return product


def landsat(folder):
    for number, layer in enumerate(land(), 2):
        write(
            folder / f"{LANDSAT}_SR_B{number}.TIF",
            np.rint((layer / 1e4 + 0.2) / 2.75e-5).astype("uint16")[None],
        )
    write(folder / f"{LANDSAT}_QA_PIXEL.TIF", np.where(CLEAR, 21824, 22280).astype("uint16")[None])
    levels = (("2.75e-05", "-0.2"), ("2.0000E-05", "-0.100000"))
    text = MTL.format(*("".join(FACTORS.format(n, *level) for n in range(1, 8)) for level in levels))
    (folder / f"{LANDSAT}_MTL.txt").write_text(text)
    return folder


def assert_reflectance(scene, expected):
    low, high = (np.array(scene.stretch[key])[:, None] for key in ("low", "high"))
    block = whole(scene)
    assert (scene.stretch["unit"], scene.date, scene.band_names) == ("reflectance", DAY, BGRN)
    np.testing.assert_array_equal(block.valid, CLEAR)
    np.testing.assert_allclose(
        block.bands[:, CLEAR] * (high - low) + low, expected[:, CLEAR] / 1e4, atol=3e-5
    )


@pytest.mark.parametrize(
    "form", ["folder", "zip", "metadata", "folder of zips", "zip beside its folder", "bands"]
)
def test_sentinel_as_delivered(tmp_path, form):
    product = safe(tmp_path, "0400", land() + 1000)
    archive = shutil.make_archive(product, "zip", tmp_path, product.name)
    given = {"folder": [product], "zip": [archive], "metadata": [product / "MTD_MSIL2A.xml"]}
    given["bands"] = sorted(product.rglob("*_10m.jp2"))
    if "zips" in form:
        shutil.rmtree(product)
    scene = open_one(*given.get(form, [tmp_path]))
    assert_reflectance(scene, land())
    assert_reflectance(open_one(*scene.locations), land())
    if form not in ("bands", "zip beside its folder"):
        assert (scene.name, scene.folder) == (product.stem, tmp_path)


@pytest.mark.parametrize("metadata", [True, False])
def test_the_sentinel_offset_comes_from_the_product_not_the_pixels(tmp_path, metadata):
    dark, bright = land().astype(int), land() + 1200
    dark[3, 30:40] = -400
    products = (
        safe(tmp_path, "0500", (dark + 1000).astype("uint16"), metadata),
        safe(tmp_path, "0300", bright, metadata),
    )
    for scene, expected in zip(open_scenes(products)[0], (dark, bright), strict=True):
        assert_reflectance(scene, expected)


@pytest.mark.parametrize("form", ["tar", "gztar", "metadata", "everything"])
def test_landsat_as_delivered(tmp_path, form):
    folder = landsat(tmp_path / LANDSAT)
    given = {"metadata": [folder / f"{LANDSAT}_MTL.txt"], "everything": sorted(folder.iterdir())}.get(form)
    scene = open_one(*(given or [shutil.make_archive(folder, form, folder)]))
    assert_reflectance(scene, land())
    assert scene.name == LANDSAT and all(file.exists() for file in scene.files)
    assert len(list(tmp_path.iterdir())) == (1 if given else 2)


@pytest.mark.parametrize("form", ["zip", "tar"])
def test_a_truncated_archive(tmp_path, clean, form):
    archive = tmp_path / shutil.make_archive(tmp_path / "cut", form, landsat(tmp_path / "product"))
    archive.write_bytes(archive.read_bytes()[:30_000])
    for given_as in ([archive, clean], [clean.parent]):
        shutil.copy(archive, clean.parent)
        scenes, (failure,) = open_scenes(given_as)
        assert len(scenes) == 1 and "truncated or damaged" in failure.error


def test_an_envi_header_with_bad_bands(tmp_path, twin):
    tmp_path /= "envi"
    write(tmp_path / "cube", np.vstack([land(2, seed=5), land()]), driver="ENVI")
    with (tmp_path / "cube.hdr").open("a") as header:
        header.write("bbl = {0, 0, 1.0,\n 1, 1, 1}\nwavelength = {400, 660, 480, 560, 665, 840}\n")
        header.write("acquisition time = 2022-07-19T09:55:59Z\n")
    for given_as in ([tmp_path / "cube.hdr"], [tmp_path], [tmp_path / "cube", tmp_path / "cube.hdr"]):
        scene = open_one(*given_as)
        assert_same(whole(scene), twin)
        assert scene.date == DAY


def as_dataset(variables):
    """Two dates, or one without a time dimension."""
    x, y = UTM @ (np.arange(160) + 0.5, np.arange(160) + 0.5)
    arrays = {name: (["time", "y", "x"][-values.ndim :], values) for name, values in variables.items()}
    dataset = xr.Dataset(arrays, {"x": x, "y": y[:120]}).rio.write_crs(32633)
    return (
        dataset.assign_coords(time=pd.date_range(DAY, periods=2, freq="10D"))
        if "time" in dataset.dims
        else dataset
    )


def save(dataset, path, form):
    if form == "netCDF":
        dataset.to_netcdf(path, engine="scipy")
    else:
        dataset.to_zarr(path, zarr_format=int(form[-1]), consolidated=False)
    return path


FORMS = pytest.mark.parametrize(
    ("form", "suffix"), [("netCDF", "nc"), ("Zarr 2", "zarr"), ("Zarr 3", "zarr")]
)


@FORMS
def test_a_variable_a_band(tmp_path, clean, twin, form, suffix):
    dataset = as_dataset(dict(zip(BGRN, land().astype("int16"), strict=True)))
    scene = open_one(save(dataset, tmp_path / f"a.{suffix}", form))
    assert (scene.grid, scene.name) == (open_one(clean).grid, "a")
    assert_same(whole(pickle.loads(pickle.dumps(scene))), twin)


@FORMS
@pytest.mark.parametrize("time", ["time", "t"])
def test_a_cube_gives_a_scene_for_each_date(tmp_path, form, suffix, time):
    values = np.stack([land(), land(seed=1)], axis=1).astype("int16")
    scl = np.array([np.where(CLEAR, 4, 9), CLEAR * 0 + 4], "int16")
    save(
        as_dataset(dict(zip((*SENTINEL, "SCL"), (*values, scl), strict=True))).rename(time=time),
        tmp_path / f"cube.{suffix}",
        form,
    )
    (first, second), _ = open_scenes(tmp_path)
    assert_reflectance(first, land())
    assert (second.name, second.grid.transform, whole(second).valid.all()) == ("cube_2022-07-29", UTM, True)


def test_a_zarr_store_that_gdal_wrote(tmp_path, clean, twin):
    rasterio.shutil.copy(clean, tmp_path / "a.zarr", driver="Zarr")
    scene = open_one(tmp_path / "a.zarr", rgb=(3, 2, 1))
    assert scene.grid == open_one(clean).grid
    assert_same(whole(scene), twin)


def test_netcdf_and_its_subdataset_names(tmp_path, clean, twin, monkeypatch):
    rasterio.shutil.copy(clean, tmp_path / "a.nc", driver="netCDF")
    assert_same(read(tmp_path / "a.nc", rgb=(3, 2, 1)), twin)
    monkeypatch.chdir(tmp_path)
    for form in ('NETCDF:"a.nc":Band{}', "netcdf:a.nc:Band{}"):
        scene = open_one(*(form.format(number) for number in (1, 2, 3, 4)), rgb=(3, 2, 1))
        assert_same(whole(scene), twin)
        assert scene.files == (tmp_path / "a.nc",) and str(tmp_path) in scene.locations[0]
    with pytest.raises(InputError, match="Band9"):
        open_one('NETCDF:"a.nc":Band9')


@pytest.mark.parametrize(("name", "driver"), [("ortho.ecw", "ECW"), ("ortho.sid", "MrSID")])
def test_a_format_that_gdal_lacks_is_named(tmp_path, name, driver):
    (tmp_path / name).write_bytes(b"e\x02" * 999)
    for given_as in (tmp_path / name, tmp_path):
        with pytest.raises(InputError, match=f"{driver} format, for which this GDAL has no driver"):
            open_one(given_as)


def test_which_files_of_a_folder_are_scenes(tmp_path):
    landsat(tmp_path / "landsat")
    for number in (1, 2, 3):
        write(tmp_path / "landsat" / "gap_mask" / f"{LANDSAT}_GM_B{number}.TIF", photo(1))
    for name in ("cloud_forest_ortho", "st_louis", "2021/deep/june", "st_louis_BROWSE"):
        write(tmp_path / f"{name}.tif", photo())
    write(tmp_path / "cloud_mask.tif", photo(1))
    write(tmp_path / "logo.png", photo(), crs=None, transform=None)
    scenes, failures = open_scenes(tmp_path)
    assert {scene.name for scene in scenes} == {LANDSAT, "cloud_forest_ortho", "st_louis", "june"}
    assert not failures


@pytest.mark.parametrize("names", [("pan_2021", "pan_2022"), ("pan_june", "pan_july"), ("1956", "1974")])
def test_one_band_on_two_dates_is_two_scenes(tmp_path, names):
    assert len(open_scenes([write(tmp_path / f"{name}.tif", photo(1)) for name in names])[0]) == 2


@pytest.mark.parametrize(
    ("name", "tags"),
    [
        (LANDSAT, {}),
        ("HLS.S30.T33UWS.2022200T095559.v2.0", {}),
        ("MOD09GA.A2022200.h18v03", {}),
        ("LC81900242022200LGN00", {}),
        ("ortho 19.07.2022", {}),
        ("tile_32500000_5600000_2022-07-19", {}),
        ("export_20240101", {"ACQUISITION_DATE": "2022-07-19", "TIFFTAG_DATETIME": "2024:01:01 10:00:00"}),
        ("a", {"SENSING_TIME": "2022-07-19T09:55:59.024Z"}),
    ],
)
def test_dates(tmp_path, name, tags):
    with rasterio.open(write(tmp_path / f"{name}.tif", photo()), "r+") as file:
        file.update_tags(**tags)
    assert open_one(tmp_path / f"{name}.tif").date == DAY


def test_a_folders_date_counts_only_if_it_tells_scenes_apart(tmp_path):
    paths = [write(tmp_path / day / "image.tif", photo()) for day in ("2022-07-19", "2022-07-20")]
    assert [scene.date.day for scene in open_scenes(paths)[0]] == [19, 20]
    assert open_one(paths[0]).date is None


@given(
    st.dates(datetime.date(1950, 1, 1), datetime.date(2099, 1, 1)),
    st.sampled_from(["", "-", "_", "."]),
    st.text(),
)
def test_a_date_is_found_before_any_text(day, separator, text):
    assert date_in(f"scene_{day:%Y{separator}%m{separator}%d}_{text}") == day
    assert date_in(text) is None or sum(letter.isdigit() for letter in text) >= 7


@pytest.mark.parametrize("version", [2, 3])
def test_a_crs_on_the_group_of_a_zarr_store(tmp_path, clean, version):
    values = (land(20) // 10 - 128).astype("int8")
    arrays = {"embeddings": (("band", "y", "x"), values), "scales": (("y", "x"), np.full((120, 160), 0.1))}
    attributes = {"proj:code": "EPSG:32633", "spatial:transform": list(UTM[:6])}
    scene = open_one(save(xr.Dataset(arrays, attrs=attributes), tmp_path / "a.zarr", f"Zarr {version}"))
    assert (scene.kind, scene.grid) == ("embedding", open_one(clean).grid)


def test_esas_zarr_repeats_bands_in_groups(tmp_path):
    fine = as_dataset(dict(zip(("b02", "b03", "b04", "b08"), land() + 1000, strict=True))).drop_vars(
        "spatial_ref"
    )
    fine = fine.map(
        lambda band: band.drop_encoding().drop_attrs().assign_attrs(scale_factor=1e-4, add_offset=-0.1)
    )
    coarse = fine.coarsen(x=2, y=2).max()
    groups = {
        "/": xr.Dataset(attrs={"other_metadata": {"horizontal_CRS_code": "EPSG:32633"}}),
        "measurements/reflectance/r10m": fine,
        "measurements/reflectance/r20m": coarse[["b02", "b03"]],
        "conditions/mask/detector_footprint/r10m": fine * 0,
        "conditions/mask/l2a_classification/r20m": xr.Dataset(
            {"scl": (("y", "x"), np.where(CLEAR, 4, 9)[::2, ::2])}, coarse.coords
        ),
    }
    store = save(xr.DataTree.from_dict(groups), tmp_path / "S2B_MSIL2A_20220719T095559.zarr", "Zarr 2")
    assert open_one(store).grid.crs == "EPSG:32633"
    assert_reflectance(open_one(store), land())


@FORMS
def test_a_cube_in_degrees_beside_a_table(tmp_path, form, suffix):
    steps = np.arange(160) / 1000
    coords = {
        "lon": ("lon", steps, {"units": "degrees_east"}),
        "lat": ("lat", -steps[:120], {"units": "degrees_north"}),
    }
    bands = {name: (("lat", "lon"), band.astype("int16")) for name, band in zip(BGRN, land(), strict=True)}
    dataset = xr.Dataset(bands | {"lat_bnds": (("lat", "ends"), np.zeros((120, 2)))}, coords)
    scene = open_one(save(dataset, tmp_path / f"a.{suffix}", form))
    assert (scene.grid.crs, scene.band_names) == ("EPSG:4326", BGRN)

import datetime
import pickle

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import rioxarray
import shapely
import xarray as xr
from affine import Affine
from rasterio.io import MemoryFile
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window
from torchgeo.datasets import RasterDataset

from rsgeo.core.errors import InputError
from rsgeo.scene import open_layers, open_scenes
from tests.scene.rasters import BGRN, UTM, assert_same, land, open_one, photo, read, whole, write


def as_array(path, **options):
    with rasterio.open(path) as file:
        return file.read(**options), file.transform, file.crs


FORMS = {
    "dataset": rasterio.open,
    "memory file": lambda path: MemoryFile(path.read_bytes()),
    "warped": lambda path: WarpedVRT(rasterio.open(path)),
    "DataArray": rioxarray.open_rasterio,
    "masked, bands last": lambda path: rioxarray.open_rasterio(path, masked=True).transpose("y", "x", "band"),
    "dask": lambda path: rioxarray.open_rasterio(path, chunks=64),
    "Dataset": lambda path: rioxarray.open_rasterio(path, band_as_variable=True),
    "masked array": lambda path: as_array(path, masked=True),
    "array and grid": lambda path: (as_array(path, masked=True)[0].transpose(1, 2, 0), open_one(path).grid),
    "TorchGeo": RasterDataset,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("values", "names"), [(land(), BGRN), (photo(), None)], ids=["bands", "photo"])
def test_every_form_of_a_scene_gives_the_same_blocks(tmp_path, values, names, form):
    values = values.copy()
    values[:, 30:50, 40:90] = 0
    path = write(tmp_path / "a.tif", values, names, nodata=0)
    twin, scene = open_one(path), open_one(FORMS[form](path))
    assert scene.grid == twin.grid and scene.settings == twin.settings
    for window in (twin.grid.window, Window(35, 21, 200, 50)):
        for one in (scene, pickle.loads(pickle.dumps(scene))):
            for got, expected in zip(
                vars(one.read(window)).values(), vars(twin.read(window)).values(), strict=True
            ):
                np.testing.assert_array_equal(got, expected)


def test_a_selection_keeps_its_names_and_its_place(clean, twin):
    array = rioxarray.open_rasterio(clean)
    assert_same(read(array.sel(band=[4, 3, 2, 1])), twin)
    scene = open_one(array[:, 10::2, 20::2])
    assert scene.grid.transform.almost_equals(UTM @ Affine.translation(19.5, 9.5) @ Affine.scale(2))


def test_a_cube_gives_a_scene_for_each_date_with_its_clouds(clean, twin):
    day = rioxarray.open_rasterio(clean).assign_coords(band=list(BGRN)).to_dataset("band")
    cloudy = day.assign(scl=xr.where(day.x > 501_000, 9, 4) + 0 * day.red)
    cube = xr.concat(
        [day.assign(scl=0 * day.red + 4), cloudy], pd.DatetimeIndex(["2021-06-19", "2021-07-01"], name="time")
    )
    first, second = open_scenes(cube)[0]
    assert (first.date, second.date) == (datetime.date(2021, 6, 19), datetime.date(2021, 7, 1))
    assert open_one(cube.assign_attrs(time_coverage_start="2021-06-19").isel(time=1)).date == second.date
    assert first.band_names == BGRN and whole(first).valid.all()
    np.testing.assert_array_equal(whole(second).valid, np.indices((120, 160))[1] < 100)


def test_a_large_lazy_array_is_not_loaded():
    import dask.array

    pixels = dask.array.random.default_rng(0).random((3, 100_000, 100_000), chunks=(3, 2000, 250))
    centres = 10 * np.arange(100_000) + 5.0
    array = xr.DataArray(pixels, {"y": -centres, "x": centres}, ("band", "y", "x")).rio.write_crs(32633)
    (layer,) = open_layers(array, open_one((land(), Affine(10, 0, 0, 0, -10, 0), 32633)).grid)
    np.testing.assert_allclose(layer.read(Window(0, 0, 9, 9)), pixels[:, :9, :9].compute(), rtol=1e-6)


def test_masks_in_memory_are_all_used(clean):
    boxes = [gpd.GeoSeries([shapely.box(*UTM @ (x, 10), *UTM @ (x + 10, 0))], crs=32633) for x in (0, 50)]
    rows = np.indices((120, 160))[0] >= 110
    masks = [boxes[0], gpd.GeoDataFrame(geometry=boxes[1].to_crs(4326)), (rows, UTM, 32633)]
    assert (~read(clean, mask=masks).valid).sum() == 100 + 100 + 1600


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (land(), r"not ndarray.*\(array, transform, crs\)"),
        (42, "not int"),
        ("", "not a path"),
        ("a" * 5000, "not a path"),
        (gpd.GeoSeries([]), "not GeoSeries"),
        ((land()[None], UTM, 32633), r"\(bands, rows, columns\)"),
        ((land(), UTM, "nowhere"), "not a coordinate system"),
        ((np.full((3, 4, 4), "a"), UTM, 32633), "not numbers"),
        (xr.DataArray(land()), "Name its rows y"),
        (xr.Dataset(), "no variable"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_anything_else_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        open_scenes(given)


def test_a_dataset_that_was_closed(clean):
    with MemoryFile(clean.read_bytes()) as memory, memory.open() as dataset:
        scene = open_one(dataset)
    with pytest.raises(InputError, match="is closed"):
        whole(scene)


@pytest.mark.parametrize("dims", [("band", "y", "x"), ("bands", "Y", "X")])
@pytest.mark.parametrize("within", [0, 0.5], ids=["corners", "centres"])
def test_coordinates_beside_a_grid_in_the_attributes(dims, within):
    x, y = UTM @ (np.arange(160) + within, np.arange(160) + within)
    coords = dict(zip(dims, (list(BGRN), y[:120], x), strict=True))
    array = xr.DataArray(land(), coords, dims, attrs={"crs": "epsg:32633", "transform": UTM})
    (first, second), _ = open_scenes(array[:, 10:].expand_dims(t=pd.date_range("2021-06-19", periods=2)))
    assert first.grid.crs == "EPSG:32633" and first.grid.transform == UTM @ Affine.translation(0, 10)
    assert (second.date, second.band_names) == (datetime.date(2021, 6, 20), BGRN)

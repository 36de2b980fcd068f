"""An oddly stored image gives the map of its clean twin."""

import numpy as np
import pyproj
import pytest
import rasterio
import rasterio.shutil
from affine import Affine
from rasterio.control import GroundControlPoint

import rsgeo
from tests.mapping.maps import agreement, make_map
from tests.scene.rasters import BGRN, UTM, write

pytestmark = pytest.mark.filterwarnings("ignore:'crs' was not provided", "ignore:Dataset has no geotransform")

BGR = BGRN[:3]


def band_files(folder, values):
    for number, band in enumerate(values, 2):
        write(folder / "download" / f"LC08_L2SP_224078_20200518_SR_B{number}.TIF", band[None])
    return folder / "download"


def virtual(folder, values):
    rasterio.shutil.copy(write(folder / "a.tif", values, BGR), folder / "a.vrt", driver="VRT")
    return folder / "a.vrt"


def control_points(folder, values):
    points = [GroundControlPoint(row, col, *UTM @ (col, row)) for row in (0, 100) for col in (0, 96)]
    return write(folder / "a.tif", values, BGR, transform=None, gcps=points)


def with_alpha(folder, values):
    return write(folder / "a.tif", np.concatenate([values, np.full_like(values[:1], 65535)]), (*BGR, ""))


STORED = {
    "offset, shuffled": lambda folder, v: write(folder / "a.tif", v[[2, 0, 1]] + 1000, ("B04", "B02", "B03")),
    "int16": lambda folder, v: write(folder / "a.tif", (v.astype(int) - 8000).astype("int16"), BGR),
    "JPEG 2000": lambda folder, v: write(folder / "Żółć 地図.jp2", v, BGR, reversible="YES", quality=100),
    "band files": band_files,
    "VRT": virtual,
    "control points": control_points,
    "alpha": with_alpha,
}


@pytest.mark.parametrize("kind", STORED)
def test_the_same_values_stored_another_way(tmp_path, values, labels, clean, kind):
    assert agreement(make_map(tmp_path, STORED[kind](tmp_path, values), labels), clean) > 0.999


@pytest.mark.parametrize(
    ("convert", "least"),
    [
        (lambda v: (v * 2e-5 - 0.1).astype("float32"), 0.99),
        (lambda v: (v // 90).clip(0, 255).astype("uint8"), 0.9),
    ],
    ids=["float", "uint8"],
)
def test_reflectance_rounded_to_another_type(tmp_path, values, labels, clean, convert, least):
    path = write(tmp_path / "a.tif", convert(values), ("SR_B2", "SR_B3", "SR_B4"))
    assert agreement(make_map(tmp_path, path, labels), clean) > least


def test_every_kind_of_collar_gives_one_map_with_nodata_there(tmp_path, values, labels, clean):
    inside = np.indices(values.shape[1:]).sum(axis=0) > 35
    maps = []
    for dtype, fill, tag in [("uint16", 0, 0), ("uint16", 65535, None), ("float32", np.nan, None)]:
        path = write(
            tmp_path / f"{fill}" / "a.tif", np.where(inside, values, fill).astype(dtype), BGR, nodata=tag
        )
        maps.append(make_map(path.parent, path, labels))
        np.testing.assert_array_equal(maps[-1].classes > 0, inside)
        assert agreement(maps[-1], maps[0]) > 0.999
    assert np.mean((maps[0].classes == clean.classes)[inside]) > 0.9


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:4326", Affine(1e-4, 0, 15, 0, -1e-4, 50)),
        ("EPSG:2264", Affine(33, 0, 2e6, 0, -33, 7e5)),
        ("EPSG:3857", Affine(20, 0, 2e6, 0, -20, 8.4e6)),
        ("EPSG:32633", UTM @ Affine.rotation(30) @ Affine.scale(1, -1)),
    ],
    ids=["degrees, not square", "feet", "Web Mercator", "rotated, south-up"],
)
def test_any_grid_is_kept_and_its_area_is_true(tmp_path, values, place, clean, crs, transform):
    place(transform, crs).to_crs(4326).to_file(tmp_path / "a.geojson")
    path = write(tmp_path / "a.tif", values, BGR, crs=crs, transform=transform)
    made = make_map(tmp_path, path, tmp_path / "a.geojson")
    assert (made.profile["crs"], made.profile["transform"]) == (crs, transform)
    assert agreement(made, clean) > 0.999
    corners = np.transpose([transform @ corner for corner in [(0, 0), (96, 0), (96, 100), (0, 100)]])
    degrees = pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform(*corners)
    true_area = abs(pyproj.Geod(ellps="WGS84").polygon_area_perimeter(*degrees)[0])
    assert sum(area.area_m2 for area in made.areas) == pytest.approx(true_area, rel=1e-4)


def test_no_crs_gives_a_map_without_areas(tmp_path, values, place, clean):
    place(Affine.identity(), None).to_file(tmp_path / "a.gpkg")
    made = make_map(
        tmp_path, write(tmp_path / "a.tif", values, BGR, crs=None, transform=None), tmp_path / "a.gpkg"
    )
    assert made.profile["crs"] is None
    assert [area.area_m2 for area in made.areas] == [None] * 3
    assert agreement(made, clean) > 0.9


@pytest.mark.parametrize("detail", ["pixel", "chip"])
@pytest.mark.parametrize("shape", [(1, 1), (13, 7)])
def test_a_grey_scene_smaller_than_a_chip(tmp_path, values, detail, shape):
    path = write(tmp_path / "a.tif", values[:1, : shape[0], : shape[1]])
    made = make_map(tmp_path, path, None, detail=detail)
    assert made.classes.shape == shape
    assert made.classes.all()


def test_the_report_finds_band_files_again(tmp_path, values, labels, caplog):
    made = make_map(tmp_path, sorted(band_files(tmp_path, values).iterdir()), labels)
    rsgeo.assess(made.result.maps[0].paths.classes, output=tmp_path / "report.html")
    assert "shows no image" not in caplog.text

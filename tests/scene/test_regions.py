import geopandas as gpd
import numpy as np
import pytest
import shapely
from affine import Affine
from rasterio.crs import CRS
from rasterio.warp import reproject
from rasterio.windows import Window

from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.scene.regions import Polygons, read_polygons
from tests.scene.rasters import BGRN, UTM, assert_same, land, open_one, read, whole, write

GRID = Grid(CRS.from_epsg(32633), UTM, 160, 120)
HIDDEN = np.zeros((120, 160), bool)
HIDDEN[20:60, 40:100] = True
BOX = shapely.box(*UTM @ (40, 60), *UTM @ (100, 20))


def vector(path, shape=BOX, crs=32633):
    gpd.GeoSeries([shape], crs=32633).to_crs(crs).to_file(path)
    return path


def area(*given):
    return Polygons.on(GRID, read_polygons(given, "--aoi", [GRID]))


@pytest.mark.parametrize(("name", "crs"), [("a.geojson", 4326), ("a.shp", 3857), ("a.gpkg", 32633)])
def test_an_area_is_whole_pixels(tmp_path, name, crs):
    polygons = area(vector(tmp_path / name, crs=crs))
    assert polygons.bounds() == Window(40, 20, 60, 40)
    np.testing.assert_array_equal(polygons.covers(GRID.window), HIDDEN)
    assert area(vector(tmp_path / name, shapely.box(0, 0, 9, 9))).bounds() is None


@pytest.mark.parametrize("step", [1, 2, 7])
def test_a_pixel_is_inside_if_its_centre_is(tmp_path, step):
    ring, disc = BOX.buffer(333).difference(BOX), BOX.centroid.buffer(99)
    polygons = area(vector(tmp_path / "a.gpkg", ring), gpd.GeoSeries([disc], crs=32633).to_crs(4326))
    inside = shapely.contains_xy(ring | disc, *GRID.xy(*np.indices(GRID.shape)))
    np.testing.assert_array_equal(polygons.covers(Window(3, 5, 157, 115), step), inside[5::step, 3::step])
    assert not len(polygons.touching(Window(42, 22, 9, 9)))


def test_an_area_across_the_antimeridian():
    fiji = Grid(CRS.from_epsg(32760), Affine(1000, 0, 770_000, 0, -1000, 8_150_000), 100, 100)
    shape = gpd.GeoSeries([shapely.box(179.9, -17.2, -179.9, -17)], crs=4326)
    covered = Polygons.on(fiji, read_polygons(shape, "--aoi", [fiji])).covers(fiji.window)
    assert covered.sum() == pytest.approx(21.3 * 22.1, rel=0.1)


@pytest.mark.parametrize(
    ("given", "message"), [(gpd.GeoSeries([BOX.centroid], crs=32633), "holds no polygons"), (7, "not int")]
)
def test_an_unusable_area(given, message):
    with pytest.raises(InputError, match=message):
        area(given)


def in_degrees(path):
    fine = HIDDEN.repeat(8, 0).repeat(8, 1).astype("uint8")
    values, transform = reproject(
        fine, src_transform=UTM @ Affine.scale(1 / 8), src_crs="EPSG:32633", dst_crs="EPSG:4326"
    )
    return write(path, values, crs="EPSG:4326", transform=transform)


ONES = HIDDEN[None].astype("uint8")
COARSE = {"transform": UTM @ Affine.scale(2)}
MASKS = {
    "plain": lambda path: write(path, ONES),
    "nodata 0": lambda path: write(path, ONES * 255, nodata=0),
    "nodata on the masked value": lambda path: write(path, ONES * 255, nodata=255),
    "nodata on the masked value, coarser": lambda path: write(path, ONES[:, :80:2, ::2], nodata=1, **COARSE),
    "nodata for clear": lambda path: write(path, np.where(ONES, 1, 255).astype("uint8"), nodata=255),
    "NaN for clear": lambda path: write(path, np.where(ONES, 1, np.nan)),
    "coarser and smaller": lambda path: write(path, ONES[:, :80:2, ::2], nodata=0, **COARSE),
    "not georeferenced": lambda path: write(path, ONES, crs=None, transform=None),
    "degrees": in_degrees,
    "polygons": lambda path: vector(path.with_suffix(".geojson"), crs=4326),
}


@pytest.mark.parametrize("kind", MASKS)
def test_masked_pixels_are_nodata_and_stay_out_of_the_stretch(tmp_path, kind):
    cloudy = write(tmp_path / "a.tif", np.where(HIDDEN, 3000, land()), BGRN)
    mask = MASKS[kind](tmp_path / "mask.tif")
    scene = open_one(cloudy, mask=mask)
    assert mask in scene.files
    assert_same(whole(scene), read(write(tmp_path / "b.tif", land() * ~HIDDEN, BGRN, nodata=0)))


def test_a_mask_elsewhere_is_reported(tmp_path, clean, caplog):
    mask = write(tmp_path / "mask.tif", ONES, transform=UTM @ Affine.translation(9000, 0))
    assert read(clean, mask=mask).valid.all()
    assert "`mask` covers no part" in caplog.text


def test_a_mask_over_everything(tmp_path, clean):
    with pytest.raises(InputError, match="hides its non-zero pixels"):
        open_one(clean, mask=write(tmp_path / "mask.tif", ONES + 1))

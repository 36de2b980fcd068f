import numpy as np
import pytest
import rasterio
import rasterio.shutil
from affine import Affine
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.windows import Window

from rsgeo.core.errors import InputError
from rsgeo.scene import open_scenes
from tests.scene.rasters import BGRN, UTM, assert_same, land, open_one, photo, read, whole, write


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:4326", Affine(1e-4, 0, 15, 0, -7e-5, 50)),
        ("EPSG:2264", Affine(30, 0, 2e6, 0, -30, 7e5)),
        ("EPSG:32633", UTM @ Affine.rotation(30)),
        ("EPSG:32633", UTM @ Affine.scale(1, -1)),
    ],
    ids=["degrees", "feet", "rotated", "south-up"],
)
def test_the_grid_is_the_files_own(tmp_path, twin, crs, transform):
    scene = open_one(write(tmp_path / "a.tif", land(), BGRN, crs=crs, transform=transform))
    assert (scene.grid.crs, scene.grid.transform) == (crs, transform)
    assert_same(whole(scene), twin)


def test_no_crs_is_said(tmp_path, twin, caplog):
    scene = open_one(write(tmp_path / "a.tif", land(), BGRN, crs=None, transform=None))
    assert scene.grid.crs is None and scene.grid.bounds == (0, -120, 160, 0)  # where QGIS draws it
    assert "no coordinate system" in caplog.text
    assert_same(whole(scene), twin)


def test_world_file_and_prj(tmp_path):
    path = write(tmp_path / "a.png", photo(), crs=None, transform=None)
    path.with_suffix(".pgw").write_text("10\r\n0\r\n0\r\n-10\r\n500005\r\n5599995\r\n")
    path.with_suffix(".prj").write_text(CRS.from_epsg(32633).to_wkt(version="WKT1_ESRI"), "utf-8-sig")
    scene = open_one(path)
    assert (scene.grid.crs.to_epsg(), scene.grid.transform) == (32633, UTM)
    assert {file.suffix for file in scene.files} == {".png", ".pgw", ".prj"}


def control_points(place):
    return [GroundControlPoint(r, c, *place(c, r)) for r in range(0, 121, 40) for c in range(0, 161, 40)]


def test_control_points_that_fit_a_grid(tmp_path, twin):
    transform = UTM @ Affine.rotation(10)
    points = control_points(lambda col, row: transform @ (col, row))
    scene = open_one(write(tmp_path / "a.tif", land(), BGRN, transform=None, gcps=points))
    assert scene.grid.crs == "EPSG:32633"
    assert scene.grid.transform.almost_equals(transform, 1e-4)
    assert_same(whole(scene), twin)


@pytest.mark.parametrize("bands", [3, 4])
def test_control_points_that_bend_the_image(tmp_path, bands):
    def place(col, row):
        return UTM @ (col + row**2 / 900, row)

    values = photo(bands)
    values[:3, 88:93, 48:53] = 250
    scene = open_one(write(tmp_path / "a.tif", values, transform=None, gcps=control_points(place)))
    block = whole(scene)
    found = np.mean(scene.grid.xy(*np.nonzero((block.rgb == 250).all(axis=2))), axis=1)
    np.testing.assert_allclose(found, place(50.5, 90.5), atol=10)
    assert block.valid.sum() * scene.grid.resolution**2 == pytest.approx(120 * 160 * 100, rel=0.02)
    assert block.rgb[block.valid].all()


def test_too_few_control_points(tmp_path):
    points = control_points(lambda col, row: UTM @ (col, row))[:2]
    with pytest.raises(InputError, match="2 control points"):
        open_one(write(tmp_path / "a.tif", photo(), transform=None, gcps=points))


def test_jpeg_2000_under_a_name_in_another_script(tmp_path, twin):
    path = write(tmp_path / "Żółć 地図 [1]!" / "a#b.jp2", land(), BGRN, reversible="YES", quality=100)
    assert_same(read(path), twin)


def test_vrt_and_its_sources(tmp_path, clean, twin):
    rasterio.shutil.copy(clean, tmp_path / "a.vrt", driver="VRT")
    scene = open_one(tmp_path / "a.vrt")
    assert clean in scene.files
    assert_same(whole(scene), twin)
    clean.unlink()
    with pytest.raises(InputError, match=r"clean\.tif"):
        open_one(tmp_path / "a.vrt")


@pytest.mark.parametrize("keep", [0, 0.002, 0.6])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.tif", {}),
        ("a.tif", {"driver": "COG"}),
        ("a.jp2", {}),
        ("a.jpg", {}),
        ("a.png", {}),
        ("a.dat", {"driver": "ENVI"}),
    ],
)
def test_truncated_files(tmp_path, capfd, name, options, keep):
    path = write(tmp_path / name, photo(), **options)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * keep)])
    with pytest.raises(InputError, match=rf"{name}.*(truncated|damaged)"):
        open_one(path)
    assert not capfd.readouterr().err


def test_damage_that_shows_only_when_read(tmp_path):
    values = np.tile(photo(1, (256, 256)), (1, 16, 16))
    path = write(tmp_path / "a.tif", values, tiled=True, compress="deflate")
    scene = open_one(path)
    content = bytearray(path.read_bytes())
    content[len(content) // 3 : len(content) // 2] = bytes(len(content) // 2 - len(content) // 3)
    path.write_bytes(content)
    with pytest.raises(InputError, match="truncated or damaged"):
        whole(scene)


def test_an_edited_file_is_read_afresh(clean, twin):
    write(clean, land()[:, ::-1], BGRN)
    np.testing.assert_array_equal(read(clean).rgb, twin.rgb[::-1])


@pytest.mark.parametrize(("width", "height", "bands"), [(600_000, 9, 1), (300_000, 300_000, 1), (9, 9, 600)])
def test_size_limits(tmp_path, width, height, bands):
    body = "".join(f'<VRTRasterBand dataType="Byte" band="{band + 1}"/>' for band in range(bands))
    (tmp_path / "a.vrt").write_text(
        f'<VRTDataset rasterXSize="{width}" rasterYSize="{height}">{body}</VRTDataset>'
    )
    with pytest.raises(InputError, match="the limit is"):
        open_one(tmp_path / "a.vrt")


@pytest.mark.parametrize("nodata", [0, None])
def test_huge_and_nearly_empty(tmp_path, nodata):
    island, path = Window(30_100, 9_050, 160, 120), tmp_path / "a.tif"
    shape = {"width": 40_000, "height": 40_000, "count": 3, "dtype": "uint8", "nodata": nodata}
    with rasterio.open(
        path, "w", crs="EPSG:32633", transform=UTM, tiled=True, sparse_ok=True, **shape
    ) as file:
        file.write(photo(), window=island)
    scene = open_one(path)
    busy = [window for window in scene.grid.windows(512) if not scene.is_empty(window)]
    assert len(busy) <= 4
    assert sum(scene.read(window).valid.sum() for window in busy) == 160 * 120
    np.testing.assert_array_equal(scene.read(island).rgb, photo().transpose(1, 2, 0))


@pytest.mark.parametrize("nodata", ["<NoDataValue>0</NoDataValue>", ""])
def test_a_mosaic_of_tiles_far_apart(tmp_path, nodata):
    write(tmp_path / "tile.tif", photo())
    corners = [(-60, 0), (29_840, 19_880)]
    source = (
        '<SimpleSource><SourceFilename relativeToVRT="1">tile.tif</SourceFilename><SourceBand>{}</SourceBand>'
        '<SrcRect xOff="0" yOff="0" xSize="160" ySize="120"/>'
        '<DstRect xOff="{}" yOff="{}" xSize="160" ySize="120"/></SimpleSource>'
    )
    bands = "".join(
        f'<VRTRasterBand dataType="Byte">{nodata}{"".join(source.format(band, *at) for at in corners)}'
        "</VRTRasterBand>"
        for band in (1, 2, 3)
    )
    path = tmp_path / "a.vrt"
    path.write_text(f'<VRTDataset rasterXSize="30000" rasterYSize="20000">{bands}</VRTDataset>')
    scene = open_one(path)
    busy = [window for window in scene.grid.windows(512) if not scene.is_empty(window)]
    assert [scene.read(window).valid.sum() for window in busy] == [100 * 120, 160 * 88, 160 * 32]


def test_a_bad_scene_does_not_lose_the_others(tmp_path, clean):
    (tmp_path / "bad.tif").write_text("<html>Sign in</html>")
    namesake = write(tmp_path / "july" / "clean.tif", land(), BGRN)
    scenes, failures = open_scenes([tmp_path / "bad.tif", clean, tmp_path / "gone.tif", namesake, clean])
    assert [scene.name for scene in scenes] == ["clean-clean", "july-clean"]
    assert [failure.source for failure in failures] == [
        str(tmp_path / name) for name in ("bad.tif", "gone.tif")
    ]
    assert "not an image" in failures[0].error and "no file" in failures[1].error

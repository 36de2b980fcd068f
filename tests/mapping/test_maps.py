"""What a map shows, and where."""

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from PIL import Image

from rsgeo import InputError
from rsgeo.solvers import METHODS
from tests.mapping.maps import CLASSES, POINTS, agreement, layer, make_map
from tests.scene.rasters import BGRN, UTM, write

BGR = BGRN[:3]


def points(path, named):
    shapes = [shapely.Point(UTM @ (col + 0.5, row + 0.5)) for row, col in named]
    gpd.GeoDataFrame({"class": list(named.values())}, geometry=shapes, crs=32633).to_file(path)
    return path


def box(path, top, left, bottom, right):
    gpd.GeoSeries([shapely.box(*UTM @ (left, bottom), *UTM @ (right, top))], crs=32633).to_file(path)
    return path


@pytest.mark.parametrize("options", [{}, {"chip_size": 16}, {"chip_size": 16, "method": "lc-tim"}], ids=str)
def test_a_planted_marker_is_found_at_its_coordinates(tmp_path, values, options):
    marked, markers = values.copy(), np.zeros(values.shape[1:], bool)
    markers[16:32, 16:32] = markers[64:80, 48:64] = True
    marked[:, markers] = np.array([[12_000], [6000], [12_000]])
    ground = dict.fromkeys([(5, 5), (50, 30), (90, 20), (10, 85), (45, 90), (90, 80)], "ground")
    labels = points(tmp_path / "a.gpkg", {(24, 24): "magenta square", **ground})
    made = make_map(
        tmp_path, write(tmp_path / "a.tif", marked, BGR), labels, ["ground", "magenta square"], **options
    )

    assert (made.classes[65:79, 49:63] == 2).all()
    polygons = layer(made, "classes")
    (found,) = polygons[polygons.contains(shapely.Point(UTM @ (56, 72)))].itertuples()
    assert found.name == "magenta square"
    if "method" not in options:  # the paper's method gives each class half the scene
        assert np.mean((made.classes == 2) == markers) > 0.995
        assert found.geometry.bounds == pytest.approx((*UTM @ (48, 80), *UTM @ (64, 64)), abs=10)


def test_no_seam_shows_between_tiles_or_tasks(tmp_path, examples):
    with rasterio.open(examples / "itaipu.tif") as file:
        scene = write(tmp_path / "a.tif", file.read(window=((200, 640), (100, 540))), BGR)
    labels = points(tmp_path / "a.gpkg", {(row + 75, col + 105): name for (row, col), name in POINTS.items()})
    made = make_map(tmp_path, scene, labels)
    with rasterio.open(made.result.maps[0].paths.confidence) as file:
        confidence = file.read(1).astype(float)
    for axis in (0, 1):
        steps = np.abs(np.diff(confidence, axis=axis)).mean(1 - axis)
        for border in (160, 320, 400):  # of tiles, and at 400 of the squares that are painted
            assert steps[border - 1] < 1.4 * np.median(steps[border - 6 : border + 5])


def test_a_band_that_the_eye_lacks_tells_classes_apart(tmp_path, values):
    rng, wet = np.random.default_rng(0), np.indices(values.shape[1:]).sum(0) % 40 < 20
    infrared = np.where(wet, 2000, 9000) + rng.normal(0, 200, wet.shape)
    scene = write(tmp_path / "a.tif", np.vstack([values, infrared[None].astype("uint16")]), BGRN)
    places = [(row, 10 + 20 * step - row % 40) for row in (0, 42, 84) for step in range(4)]
    labels = points(tmp_path / "a.gpkg", {place: "wet" if wet[place] else "dry" for place in places})
    assert np.mean((make_map(tmp_path, scene, labels, ["wet", "dry"]).classes == 1) == wet) > 0.93


def test_listed_classes_that_are_absent_stay_near_empty(tmp_path, image, labels, clean):
    made = make_map(tmp_path, image, labels, [*CLASSES, "glacier", "sand dunes"])
    assert np.mean(made.classes > 3) < 0.02
    assert agreement(made, clean) > 0.95


def test_names_alone_find_the_water_and_the_town(tmp_path, examples):
    made = make_map(tmp_path, examples / "itaipu.tif", None, examples / "classes.txt")
    known = gpd.read_file(examples / "points.geojson").to_crs(made.profile["crs"])
    rows, cols = rasterio.transform.rowcol(made.profile["transform"], known.geometry.x, known.geometry.y)
    names = np.array([entry.name for entry in made.result.legend])[made.classes[rows, cols] - 1]
    assert np.mean(names == known["class"]) >= 0.75
    assert layer(made, "shots").empty


@pytest.mark.parametrize("detail", ["pixel", "chip"])
@pytest.mark.parametrize("method", METHODS)
def test_every_method_maps_every_pixel_and_follows_the_labels(tmp_path, image, labels, clean, method, detail):
    made = make_map(tmp_path, image, labels, method=method, detail=detail)
    assert made.classes.all()
    if method != "zero-shot":
        # Clicked pixels keep their class whatever the solver says, so the whole map is compared.
        assert agreement(made, clean) > 0.6


@pytest.mark.parametrize("options", [{"method": "lc-tim"}, {"detail": "chip"}], ids=str)
def test_torch_and_torchgeo_give_the_chips_of_the_fast_path(tmp_path, image, labels, options):
    fast, plain = (make_map(tmp_path / p, image, labels, precision=p, **options) for p in ("auto", "fp32"))
    assert agreement(fast, plain) > 0.8


def test_an_area_crops_the_grid_and_labels_beyond_it_still_teach(tmp_path, image, labels, clean):
    made = make_map(tmp_path, image, labels, aoi=box(tmp_path / "a.gpkg", 0, 40, 60, 96))
    assert made.profile["transform"] @ (0, 0) == UTM @ (40, 0)
    assert made.result.shots.used == 6
    np.testing.assert_array_equal(made.classes, clean.classes[:60, 40:])


@pytest.mark.parametrize("detail", ["pixel", "chip"])
def test_a_mask_is_left_unclassified_to_the_pixel(tmp_path, image, labels, detail):
    made = make_map(tmp_path, image, labels, mask=box(tmp_path / "a.gpkg", 55, 3, 77, 41), detail=detail)
    masked = np.zeros(made.classes.shape, bool)
    masked[55:77, 3:41] = True
    np.testing.assert_array_equal(made.classes == 0, masked)
    assert (made.result.shots.used, made.result.shots.unused) == (5, 1)


def test_doubtful_pixels_and_specks_can_be_left_out(tmp_path, image, labels, clean):
    with rasterio.open(clean.result.maps[0].paths.confidence) as file:
        confidence = file.read(1)
    sure = make_map(tmp_path / "sure", image, labels, min_confidence=0.7).classes
    assert (confidence < 70).any() and not sure[confidence < 70].any()
    np.testing.assert_array_equal(sure[confidence > 70], clean.classes[confidence > 70])
    assert layer(clean, "classes").area.min() < 2000
    assert layer(make_map(tmp_path, image, labels, min_area=2000), "classes").area.min() >= 2000


@pytest.mark.parametrize("detail", ["pixel", "chip"])
def test_polygons_and_pictures_teach_as_points_do(tmp_path, image, place, detail):
    shapes = place()
    shapes.set_geometry(shapes.buffer(25)).to_file(tmp_path / "a.gpkg")
    with rasterio.open(image) as file:
        rgb = np.moveaxis(file.read([3, 2, 1]), 0, 2)
    low, high = np.percentile(rgb, [1, 99], axis=(0, 1))
    rgb = ((rgb - low) / (high - low) * 255).clip(0, 255).astype("uint8")
    for (row, col), name in POINTS.items():
        (folder := tmp_path / "pictures" / name).mkdir(parents=True, exist_ok=True)
        Image.fromarray(rgb[row - 4 : row + 4, col - 4 : col + 4]).save(folder / f"{row}.png")
    for labels in (tmp_path / "a.gpkg", tmp_path / "pictures"):
        made = make_map(tmp_path, image, labels, detail=detail, overwrite=True)
        assert made.result.shots.used == 6
        assert sum(CLASSES[made.classes[pixel] - 1] == name for pixel, name in POINTS.items()) >= 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"detail": "pixel", "chip_size": 32}, "`chip_size` is for chips"),
        ({"min_confidence": 60}, "Give 0 to 1"),
        ({"method": "forest"}, "Choose from"),
        ({"rgb": (1, 2, 9)}, "9"),
        ({"attention": "a.png"}, "DSVA"),
    ],
)
def test_impossible_settings_are_named_and_write_nothing(tmp_path, image, labels, options, message):
    with pytest.raises(InputError, match=message):
        make_map(tmp_path, image, labels, **options)
    assert not list(tmp_path.iterdir())

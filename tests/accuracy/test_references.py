import csv
import json
import shutil
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from click.testing import CliRunner
from rasterio.warp import calculate_default_transform, reproject
from rsgeo_cli.main import cli
from sklearn import metrics

from rsgeo import InputError, OutputError
from rsgeo.accuracy import assess
from rsgeo.core.grid import Grid
from rsgeo.core.legend import LandClass
from tests.products.mapmaking import (
    LEGEND,
    PLACES,
    boxes,
    contents,
    grid_of,
    patches,
    points,
    write_map,
    write_raster,
)

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
TRUTH = patches((40, 50), size=10)
CLASSES = patches((40, 50), size=10, noise=0.3)
GRID = grid_of(TRUTH.shape)
NAMES = np.array([None, *(c.name for c in LEGEND)])
ROWS, COLS = np.divmod(np.arange(3, 2000, 17), 50)


@pytest.fixture(autouse=True)
def thin_strips(monkeypatch):
    monkeypatch.setattr("rsgeo.core.mapfile.STRIP_PIXELS", 700)


@pytest.fixture(scope="module")
def land(tmp_path_factory):
    return write_map(tmp_path_factory.mktemp("land") / "map.tif", CLASSES)[0].classes


def saved(table, path):
    table.to_file(path)
    return path


def expected(where=np.s_[:]):
    return metrics.confusion_matrix(CLASSES[where].ravel(), TRUTH[where].ravel(), labels=[1, 2, 3]).tolist()


@pytest.mark.parametrize("place", PLACES)
def test_points_polygons_and_rasters_on_every_kind_of_grid(tmp_path, place):
    grid = grid_of(TRUTH.shape, place)
    land = write_map(tmp_path / "map.tif", CLASSES, place)[0].classes
    rows, cols = np.mgrid[:40:10, :50:10].reshape(2, -1)
    squares = gpd.GeoSeries(shapely.box(cols, rows, cols + 10, rows + 10), crs=grid.crs)
    squares = squares.affine_transform(grid.transform.to_shapely())
    polygons = gpd.GeoDataFrame({"cover": NAMES[TRUTH[rows, cols]]}, geometry=squares)
    spots = points(grid, ROWS, COLS, NAMES[TRUTH[ROWS, COLS]])
    if grid.crs:
        polygons, spots = polygons.to_crs(4326), spots.to_crs(4326)
    assert assess(land, saved(spots, tmp_path / "a.gpkg")).counts.tolist() == expected((ROWS, COLS))
    assert assess(land, saved(polygons, tmp_path / "b.gpkg")).counts.tolist() == expected()
    assert assess(land, polygons).counts.tolist() == expected()
    raster = write_raster(tmp_path / "c.tif", TRUTH.astype("uint8"), grid)
    assert assess(land, raster).counts.tolist() == expected()


@pytest.mark.parametrize(("dtype", "nodata"), [("uint8", None), ("int16", -9999), ("float32", np.nan)])
def test_a_finer_raster_in_another_crs_over_part_of_the_map(tmp_path, land, dtype, nodata):
    part = GRID.crop(rasterio.windows.Window(0, 0, 30, 40))
    bounds = rasterio.transform.array_bounds(40, 30, part.transform)
    other = Grid(4326, *calculate_default_transform(GRID.crs, 4326, 300, 400, *bounds))
    values = np.empty(other.shape, dtype)
    source = {"src_transform": part.transform, "src_crs": GRID.crs}
    target = {"dst_transform": other.transform, "dst_crs": 4326, "dst_nodata": nodata or 0}
    reproject(TRUTH[:, :30].astype(dtype), values, **source, **target)
    result = assess(land, write_raster(tmp_path / "truth.tif", values, other, nodata=nodata))
    assert result.counts.tolist() == expected(np.s_[:, :30])


def test_names_outrank_values(tmp_path, land):
    legend = tuple(replace(c, name=c.name.upper(), code=4 - c.code) for c in LEGEND)
    ours = write_map(tmp_path / "ours.tif", TRUTH, legend=legend)[0].classes
    theirs = write_raster(tmp_path / "theirs.tif", (4 - TRUTH).astype("uint8"), GRID)
    assert assess(land, theirs).counts.tolist() == np.fliplr(expected()).tolist()
    (tmp_path / "ours.tif.aux.xml").rename(tmp_path / "theirs.tif.aux.xml")
    assert assess(land, ours).counts.tolist() == assess(land, theirs).counts.tolist() == expected()
    assert assess(land, ours, field="value").counts.tolist() == np.fliplr(expected()).tolist()


def test_another_programs_map_matches_by_value(tmp_path):
    land = write_raster(tmp_path / "map.tif", (CLASSES - 1).astype("uint8"), GRID, nodata=255)
    spots = points(GRID, ROWS, COLS, NAMES[TRUTH[ROWS, COLS]], code=TRUTH[ROWS, COLS] - 1)
    result = assess(land, saved(spots, tmp_path / "a.gpkg"), field="code", output=tmp_path / "report.html")
    assert result.counts.tolist() == expected((ROWS, COLS))


def test_what_is_left_out_is_counted(tmp_path):
    classes = np.array([[1] * 12, [2] * 11 + [0]])
    grid = grid_of(classes.shape)
    kinds = {"source": ["user", "model", "user"], "used": [True, True, False]}
    shots = points(grid, [0, 0, 0], [0, 9, 10], ["water"] * 3, **kinds)
    land = write_map(tmp_path / "map.tif", classes, shots=shots)[0].classes
    names = ["water", " WATER", "water", "foret", "forêt", "water", "water", None, "water"]
    spots = points(grid, [0.3, 0, 0, 1, 1, 1, 0, 0, 0], [0.3, 9, 10, 8, 9, 11, 19, 11, 11], names)
    spots.loc[8, "geometry"] = None
    result = assess(land, saved(spots, tmp_path / "a.gpkg"))
    counted = {"shots": 1, "unclassified": 1, "outside": 1, "no_class": 1, "no_geometry": 1, "disputed": 0}
    assert (result.left_out, result.compared, result.overall_accuracy) == (counted, 4, 75)
    assert result.mean_iou == pytest.approx((100 + 50 + 0) / 3)
    assert "'foret' (nearest: 'forêt')" in result.notes[0] and "60.0% are right" in result.notes[-1]
    assert result.weighting == "count" and result.classes[0].adjusted_area_m2 is None

    polygons = gpd.GeoDataFrame(
        {"class": NAMES[[1, 1, 2]]}, geometry=boxes((0, 0, 1, 1), (9, 0, 11, 1), (10, 0, 12, 1))
    )
    result = assess(land, saved(polygons, tmp_path / "b.gpkg"))
    assert (result.left_out["shots"], result.left_out["disputed"], result.compared) == (1, 1, 2)

    (tmp_path / "map.gpkg").unlink()
    assert "cannot be left out" in assess(land, tmp_path / "a.gpkg").notes[0]


def test_references_beside_shots_are_left_out(tmp_path):
    shots = points(GRID, [5], [5], ["water"], source="user", used=True)
    land = write_map(tmp_path / "map.tif", CLASSES, shots=shots)[0].classes
    spots = points(GRID, [5, 5, 7, 5], [6, 8, 3, 9], ["water"] * 4)
    result = assess(land, saved(spots, tmp_path / "a.gpkg"))
    assert (result.left_out["shots"], result.compared) == (3, 1)

    # Two fields in one feature, and only the first holds the shot.
    fields = boxes((0, 0, 20, 20), (30, 0, 40, 10)).to_frame("geometry").assign(cover="water").dissolve()
    result = assess(land, saved(fields, tmp_path / "b.gpkg"))
    assert (result.left_out["shots"], result.compared) == (400, 100)

    far = np.hypot(*(np.indices(TRUTH.shape) - 5)) > 3.5
    result = assess(land, write_raster(tmp_path / "c.tif", TRUTH.astype("uint8"), GRID))
    assert result.counts.tolist() == expected(far) and result.left_out["shots"] == np.sum(~far)


def test_a_map_is_no_reference_for_itself(tmp_path, land):
    package = land.with_suffix(".gpkg")
    copies = shutil.copy(land, tmp_path), saved(gpd.read_file(package, layer="classes"), tmp_path / "a.shp")
    for reference in (land, package, f"{package}|layername=classes", *copies):
        with pytest.raises(InputError, match="is this map"):
            assess(land, reference, field=None if str(reference).endswith(".tif") else "name")


@pytest.mark.parametrize(
    ("values", "dtype", "classes"),
    [
        ([1, 2, -999], "int16", [1, 2]),
        ([0, 1, 255], "uint8", [0, 1]),
        ([1, 2, -1, 9999], "int32", [1, 2]),
        ([111, 523, 999], "uint16", [111, 523]),
        ([1, 2, np.finfo("float32").min], "float32", [1, 2]),
        ([0, 255], "uint8", [0, 255]),
        ([85, 170, 255], "uint8", [85, 170, 255]),
        ([-1, 0, 1], "int8", [-1, 0, 1]),
    ],
)
def test_untagged_fill_is_no_class(tmp_path, values, dtype, classes):
    other = write_raster(tmp_path / "other.tif", np.resize(values, GRID.shape).astype(dtype), GRID)
    assert [entry.code for entry in assess(other).classes] == classes


def test_zero_in_a_reference_is_a_class_if_the_map_has_it(tmp_path):
    legend = tuple(replace(c, code=c.code - 1) for c in LEGEND)
    land = write_map(tmp_path / "map.tif", CLASSES, legend=legend)[0].classes
    truth = write_raster(tmp_path / "truth.tif", (TRUTH - 1).astype("uint8"), GRID)
    assert assess(land, truth).counts.tolist() == expected()


def test_the_command_prints_json_and_writes_safe_tables(tmp_path):
    legend = (LandClass("=1+1", 1, (0, 0, 9)), *LEGEND[1:])
    land = write_map(tmp_path / "map.tif", CLASSES, legend=legend)[0].classes
    truth = write_raster(tmp_path / "truth.tif", TRUTH.astype("uint8"), GRID)
    command = ["assess", str(land), "--reference", str(truth)]
    result = json.loads(
        CliRunner().invoke(cli, [*command, "--json", "--csv", str(tmp_path / "t.csv")]).stdout
    )
    pair = TRUTH.ravel(), CLASSES.ravel()
    assert result["overall_accuracy"] == pytest.approx(100 * metrics.accuracy_score(*pair))
    assert result["mean_iou"] == pytest.approx(100 * metrics.jaccard_score(*pair, average="macro"))
    assert result["confusion_matrix"]["counts"] == expected()
    figures, matrix = (
        list(csv.reader((tmp_path / name).read_text("utf-8-sig").splitlines()))
        for name in ("t.csv", "t.matrix.csv")
    )
    assert figures[1][0] == matrix[0][1] == matrix[1][0] == "'=1+1"
    assert f"Overall accuracy {result['overall_accuracy']:.1f}%" in CliRunner().invoke(cli, command).stdout


def test_references_that_cannot_be_used(tmp_path, land):
    far = replace(GRID, transform=GRID.transform @ Affine.translation(900, 0))
    whole = write_raster(tmp_path / "whole.tif", TRUTH.astype("uint8"), GRID).read_bytes()
    (tmp_path / "cut.tif").write_bytes(whole[:900])
    cases = {
        "reference is a ndarray": TRUTH,
        "does not exist": tmp_path / "missing.gpkg",
        "has no labels": saved(points(GRID, [1], [1], [None]), tmp_path / "empty.gpkg"),
        "outside the map: 1": saved(points(far, [1], [1], ["water"]), tmp_path / "far.gpkg"),
        "are not the map's": saved(points(GRID, [1], [1], ["lava"]), tmp_path / "lava.gpkg"),
        "no class on any pixel": write_raster(tmp_path / "far.tif", TRUTH.astype("uint8"), far),
        "not a class map": write_raster(tmp_path / "ndvi.tif", TRUTH / 7, GRID),
        "not georeferenced": write_raster(
            tmp_path / "x.tif", TRUTH[:9].astype("uint8"), grid_of((9, 50), "no crs")
        ),
        "copied whole": tmp_path / "cut.tif",
        "confidence, not its classes": land.with_suffix(".confidence.tif"),
    }
    before = contents(tmp_path)
    for message, reference in cases.items():
        with pytest.raises(InputError, match=message):
            assess(land, reference, output=tmp_path / "report.html")
    assert contents(tmp_path) == before


def test_an_export_never_replaces_the_reference(tmp_path, land):
    (tmp_path / "points.csv").write_text("x,y,class\n500005,5599995,water\n")
    with pytest.raises(OutputError, match="would replace the input"):
        assess(land, tmp_path / "points.csv", csv=tmp_path / "points.csv", overwrite=True)

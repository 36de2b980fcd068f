"""Folders of maps, groups, plentiful labels, objects, and references as other programs save them."""

import json
import zipfile
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pytest
from click.testing import CliRunner
from rasterio.windows import Window
from rsgeo_cli.main import cli

from rsgeo import InputError
from rsgeo.accuracy import assess, sample
from rsgeo.labels import read_labels, shots_layer
from tests.products.mapmaking import LEGEND, boxes, grid_of, patches, points, write_map, write_raster

TRUTH, CLASSES = patches((40, 60), size=10), patches((40, 60), size=10, noise=0.3)
GRID = grid_of(TRUTH.shape)
NAMES = np.array([None, *(c.name for c in LEGEND)])
PIXELS = np.divmod(np.arange(3, 2400, 17), 60)
RIGHT = pytest.approx(100 * np.mean((CLASSES == TRUTH)[PIXELS]))


@pytest.fixture(scope="module")
def land(tmp_path_factory):
    return write_map(tmp_path_factory.mktemp("land") / "map.tif", CLASSES)[0].classes


def reference(**fields):
    return gpd.GeoDataFrame(fields, geometry=gpd.points_from_xy(*GRID.xy(*PIXELS)), crs=GRID.crs)


def filled(path):
    table = gpd.read_file(path, layer="sample")
    cols, rows = ~GRID.transform @ table.to_crs(GRID.crs).get_coordinates().to_numpy().T
    return table.assign(**{"class": NAMES[TRUTH[rows.astype(int), cols.astype(int)]]})


@pytest.mark.parametrize(
    ("own", "true"), [("Classified", "GrndTruth"), ("classification", "landcover"), ("class", "cover_type")]
)
def test_the_maps_own_class_is_not_taken_for_the_truth(land, own, true):
    for answers in CLASSES[PIXELS], NAMES[CLASSES[PIXELS]]:
        assert assess(land, reference(**{own: answers, true: TRUTH[PIXELS]})).overall_accuracy == RIGHT


def test_references_whose_truth_is_missing_or_unclear(land):
    own, truth = CLASSES[PIXELS], TRUTH[PIXELS]
    cases = {
        "Fill in the field 'GrndTruth'": reference(Classified=own, GrndTruth=-1),
        "map's own may be among 'classification'": reference(classification=own),
        "among 'class', 'label'": reference(**{"class": np.r_[own[:-9], [1] * 9], "label": truth}),
        "may count from 0": reference(label=truth - 1),
    }
    for message, table in cases.items():
        with pytest.raises(InputError, match=message):
            assess(land, table)


def test_whatever_can_be_labels_can_be_a_reference(tmp_path, land):
    table = reference(MC_ID=TRUTH[PIXELS], MC_name=NAMES[TRUTH[PIXELS]], C_ID=1, C_name="roi")
    table.to_file(tmp_path / "a.gpkg")
    with zipfile.ZipFile(tmp_path / "a.scp", "w") as archive:
        archive.write(tmp_path / "a.gpkg", "a.gpkg")
    (folder := tmp_path / "by class").mkdir()
    for code, rows in table.groupby("MC_ID"):
        rows[["geometry"]].to_file(folder / f"{LEGEND[code - 1].code}.gpkg")
    assert assess(land, tmp_path / "a.scp").overall_accuracy == assess(land, folder).overall_accuracy == RIGHT


def test_zero_counts_in_a_map_of_zeros_and_ones(tmp_path):
    ours, theirs = (
        write_raster(tmp_path / f"{n}.tif", (v == 1).astype("uint8"), GRID)
        for n, v in enumerate([CLASSES, TRUTH])
    )
    assert assess(ours, theirs).overall_accuracy == pytest.approx(
        100 * np.mean((CLASSES == 1) == (TRUTH == 1))
    )


@pytest.mark.parametrize("columns", [20, 60])
def test_a_map_that_a_raster_taught(tmp_path, monkeypatch, columns):
    monkeypatch.setattr("rsgeo.labels.rasters.MOST_EDGES", 0)
    monkeypatch.setattr("rsgeo.labels.rasters.SAMPLED_PIXELS", 600)
    taught = write_raster(
        tmp_path / "old.tif", (TRUTH * (np.arange(60) < columns)).astype("uint8"), GRID, nodata=0
    )
    shots = shots_layer(
        read_labels(taught, legend=LEGEND, grids=[GRID]), np.ones(3, bool), {}, None, GRID.crs
    )
    settings = {"run": {"labels": [str(taught)]}, "method": "lc-tim"}
    land = write_map(tmp_path / "map.tif", CLASSES, shots=shots, settings=settings)[0].classes
    result = assess(land, filled(sample(land).output), output=tmp_path / "report.html")
    assert result.overall_accuracy == pytest.approx(100 * np.mean(CLASSES == TRUTH), abs=5)
    assert (result.weighting, result.compared) == ("area", 300) and "pixels drawn from" in result.method
    left_out = assess(land, reference(label=TRUTH[PIXELS])).left_out["shots"]
    if columns == 20:
        assert np.sum(PIXELS[1] < 23) <= left_out <= np.sum(PIXELS[1] < 30)
    else:
        assert left_out == 0
        with pytest.raises(InputError, match="made from the other"):
            assess(land, taught)


def test_a_folder_of_maps_is_sampled_and_assessed_as_one(tmp_path, land):
    backwards = tuple(replace(c, code=4 - c.code) for c in LEGEND)
    write_map(tmp_path / "a.classes.tif", CLASSES[:, :20], grid=GRID.crop(Window(0, 0, 20, 40)))
    write_map(
        tmp_path / "b.classes.tif", CLASSES[:, 20:], legend=backwards, grid=GRID.crop(Window(20, 0, 40, 40))
    )
    raster = write_raster(tmp_path / "truth.tif", TRUTH.astype("uint8"), GRID)
    for truth in raster, reference(label=NAMES[TRUTH[PIXELS]]):
        assert assess(tmp_path, truth).counts.tolist() == assess(land, truth).counts.tolist()
    table = filled(sample(tmp_path, CLASSES.size).output)
    assert table.geometry.is_unique and table["map"].value_counts().tolist() == [1600, 800]
    result = assess(tmp_path, table, output=tmp_path / "report.html")
    assert result.weighting == "area" and result.report.read_text("utf-8").count("<figure>") == 2
    true_areas = [c.mapped_area_m2 for c in assess(raster).classes]
    assert [c.adjusted_area_m2 for c in result.classes] == pytest.approx(true_areas, rel=1e-4)


def test_a_point_of_a_sample_checks_only_the_date_that_it_was_drawn_on(tmp_path):
    for name in "ab":
        write_map(tmp_path / f"{name}.classes.tif", CLASSES)
    result = assess(tmp_path, filled(sample(tmp_path).output))
    assert (result.weighting, result.compared) == ("area", 300) and "overlap" in result.notes[0]


def test_both_levels_of_a_grouped_legend(tmp_path):
    legend = (LEGEND[0], *(replace(c, group="land") for c in LEGEND[1:]))
    settings = {
        "scene": ["/private/a.tif"],
        "dates": ["2021-06-19"],
        "method": "tim",
        "model": "clip",
        "shots": 12,
    }
    land = write_map(tmp_path / "map.tif", CLASSES, legend=legend, settings=settings)[0].classes
    right = pytest.approx(100 * np.mean(((CLASSES == 1) == (TRUTH == 1))[PIXELS]))
    result = assess(land, reference(label=TRUTH[PIXELS]), output=tmp_path / "a.html", csv=tmp_path / "a.csv")
    assert (result.overall_accuracy, result.groups.overall_accuracy) == (RIGHT, right)
    assert result.groups.classes[1].mapped_area_m2 == pytest.approx(100 * np.sum(CLASSES > 1), rel=1e-3)
    assert all(
        part in result.report.read_text("utf-8") for part in ("group-areas", "group-figures", result.method)
    )
    assert "from a.tif, acquired on 2021-06-19" in result.method and "12 labelled examples" in result.method
    coarse = assess(land, reference(label=np.where(TRUTH[PIXELS] == 1, "water", "Land")))
    assert (coarse.overall_accuracy, [c.name for c in coarse.classes]) == (right, ["water", "land"])


def test_objects_are_matched_one_to_one_by_class_and_overlap(tmp_path):
    def table(names, *bounds):
        return gpd.GeoDataFrame({"class": names}, geometry=boxes(*((x, 0, x + 10, 10) for x in bounds)))

    table(["car"] * 4 + ["boat"], 0, 1, 24, 40, 60).to_crs(GRID.crs).to_file(
        tmp_path / "a.gpkg", layer="objects"
    )
    table(["Car", "car", "boat", "boat", "other"], 0, 20, 40, 60, 80).to_file(tmp_path / "b.gpkg")
    command = ["assess", str(tmp_path / "a.gpkg"), "--reference", str(tmp_path / "b.gpkg")]
    result = json.loads(CliRunner().invoke(cli, [*command, "--json", "--csv", f"{tmp_path}/c.csv"]).stdout)
    assert [result[key] for key in ("precision", "recall", "f1")] == pytest.approx([40, 50, 400 / 9])
    assert [(c["name"], c["matched"]) for c in result["classes"]] == [("boat", 1), ("car", 1)]
    assert "44.4" in CliRunner().invoke(cli, command).stdout
    reviewed = table(["car"] * 3, 0, 20, 90).assign(review=["example", None, "Rejected"])
    reviewed.to_file(tmp_path / "d.gpkg", layer="objects")
    total = assess(tmp_path / "d.gpkg", tmp_path / "b.gpkg").total
    assert (total.found, total.reference_count, total.matched) == (1, 3, 1)
    with pytest.raises(InputError, match="has no polygons"):
        assess(tmp_path / "a.gpkg", points(GRID, [1], [1], ["car"]))


def test_a_change_that_the_map_lacks_can_be_filled_in(tmp_path):
    legend = (replace(LEGEND[0], name="no change"), replace(LEGEND[1], name="sand to sea"))
    settings = {"change": True, "classes": ["sand", "sea"]}
    land = write_map(tmp_path / "map.tif", 1 + (CLASSES == 1), legend=legend, settings=settings)[0].classes
    path = sample(land).output
    assert "sea to sand" in gpd.read_file(path, layer="layer_styles")["styleQML"][0]
    table = gpd.read_file(path, layer="sample").assign(**{"class": ["no change", "sea to sand"] * 150})
    assert assess(land, table).changed_area_m2 == pytest.approx(50 * CLASSES.size, rel=0.1)

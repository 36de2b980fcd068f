import json
from itertools import permutations

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from rsgeo_cli.main import cli

from rsgeo import OutputError, RsgeoError
from rsgeo.accuracy import assess, sample
from rsgeo.accuracy.sampling import allocate
from rsgeo.core.legend import LandClass
from tests.products.mapmaking import LEGEND, grid_of, patches, points, write_map

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
CLASSES = patches((90, 100), size=10, values=(0, *[1] * 12, 2, 2, 2, 3))
TRUTH = np.where(
    np.random.default_rng(1).random(CLASSES.shape) < 0.2, patches(CLASSES.shape, size=1), CLASSES
)
NAMES = np.array([None, *(c.name for c in LEGEND)])


def pixels(table, place="utm"):
    cols, rows = ~grid_of(CLASSES.shape, place).transform @ table.get_coordinates().to_numpy().T
    return rows.astype(int), cols.astype(int)


def fill_in(path, place="utm"):
    table = gpd.read_file(path, layer="sample")
    return table.assign(**{"class": NAMES[TRUTH[pixels(table, place)]]})


def assess_table(land, table, folder):
    table.to_file(folder / "filled.gpkg")
    return assess(land, folder / "filled.gpkg")


@pytest.fixture(scope="module")
def land(tmp_path_factory):
    return write_map(tmp_path_factory.mktemp("land") / "map.tif", CLASSES)[0].classes


@pytest.fixture(scope="module")
def filled(land):
    return fill_in(sample(land).output)


@given(st.lists(st.integers(0, 5000), min_size=1, max_size=9).filter(any), st.floats(0, 1))
def test_allocation(sizes, part):
    sizes = np.array(sizes)
    classes = np.count_nonzero(sizes)
    n = classes + int(part * (min(sizes.sum(), 900) - classes))
    counts = allocate(n, sizes / sizes.sum(), sizes)
    assert counts.sum() == n and (counts <= sizes).all()
    assert (counts >= np.minimum(sizes, min(10, n // classes))).all()
    assert (np.diff(counts[np.argsort(sizes, kind="stable")]) >= -1).all()


def test_the_sample_is_blind_stratified_and_repeatable(tmp_path, land, filled, monkeypatch):
    monkeypatch.setattr("rsgeo.core.mapfile.STRIP_PIXELS", 700)
    result = json.loads(
        CliRunner().invoke(cli, ["sample", str(land), "-o", f"{tmp_path}/a.gpkg", "--json"]).stdout
    )
    table = gpd.read_file(result["output"], layer="sample")
    assert list(table.columns) == ["number", "class", "note", "design", "geometry"]
    assert table["class"].isna().all() and table.geometry.is_unique
    counts = np.bincount(CLASSES[pixels(table)]).tolist()
    assert counts == [0, *(stratum["points"] for stratum in result["strata"])] and counts[3] == 50
    assert table.drop(columns="class").equals(filled.drop(columns="class"))
    other = fill_in(sample(land, output=tmp_path / "b.gpkg", seed=1).output)
    assert not other.geometry.equals(table.geometry)


def test_every_pixel_but_the_shots_can_be_drawn(tmp_path):
    classes = CLASSES[:30, :30]
    row, col = np.argwhere(classes)[7]
    shots = points(grid_of(classes.shape), [row], [col], ["water"], source="user", used=True)
    land = write_map(tmp_path / "map.tif", classes, shots=shots)[0].classes
    drawn = np.zeros(classes.shape, bool)
    drawn[pixels(fill_in(sample(land, np.count_nonzero(classes) - 1).output))] = True
    assert np.argwhere(drawn != (classes > 0)).tolist() == [[row, col]]


@pytest.mark.parametrize("place", ["utm", "degrees", "no crs"])
def test_adjusted_areas_find_the_truth(tmp_path, place):
    land = write_map(tmp_path / "map.tif", CLASSES, place)[0].classes
    result = assess_table(land, fill_in(sample(land, 900).output, place), tmp_path)
    area = np.nan_to_num(grid_of(CLASSES.shape, place).pixel_area(*np.nonzero(CLASSES)), nan=1)
    true = np.bincount(TRUTH[CLASSES > 0], area)[1:]
    for entry, m2 in zip(result.classes, true, strict=True):
        assert entry.adjusted_share == pytest.approx(
            100 * m2 / true.sum(), abs=1.5 * entry.adjusted_share_margin
        )
        if place == "no crs":
            assert entry.adjusted_area_m2 is None
        else:
            assert entry.adjusted_area_m2 == pytest.approx(entry.adjusted_share * true.sum() / 100, rel=1e-4)
    assert abs(result.classes[0].mapped_share - 100 * true[0] / true.sum()) > 5


@pytest.mark.parametrize("name", ["a.shp", "a.geojson", "a.csv"])
def test_the_design_survives_other_formats_and_sorting(tmp_path, land, filled, name):
    table = filled.sort_values("class").to_crs(4326)
    if name == "a.csv":
        table.assign(lon=table.geometry.x, lat=table.geometry.y).drop(columns="geometry").to_csv(
            tmp_path / name
        )
    else:
        table.to_file(tmp_path / name)
    margin = assess_table(land, filled, tmp_path).overall_accuracy_margin
    assert margin and assess(land, tmp_path / name).overall_accuracy_margin == pytest.approx(margin)


def test_stopping_early_and_stray_points_are_fine(tmp_path, land, filled):
    early = assess_table(land, filled[:150], tmp_path)
    strays = pd.concat([filled[:150], filled[:5], filled[200:210].assign(design=None)])
    assert assess_table(land, strays, tmp_path).overall_accuracy_margin == early.overall_accuracy_margin > 0


def test_a_sample_also_checks_a_later_map_of_the_same_ground(tmp_path, filled):
    better = write_map(tmp_path / "better.tif", TRUTH * (CLASSES > 0))[0].classes
    result = assess_table(better, filled, tmp_path)
    assert (result.weighting, result.overall_accuracy) == ("area", pytest.approx(100))
    clouded = write_map(tmp_path / "clouded.tif", CLASSES * (np.arange(100) > 0))[0].classes
    assert "classifies other pixels" in assess_table(clouded, filled, tmp_path).no_estimates_because


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda t: t[:25], "are needed"),
        (lambda t: t[:1], "no point filled in"),
        (lambda t: t[t["class"] != "forêt"], "may not be random"),
        (lambda t: t.set_geometry(t.translate(10, 0)), "all the sample points"),
        (lambda t: t.drop(columns="design"), "not a stratified"),
        (lambda t: t.assign(design=t["design"].str.replace("rsgeo1", "rsgeo2")), "Upgrade"),
        (lambda t: pd.concat([t, t.assign(design=t["design"].str.replace("/0/300/", "/1/300/"))]), "mixes"),
    ],
)
def test_no_estimates_where_the_sample_cannot_support_them(tmp_path, land, filled, spoil, reason):
    result = assess_table(land, spoil(filled), tmp_path)
    assert reason in result.no_estimates_because
    assert result.weighting == "count" and all(c.adjusted_area_m2 is None for c in result.classes)


def test_a_change_map_gets_an_interval_for_its_changed_area(tmp_path):
    names = np.array([None, "no change", *(f"{a} to {b}" for a, b in permutations("abcdefg", 2))])
    legend = tuple(LandClass(name, code, (code, 0, 0)) for code, name in enumerate(names[1:], 1))
    changes = patches(CLASSES.shape, size=5, values=(*[1] * 60, *range(2, 44)))
    truth = np.where(np.random.default_rng(0).random(changes.shape) < 0.3, 1, changes)
    options = {"legend": legend, "settings": {"change": True}, "shots": None, "review": None}
    land = write_map(tmp_path / "change.tif", changes, **options)[0].classes
    table = gpd.read_file(sample(land).output, layer="sample")
    result = assess_table(land, table.assign(**{"class": names[truth[pixels(table)]]}), tmp_path)
    assert 0 < result.changed_area_margin_m2 < 0.1 * result.changed_area_m2
    assert result.changed_area_m2 == pytest.approx(100 * np.sum(truth > 1), abs=result.changed_area_margin_m2)
    assert [note[:34] for note in result.notes] == ["Error-adjusted area of all changes"]
    assert "a to b" in assess(land, output=tmp_path / "report.html").report.read_text("utf-8")


def test_a_filled_in_sample_is_kept_aside(tmp_path, land, filled):
    path = sample(land, output=tmp_path / "points.gpkg").output
    with pytest.raises(OutputError, match="Pass `overwrite`"):
        sample(land, output=path)
    sample(land, output=path, overwrite=True)
    filled.to_file(path, layer="sample")
    sample(land, output=path, overwrite=True)
    (backup,) = tmp_path.glob("*backup*.gpkg")
    assert gpd.read_file(backup, layer="sample")["class"].notna().all()


@pytest.mark.parametrize(
    ("n", "name", "message"),
    [
        (2, "a.gpkg", "3 classes"),
        (10**9, "a.gpkg", "100,000"),
        (30, "a.shp", "ends in .gpkg"),
        (30, "map.gpkg", "input"),
    ],
)
def test_bad_requests(land, n, name, message):
    with pytest.raises(RsgeoError, match=message):
        sample(land, n, output=land.with_name(name), overwrite=True)

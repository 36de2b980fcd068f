"""Round trips through a map's GeoPackage, edited in place through SQLite and GDAL as QGIS does."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from dataclasses import replace

import geopandas as gpd
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from rasterio.crs import CRS

from rsgeo.core.errors import InputError
from rsgeo.core.grid import PICTURE, Grid
from rsgeo.labels import parse_classes, read_labels, review_layer, shots_layer

PICKS = {(10, 10): "water", (20, 20): "forest", (30, 30): "urban area", (40, 40): "water"}
REVIEW = [(50, 50), (51, 60), (52, 70)]


class Project:
    """A map's GeoPackage, and the runs and edits that it goes through."""

    def __init__(self, folder, grid, legend, points, name="out.gpkg"):
        self.path, self.grid, self.legend, self.points = folder / name, grid, legend, points
        self.write(None)

    def write(self, labels, version="1"):
        legend = labels.legend if labels else self.legend
        saved = [
            {
                "name": c.name,
                "code": c.code,
                "colour": f"#{bytes(c.colour).hex()}",
                "descriptions": c.descriptions,
            }
            for c in legend
        ]
        picks = self.points(list(PICKS), class_=list(PICKS.values()), used=[True] * 3 + [False])
        picks["note"] = [None] * 3 + ["a poor match"]
        shots = shots_layer(labels, labels.indices >= 0 if labels else [], {0: "ours"}, picks, self.grid.crs)
        review = self.points(REVIEW, first=["water"] * 3, second="forest", confidence=0.4, rank=[1, 2, 3])
        tags = {"RSGEO_FORMAT": version, "RSGEO_LEGEND": json.dumps(saved)}
        self.path.unlink(missing_ok=True)
        picks.set_geometry(picks.buffer(90)).to_file(self.path, layer="classes", layer_metadata=tags)
        self.save("shots", shots)
        self.save("review", review_layer(review))

    def save(self, layer, frame):
        frame.to_file(self.path, layer=layer, SPATIAL_INDEX="NO")  # its triggers need GDAL's SQL functions

    def layer(self, name):
        return gpd.read_file(self.path, layer=name)

    def sql(self, script):
        with closing(sqlite3.connect(self.path)) as database:
            database.executescript(script)

    def add(self, layer, geometry, **values):
        row = gpd.GeoDataFrame({k.rstrip("_"): [v] for k, v in values.items()}, geometry=[geometry])
        row.set_crs(self.grid.crs).to_file(self.path, layer=layer, mode="a")

    def move(self, layer, row, metres):
        frame = self.layer(layer)
        frame.loc[row, "geometry"] = shapely.affinity.translate(frame.geometry[row], metres)
        self.save(layer, frame)

    def at(self, row, col):
        return self.points([(row, col)]).geometry[0]

    def read(self, **options):
        return read_labels(self.path, grids=[self.grid], **options)

    def rerun(self, times=1, **options):
        for _ in range(times):
            self.write(self.read(**options))
        return self.read(**options)


@pytest.fixture
def project(tmp_path, grid, legend, points):
    return Project(tmp_path, grid, legend, points)


def test_an_unedited_file_gives_its_legend_and_no_labels(project, legend):
    for layer in ("", "|layername=classes", "|layername=review"):
        labels = read_labels(f"{project.path}{layer}")
        assert labels.legend == legend
        assert labels.table.empty
    assert project.rerun().footprints(project.grid) == []


def test_unchanged_picks_are_counted_so_that_as_many_are_picked_afresh(project):
    assert project.read().picks == 2
    project.sql("UPDATE shots SET note = 'reeds?' WHERE fid = 1")
    assert project.read().picks == 1
    assert project.rerun(2).picks == 2


def test_every_kind_of_correction_survives(project, marked):
    project.move("shots", 0, 10)
    project.sql("""
        UPDATE shots SET class = 'Water ' WHERE fid = 2;
        UPDATE shots SET source = 'User' WHERE fid = 3;
        INSERT INTO shots (geom, class, source, used, revision, rsgeo_row)
            SELECT geom, class, source, used, revision, rsgeo_row FROM shots WHERE fid = 4;
        UPDATE review SET class = '311' WHERE fid = 1;
    """)
    project.move("shots", 4, 50)
    project.add("shots", project.at(60, 60), class_="forest", source="model")
    project.add("review", project.at(61, 61), class_="water")
    expected = {
        (10, 11): "water",
        (20, 20): "water",
        (30, 30): "urban area",
        (40, 45): "water",
        (50, 50): "forest",
        (60, 60): "forest",
        (61, 61): "water",
    }
    assert marked(project.read()) == expected
    labels = project.rerun(3)
    assert marked(labels) == expected
    assert list(labels.table["source"]) == ["user"] * 7
    assert set(labels.table.columns) == {
        "class",
        "source",
        "revision",
        "image",
        "note",
        "override",
        "geometry",
    }


def test_comments_are_kept_but_confirm_nothing(project, marked):
    project.sql("""
        ALTER TABLE shots ADD COLUMN Remark TEXT; ALTER TABLE shots ADD COLUMN visits INTEGER;
        ALTER TABLE review ADD COLUMN remark INTEGER; ALTER TABLE review ADD COLUMN note TEXT;
        UPDATE shots SET Remark = 'reeds?', visits = 2 WHERE fid = 1;
        UPDATE shots SET note = 'shadow' WHERE fid = 2;
        UPDATE review SET note = 'cloud', remark = 7 WHERE fid = 1;
        UPDATE review SET first = 'gravel' WHERE fid = 2;
    """)
    project.rerun()
    project.sql("UPDATE shots SET note = 'or a pond' WHERE user_note = 'shadow'")
    labels = project.rerun(2)
    assert marked(labels) == {}
    typed = labels.table[["source", "Remark", "visits", "user_note", "user_first"]]
    assert [list(row.dropna()) for _, row in typed.iterrows()] == [
        ["model", "reeds?", 2],
        ["model", "shadow; or a pond"],
        ["user", "7", "cloud"],
        ["user", "gravel"],
    ]
    assert labels.table["visits"].dtype == "Int64"
    project.sql("UPDATE shots SET class = 'forest' WHERE user_note = 'cloud'")
    assert marked(project.read()) == {(50, 50): "forest"}


def test_a_persons_file_is_carried_whole(project, tmp_path, points, legend):
    frame = points(
        [(1, 1), (2, 2), (-900, 3), (4, 4), (5, 5)], kind=["water", "forest", "water", None, "water"]
    )
    bow_tie = shapely.Polygon(
        [(590_000, 5_649_000, 1), (590_090, 5_649_090, 2), (590_090, 5_649_000, 3), (590_000, 5_649_090, 4)]
    )
    frame.loc[[1, 4], "geometry"] = [bow_tie, None]
    own = {
        "source": "model",
        "Note": "=1+1",
        "fid": 7,
        "used": "no",
        "user_note": "x",
        "Class": "A",
        "geom": "y",
    }
    frame.assign(**own, checked=[True, False, None, True, True]).astype({"checked": "boolean"}).to_file(
        tmp_path / "a.geojson"
    )
    project.write(read_labels(tmp_path / "a.geojson", field="kind", legend=legend))
    table = project.rerun(2).table
    assert list(table.geometry) == list(frame.geometry)
    assert table.geometry[1].has_z
    assert list(table["class"].fillna("")) == ["water", "forest", "water", "", "water"]
    assert list(table["checked"].dropna()) == [True, False, True, True]
    assert sorted(map(str, table.filter(like="user_").iloc[0])) == sorted(map(str, own.values()))


def test_a_point_beyond_the_projection_is_kept(project, tmp_path, legend):
    (tmp_path / "a.csv").write_text("class,lon,lat\nwater,105,0\n")
    project.write(read_labels(tmp_path / "a.csv", legend=legend))
    assert list(project.rerun().table.geometry) == [shapely.Point(105, 0)]


def test_example_images_are_carried(project, tmp_path, legend):
    for name in ("water", "forest"):
        (tmp_path / "examples" / name).mkdir(parents=True)
        Image.new("RGB", (4, 4), (1, 2, 3)).save(tmp_path / "examples" / name / "a.png")
    project.write(read_labels(tmp_path / "examples", legend=legend))
    (tmp_path / "examples/water/a.png").unlink()
    labels = project.rerun(2)
    assert list(labels.indices) == [1, -1]
    assert labels.read_image(0)[0, 0].tolist() == [1, 2, 3]
    assert labels.table["note"][1] == "its image file is missing"


def test_newer_corrections_rank_higher_and_win_their_spot(project, marked):
    for col in range(3):
        project.add("shots", project.at(70, col), class_="water")
        project.rerun()
    assert list(project.read().table["revision"]) == [1, 2, 3]
    project.sql(
        "UPDATE shots SET class = 'forest' WHERE fid = 1; UPDATE shots SET note = 'fine' WHERE fid = 2"
    )
    project.add("review", project.at(70.2, 2.2), class_="urban area")
    labels = project.rerun(2)
    assert list(labels.table["revision"]) == [4, 2, 3, 4]
    assert marked(labels) == {(70, 0): "forest", (70, 1): "water", (70, 2): "urban area"}


def test_a_row_can_be_switched_off_and_on(project, marked):
    project.add("shots", project.at(1, 1), class_="water")
    project.rerun()
    project.sql("UPDATE shots SET used = 0 WHERE fid = 1")
    assert marked(project.rerun(2)) == {}
    project.sql("UPDATE shots SET used = 1 WHERE fid = 1")
    assert marked(project.rerun(2)) == {(1, 1): "water"}


def test_a_pick_is_confirmed_by_switching_it_on_and_rejected_by_switching_it_off(project, marked):
    assert project.layer("shots").loc[3, ["used", "note"]].tolist() == [False, "a poor match"]
    project.sql("UPDATE shots SET used = 1 WHERE fid = 4; UPDATE shots SET used = 0 WHERE fid = 1")
    labels = project.rerun()
    assert marked(labels) == {(40, 40): "water"}
    assert len(labels.table) == 2


def test_a_new_class_is_added_and_a_slip_refused(project, legend):
    project.sql("UPDATE review SET class = 'forrest' WHERE fid = 1")
    with pytest.raises(InputError, match=r"'forrest' \(nearest: 'forest'\)"):
        project.read()
    project.sql("UPDATE review SET class = 'quarry' WHERE fid = 1")
    grown = project.rerun().legend
    assert (grown[:3], grown[3].name, grown[3].code) == (legend, "quarry", 4)


def test_a_class_dropped_from_the_list_keeps_its_rows(project, legend):
    project.add("shots", project.at(1, 1), class_="urban area")
    project.rerun()
    shorter = parse_classes(["water", "forest"])
    assert list(project.rerun(legend=shorter).indices) == [-1]
    assert project.read().legend == shorter
    assert list(project.read(legend=legend).indices) == [2]


def test_edits_are_read_while_the_file_is_open(project, marked):
    with closing(sqlite3.connect(project.path)) as qgis:
        qgis.executescript("PRAGMA journal_mode = WAL; UPDATE review SET class = 'water' WHERE fid = 2")
        assert project.path.with_suffix(".gpkg-wal").stat().st_size > 0
        assert marked(project.read()) == {(51, 60): "water"}


def test_a_review_row_pasted_into_shots_leaves_own_columns_alone(project):
    project.sql("ALTER TABLE shots ADD COLUMN confidence TEXT")
    row = project.layer("review").iloc[0]
    project.add("shots", row.geometry, class_="water", confidence="sure", rsgeo_row=row.rsgeo_row)
    assert list(project.rerun().table["confidence"]) == ["sure"]


@pytest.mark.skipif(not shutil.which("ogr2ogr"), reason="needs GDAL's programs")
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.gpkg", []),
        ("a.gpkg", ["-t_srs", "EPSG:4326", "-nlt", "PROMOTE_TO_MULTI", "-dim", "XYZ"]),
        ("a.gpkg", ["-t_srs", "EPSG:2180", "-nomd"]),
        ("a.shp", ["shots", "-t_srs", "EPSG:3857"]),
        ("a.geojson", ["shots", "-lco", "RFC7946=YES"]),
        ("a.csv", ["shots", "-lco", "GEOMETRY=AS_XY"]),
    ],
)
def test_resaving_changes_nothing(project, tmp_path, grid, legend, marked, name, options):
    project.sql("UPDATE shots SET class = 'forest' WHERE fid = 1")
    project.move("shots", 1, 10)
    subprocess.run(["ogr2ogr", tmp_path / name, project.path, *options], check=True)
    labels = read_labels(tmp_path / name, legend=legend, grids=[grid])
    assert marked(labels) == {(10, 10): "forest", (20, 21): "forest"}
    assert len(labels.table) == 2


def test_another_datum_shift_is_not_a_correction(project):
    shots = project.layer("shots").to_crs(2180)
    project.save("shots", shots.set_geometry(shots.translate(80, -40)))
    assert project.read().table.empty


def test_without_stamps_model_picks_are_kept_but_not_trusted(project, marked):
    project.sql("ALTER TABLE shots DROP COLUMN rsgeo_row; UPDATE shots SET source = 'user' WHERE fid = 1")
    labels = project.rerun(2)
    assert marked(labels) == {(10, 10): "water"}
    assert len(labels.table) == 4


def test_overrides_teach_nothing_and_survive(project, marked):
    lake, island = project.at(5, 5).buffer(40), project.at(5, 5).buffer(10)
    project.save("shots", project.layer("shots")[:0])  # so that the layer takes any kind of shape
    project.add("shots", lake, class_="water", override=True)
    project.rerun()
    project.add("shots", island, class_="forest", override=True)
    labels = project.rerun(2)
    assert marked(labels) == {}
    assert labels.overrides.values.tolist() == [[0, lake], [1, island]]
    project.sql("UPDATE shots SET used = 0 WHERE fid = 1; UPDATE shots SET override = 0 WHERE fid = 2")
    labels = project.rerun(2)
    assert labels.overrides.empty
    assert marked(labels)[5, 5] == "forest"


def test_overrides_in_a_persons_file(points, legend):
    frame = points([(1, 1), (9, 9), (20, 20)], class_=["water"] * 3, Override=["Yes", "no", None])
    frame.geometry = frame.buffer(20)
    labels = read_labels(frame, legend=legend)
    assert (list(labels.indices), list(labels.overrides.index)) == ([-1, 0, 0], [0])
    with pytest.raises(InputError, match=r"'maybe'\. Write true or false"):
        read_labels(frame.assign(Override="maybe"), legend=legend)


def test_skipped_places_are_remembered(project, legend):
    project.sql("UPDATE review SET class = 'Skip' WHERE fid = 1; UPDATE review SET class = '?' WHERE fid = 3")
    labels = project.rerun(2)
    assert list(labels.skipped) == [project.at(*REVIEW[0]), project.at(*REVIEW[2])]
    assert (labels.legend, list(labels.indices)) == (legend, [-1, -1])


def test_a_maps_area_and_mask_are_not_labels(project, caplog):
    project.write(None, version="2")
    for layer in ("aoi", "mask"):
        project.save(layer, project.points([(1, 1)], class_=["water"]))
    assert project.read().table.empty
    assert "WARNING" not in caplog.text


def test_corrections_in_several_tiles_all_count_and_copies_once(tmp_path, grid, legend, points, marked):
    a, b = (Project(tmp_path, grid, legend, points, name) for name in ("a.gpkg", "b.gpkg"))
    b.grid = replace(grid, crs=CRS.from_epsg(32634))
    original = points([(1, 1), (2, 2), (3, 3), (4, 4), (4, 4)], class_=["water"] * 5, remark=None)
    for tile in (a, b):
        tile.write(read_labels(original, legend=legend))
    a.sql("UPDATE shots SET class = 'forest' WHERE fid = 1; UPDATE review SET class = 'water' WHERE fid = 1")
    b.sql("UPDATE shots SET used = 0 WHERE fid = 2; UPDATE shots SET remark = 'reeds' WHERE fid = 3")
    b.sql("UPDATE review SET class = 'forest' WHERE fid = 2")
    expected = {(1, 1): "forest", (3, 3): "water", (4, 4): "water", REVIEW[0]: "water", REVIEW[1]: "forest"}
    for again in ([original], [], [original]):
        labels = read_labels([*again, a.path, b.path], grids=[grid])
        assert marked(labels) == expected
        assert len(labels.table) == 8  # the uncorrected original is kept, unused
        assert list(labels.table["remark"].dropna()) == ["reeds"]
        for tile in (a, b):
            tile.write(labels)


def test_a_label_deleted_from_the_map_that_it_lies_on_stays_deleted(tmp_path, grid, legend, points, marked):
    a, b = (Project(tmp_path, grid, legend, points, name) for name in ("a.gpkg", "b.gpkg"))
    for tile in (a, b):
        tile.write(read_labels(points([(15, 15), (16, 16), (70, 90)], class_=["water"] * 3), legend=legend))
    a.sql("DELETE FROM shots WHERE fid IN (1, 3)")  # the third lies beyond the map
    assert set(marked(read_labels(tmp_path))) == {(16, 16), (70, 90)}
    a.write(read_labels(points([(16, 16)], class_=["water"]), legend=legend))  # now of another job
    assert set(marked(read_labels(tmp_path))) == {(15, 15), (16, 16), (70, 90)}


def test_a_pictures_labels_may_count_rows_either_way(tmp_path, legend):
    picture = Grid(None, PICTURE, 100, 80)
    for sign in (1, -1):
        frame = gpd.GeoDataFrame({"class": ["water"]}, geometry=[shapely.Point(3.5, sign * 7.5)])
        (found,) = read_labels(frame, grids=[picture]).footprints(picture)
        assert (found.rows.item(), found.cols.item()) == (7, 3)
        picks = shots_layer(None, [], {}, frame, None)
        assert read_labels(picks, grids=[picture], legend=legend).table.empty


def test_a_newer_format_is_refused(project):
    project.sql("UPDATE shots SET rsgeo_row = '2 anything'")
    with pytest.raises(InputError, match="newer rsgeo"):
        project.read()
    project.write(None, version="3")
    with pytest.raises(InputError, match="newer rsgeo"):
        project.read()


@settings(max_examples=8)
@given(
    st.lists(
        st.tuples(st.sampled_from(["shots", "review"]), st.sampled_from(["water", None]), st.booleans()),
        max_size=4,
    )
)
def test_no_sequence_of_runs_loses_or_repeats_a_row(tmp_path_factory, grid, legend, points, steps):
    project = Project(tmp_path_factory.mktemp("runs"), grid, legend, points)
    for number, (layer, name, run) in enumerate(steps):
        project.add(layer, project.at(1, number), class_=name)
        if run:
            project.rerun()
    table = project.rerun().table
    kept = table.assign(x=table.geometry.x).sort_values("x")["class"]
    assert [None if pd.isna(name) else name for name in kept] == [name for _, name, _ in steps]

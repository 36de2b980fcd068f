"""The live dock, worked with the mouse and the keyboard, on the real engine."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from PIL import Image

import rsgeo
from tests.qgis_plugin.harness import ENGINE, Desktop
from tests.scene.rasters import BGRN, write

LAKE, WOOD, TOWN = (20, 200), (165, 32), (120, 64)
MORE_LAKE = [(10, 170), (40, 180), (30, 212), (55, 205)]
STRAY = (30, 195)
SHORE = [(26, column) for column in range(2, 30, 2)]
"""Rows and columns of the test scene."""


@pytest.fixture
def image(scene, tmp_path):
    return Path(shutil.copy(scene, tmp_path))


def start(desktop, image, names="water\nforest\ntown", more=None, **view):
    desktop.open_dock(image=desktop.add_raster(source=image), **view)
    desktop.choose(**more or {})
    if names:
        desktop.click_widget(name="names")
        desktop.keys(names="ctrl+a")
        desktop.type_text(text=names)
    desktop.click_widget(name="start")
    return desktop.settle()


def label(desktop, key, *pixels):
    desktop.keys(names=key)
    desktop.click(pixels=pixels)
    return desktop.settle()


def classes_seen(desktop, pixels):
    names = {colour: name for name, colour in desktop.settle()["colours"].items()}
    return {names.get(colour) for colour in desktop.seen(pixels=pixels)}


def saved(image):
    return gpd.read_file(image.with_suffix(".labels.gpkg"))


def wait_for_exit(pid):
    """The test's own time limit ends the wait if the process stays."""
    while subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout[:1] not in b"Z":
        time.sleep(0.1)


def assert_finish_equals_the_command_line(desktop, image, *options):
    desktop.click_widget(name="finish.finish")
    assert desktop.settle()["message"].startswith("Wrote")
    ours, theirs = image.with_suffix(".classes.tif"), image.with_name("cli.tif")
    labels = ["--labels", image.with_suffix(".labels.gpkg")]  # which carry the class list
    subprocess.run([ENGINE, "map", image, *options, *labels, "-o", theirs], check=True)
    for ending in (".tif", ".confidence.tif"):
        with rasterio.open(ours.with_suffix(ending)) as a, rasterio.open(theirs.with_suffix(ending)) as b:
            assert np.array_equal(a.read(), b.read()) and a.transform == b.transform


def test_label_undo_kill_reopen_and_finish(desktop, image, tmp_path):
    state = start(desktop, image)
    assert state["counts"] == {"water": 0, "forest": 0, "town": 0}, state
    assert None not in classes_seen(desktop, MORE_LAKE)  # a map from the names alone

    label(desktop, "2", WOOD)
    label(desktop, "3", TOWN)
    label(desktop, "1", LAKE)
    assert classes_seen(desktop, MORE_LAKE) == {"water"}
    with rasterio.open(image) as raster:
        assert [raster.index(p.x, p.y) for p in saved(image).geometry] == [WOOD, TOWN, LAKE]

    # Swap the lake's and the wood's labels: the map follows, and comes back with Undo.
    label(desktop, "e", LAKE)
    desktop.drag(pixels=[(155, 22), (175, 42)])
    label(desktop, "1", WOOD)
    state = label(desktop, "2", (15, 190), (45, 195), (25, 180))
    assert state["counts"] == {"water": 1, "forest": 3, "town": 1}
    assert classes_seen(desktop, MORE_LAKE) == {"forest"}
    desktop.keys(names="ctrl+z " * 7 + "ctrl+shift+z")
    assert classes_seen(desktop, MORE_LAKE) == {"water"}
    assert list(saved(image)["class"]) == ["forest", "town", "water"]

    desktop.keys(names="m")
    assert classes_seen(desktop, MORE_LAKE) == {None}
    bare = desktop.seen(pixels=SHORE)
    desktop.keys(names="u")
    pink = desktop.seen(pixels=SHORE)
    assert pink != bare and classes_seen(desktop, MORE_LAKE) == {None}
    desktop.keys(names="u")

    os.kill(state["engine"], signal.SIGKILL)
    desktop.keys(names="2")
    desktop.drag(pixels=[(172, 82), (178, 88), (184, 86)])
    revived = desktop.settle()
    assert revived["engine"] not in (None, state["engine"]) and revived["counts"]["forest"] == 2
    assert classes_seen(desktop, MORE_LAKE) == {"water"}

    desktop.reopen_project(path=tmp_path / "project.qgz")
    wait_for_exit(revived["engine"])
    desktop.zoom_to_image()
    assert desktop.settle()["counts"] == revived["counts"]
    assert classes_seen(desktop, MORE_LAKE) == {"water"}
    assert [layer["name"] for layer in desktop.layers()] == ["label points", "label areas", "image"]

    assert_finish_equals_the_command_line(desktop, image)
    assert "torch" not in desktop.modules()

    # The saved classifier starts new work with no names and no labels.
    desktop.click_widget(name="stop")
    desktop.choose(labels=tmp_path / "new.gpkg", classifier=image.with_suffix(".classes.rsgeo"))
    desktop.click_widget(name="names")
    desktop.keys(names="ctrl+a Delete")
    desktop.click_widget(name="start")
    assert desktop.settle()["counts"] == {"water": 0, "forest": 0, "town": 0}
    assert classes_seen(desktop, MORE_LAKE) == {"water"}


def test_next_classes_overrides_and_qgis_edits_on_a_turned_canvas(desktop, image):
    start(desktop, image, "water", crs="EPSG:3857", rotation=20)
    assert list(label(desktop, "1", LAKE)["counts"]) == ["water", "other"]
    desktop.click_widget(name="new_class")
    desktop.type_text(text="forest, town\n")
    assert list(desktop.settle()["counts"]) == ["water", "forest", "town"]
    desktop.click(pixels=[TOWN])  # the newest class is chosen
    label(desktop, "2", WOOD)
    desktop.double_click_class(row=0)
    desktop.type_text(text="lake & <river>\n")
    desktop.settle()
    desktop.recolour(row=0, colour="#00ffee")
    assert desktop.settle()["counts"] == {"lake & <river>": 1, "forest": 1, "town": 1}
    assert set(desktop.seen(pixels=MORE_LAKE)) == {"#00ffee"}

    desktop.click_widget(name="override")
    desktop.keys(names="3 p")
    desktop.click(pixels=[(2, 160), (2, 180), (18, 180), (18, 160)])
    desktop.keys(names="Return")
    assert classes_seen(desktop, MORE_LAKE[1:]) == {"lake & <river>"}
    assert desktop.seen(pixels=MORE_LAKE[:1]) != ["#00ffee"] and saved(image)["override"].sum() == 1

    points = desktop.layers()[0]["id"]
    desktop.edit(layer=points, classes={1: "forest", 3: "lake & <river>"})
    assert classes_seen(desktop, MORE_LAKE[1:]) == {"forest"}
    desktop.edit(layer=points, classes={1: "lake & <river>", 3: "forest"})

    desktop.keys(names="n")
    first = desktop.settle()["question"]
    desktop.keys(names="s")
    second = desktop.settle()["question"]
    desktop.keys(names="2")
    state = desktop.settle()
    assert len({(q["x"], q["y"]) for q in (first, second, state["question"])}) == 3
    assert f"{int(second['classes'][0] == 'forest')} of the last 1" in state["agreement"]
    answers = saved(image).tail(2)
    assert list(answers["class"]) == ["skip", "forest"]
    assert list(answers.geometry) == [shapely.Point(q["x"], q["y"]) for q in (first, second)]
    desktop.keys(names="Escape")
    assert desktop.settle()["question"] is None
    assert_finish_equals_the_command_line(desktop, image)


def test_from_names_to_a_grouped_map_with_areas_and_an_accuracy_report(desktop, image):
    start(desktop, image, "water\nland\n  forest\n  town\nfield")
    label(desktop, "1", LAKE, *MORE_LAKE)
    label(desktop, "2", WOOD, (10, 10))
    label(desktop, "3", TOWN, (110, 50))
    desktop.double_click_class(row=3, column=3)
    desktop.type_text(text="land\n")
    assert desktop.settle()["groups"] == {"water": None, "forest": "land", "town": "land", "field": "land"}
    desktop.click_widget(name="check.draw")
    assert desktop.settle()["message"].startswith("Finish the map first")

    desktop.click_widget(name="finish.finish")
    assert str(image.parent) in desktop.settle()["message"]
    output = image.with_suffix(".classes.tif")
    rough = gpd.read_file(output.with_suffix(".gpkg"), layer="classes")
    desktop.click_widget(name="finish.min_area")
    desktop.keys(names="ctrl+a")
    desktop.type_text(text="90000\t")
    desktop.click_widget(name="finish.smooth")
    desktop.click_widget(name="finish.finish")
    desktop.settle()
    patches = gpd.read_file(output.with_suffix(".gpkg"), layer="classes")
    assert rough["area_m2"].min() < 90_000 <= patches["area_m2"].min() and set(patches["name"]) == {
        "water",
        "land",
    }
    assert np.diff(shapely.get_coordinates(patches.geometry), axis=0).all(axis=1).mean() > 0.5  # no steps
    shown = [(name.removeprefix(output.stem), rows) for name, _, rows in desktop.results()]
    assert shown == [(" polygons", len(patches)), (" areas", 2), (" confidence", None), ("", None)]
    assert not list(image.parent.glob("* (2)*"))

    desktop.click_widget(name="check.size")
    desktop.keys(names="ctrl+a")
    desktop.type_text(text="22\t")
    desktop.click_widget(name="check.draw")
    before = desktop.settle()
    assert before["message"].startswith("Point 1 of 22")
    assert not any(visible for _, visible, _ in desktop.results())
    sample = gpd.read_file(output.with_suffix(".sample.gpkg"), layer="sample")
    with rasterio.open(output) as raster:
        keys = [str(code) for (code,) in raster.sample(shapely.get_coordinates(sample.geometry))]
    assert before["centre"] == pytest.approx([sample.geometry.x[0], sample.geometry.y[0]])
    desktop.keys(names=" ".join(["x", "x", "BackSpace", *keys[1:5], "Escape"]))
    assert desktop.settle()["estimate"].startswith("No estimate from 5 answers")
    desktop.click_widget(name="check.resume")
    desktop.keys(names=" ".join(keys[5:]))
    state, report = desktop.settle(), output.with_suffix(".sample.html")
    expected = rsgeo.assess(output, output.with_suffix(".sample.gpkg"))
    figure = f"{expected.overall_accuracy:.1f} ± {expected.overall_accuracy_margin:.1f}"
    assert expected.counts.trace() == 21 and figure in state["estimate"] and figure in report.read_text()
    assert str(report) in state["message"] and state["counts"] == before["counts"] and len(saved(image)) == 9

    # A map that the dock did not write is never replaced.
    output.write_bytes(theirs := output.read_bytes() + b"\0")
    desktop.click_widget(name="finish.finish")
    assert "classes (2).tif" in desktop.settle()["message"] and output.read_bytes() == theirs


def test_drawing_relabelling_merging_and_renaming(desktop, image):
    start(desktop, image, "water\nforest\ntown\nfield")
    label(desktop, "2", WOOD, (10, 10), (96, 215))
    label(desktop, "3", TOWN, (110, 50), (122, 56))
    label(desktop, "1", LAKE, *MORE_LAKE)
    state = label(desktop, "2", STRAY)
    assert len(state["doubts"]) == 1 and "water" in state["doubts"][0][2]
    desktop.keys(names="p Escape")  # which clears the message, but not the warning
    assert ["orange diamonds" in text for text in desktop.settle()["warnings"]] == [True]
    desktop.point_at(pixel=STRAY)
    desktop.keys(names="1 r")
    state = desktop.settle()
    assert (state["counts"]["water"], state["doubts"], state["warnings"]) == (6, [], [])

    desktop.point_at(pixel=(48, 185))
    desktop.keys(names="4 r")
    assert desktop.settle()["counts"]["field"] == 1 and saved(image)["override"].sum() == 1
    assert "water" not in classes_seen(desktop, [(48, 185), (8, 190)])
    desktop.keys(names="ctrl+z")
    assert classes_seen(desktop, [(48, 185), (8, 190)]) == {"water"}

    # Backspace and Ctrl+Z take back corners, and the last corner snaps to a label.
    desktop.snap_to_corners()
    desktop.click(pixels=[(150, 20), (150, 45), (100, 100), (80, 120)])
    desktop.keys(names="BackSpace ctrl+z")
    desktop.click(pixels=[(WOOD[0] + 2, WOOD[1] + 1)])
    desktop.keys(names="Return BackSpace")
    labels = saved(image)
    corners = shapely.get_coordinates(labels.geometry.iloc[-1])[:-1].tolist()
    assert len(labels) == 13 and len(corners) == 3 and [*labels.geometry[0].coords[0]] in corners

    desktop.keys(names="b")
    desktop.drag(pixels=[(180, 100), (180, 160)])
    desktop.keys(names="bracketright bracketright")
    desktop.drag(pixels=[(165, 100), (165, 160)])
    thin, thick = saved(image).area[-2:]
    desktop.keys(names="e")
    desktop.drag(pixels=[(155, 120), (172, 140)])
    cut = saved(image).geometry.iloc[-1]
    assert thick > 1.7 * thin and len(cut.geoms) == 2 and 0.6 < cut.area / thick < 0.75
    desktop.keys(names="ctrl+z")
    assert saved(image).area.iloc[-1] == thick

    desktop.open_tab(name="spectra")
    medians = {row["class"]: row["median"] for row in desktop.settle()["spectra"] if row["band"] == "red"}
    assert len(medians) == 4 and medians["town"] > medians["forest"]

    # A merge reaches labels that a filter hides, and can be undone.
    points, before = desktop.layers()[0]["id"], list(saved(image)["class"])
    desktop.set_filter(layer=points, expression="class = 'water'")
    desktop.keys(names="2")
    desktop.click_widget(name="merge")
    desktop.keys(names="End Return")
    assert list(desktop.settle()["counts"]) == ["water", "town", "field"]
    assert list(saved(image)["class"]) == [name.replace("forest", "field") for name in before]
    desktop.keys(names="ctrl+z")
    assert list(saved(image)["class"]) == before
    desktop.set_filter(layer=points, expression="")

    # On the first page, one class is renamed, and others that have labels are left out.
    colour = state["colours"]["water"]
    desktop.click_widget(name="stop")
    desktop.click_widget(name="names")
    desktop.keys(names="ctrl+a")
    desktop.type_text(text=f"lake | 1 | {colour}\nroad\nforest")
    desktop.click_widget(name="start")
    state = desktop.settle()
    assert state["counts"] == {"lake": 6, "road": 0, "forest": 3, "town": 3, "field": 3}
    assert any("'town'" in text for text in state["warnings"])


def test_outline_make_exact_find_and_reject(desktop, tmp_path):
    """Six bright roofs on grass."""
    values = np.random.default_rng(0).integers(0, 24, (3, 192, 224)) + np.reshape([40, 110, 50], (3, 1, 1))
    roofs = [(row, column) for row in (50, 130) for column in (40, 110, 180)]
    for row, column in roofs:
        values[:, row - 12 : row + 12, column - 14 : column + 14] += np.reshape([180, 110, 170], (3, 1, 1))
    grid = Affine(0.5, 0, 500_000, 0, -0.5, 5_000_000)
    image = write(tmp_path / "roofs.tif", values.astype(np.uint8), BGRN[:3], transform=grid)
    start(desktop, image, "grass\nroof")
    label(desktop, "1", (10, 10), (90, 75), (170, 150))

    state = label(desktop, "2 o", roofs[0])
    assert state["outlines"][0] == pytest.approx(12 * 14, rel=0.15) and state["counts"]["roof"] == 0
    desktop.click(pixels=[roofs[1]])
    assert desktop.settle()["outlines"] != state["outlines"]
    desktop.keys(names="BackSpace")
    assert desktop.settle()["outlines"] == state["outlines"]
    desktop.keys(names="Tab " * len(state["outlines"]) + "Return")
    desktop.drag(pixels=[(35, 93), (50, 110), (65, 127)])
    desktop.settle()
    desktop.keys(names="x")
    assert desktop.settle()["counts"]["roof"] == 2
    example, exact = saved(image).query("outline == 1").itertuples()
    assert (
        example.geometry.area == pytest.approx(state["outlines"][0])
        and exact.override
        and not example.override
    )

    desktop.click_widget(name="counting.find_all")
    state, output = desktop.settle(), tmp_path / "roofs.roof.objects.gpkg"
    found = gpd.read_file(output, layer="objects")
    assert state["count"].startswith(f"roof: {len(found)} in all") and str(output) in state["message"]
    new = [roof for roof in roofs[2:] if found.intersects(shapely.Point(grid @ roof[::-1])).any()]
    assert new and len(found) == 2 + len(new)

    def is_found_in_view(roof):
        desktop.click_widget(name="counting.find_here")
        assert "in that view" in desktop.settle()["count"]
        (trial,) = (layer["source"] for layer in desktop.layers() if layer["name"] == "roof_in_view")
        return gpd.read_file(trial.partition("|")[0]).intersects(shapely.Point(grid @ roof[::-1])).any()

    desktop.point_at(pixel=new[0])
    desktop.keys(names="d")
    assert desktop.settle()["count"].startswith(f"roof: {len(found) - 1} in all")
    assert not is_found_in_view(new[0])
    desktop.keys(names="ctrl+z")
    assert is_found_in_view(new[0])
    desktop.point_at(pixel=new[0])
    desktop.keys(names="a")
    assert desktop.settle()["counts"]["roof"] == 3


def test_change_from_clicks(desktop, image, tmp_path):
    """Two parts of the lake change, and clicks say that only one of them counts."""
    later = Path(shutil.copy(image, tmp_path / "later.tif"))
    with rasterio.open(later, "r+") as raster:
        values = raster.read()
        values[:, 4:34, 160:185] = values[:, 150:180, 20:45]
        values[:, 30:60, 195:220] = values[:, 105:135, 50:75]
        raster.write(values)
    state = start(desktop, later, "", {"before": desktop.add_raster(source=image)})
    assert state["counts"] == {"unchanged": 0, "changed": 0}
    assert classes_seen(desktop, [(45, 207)]) == {"changed"} and classes_seen(desktop, [WOOD, TOWN]) == {None}
    label(desktop, "2", (10, 166), (28, 178))
    label(desktop, "1", (36, 200), (54, 214), (38, 214), WOOD, TOWN)
    assert classes_seen(desktop, [(20, 172)]) == {"changed"} and classes_seen(desktop, [(48, 205)]) == {None}
    desktop.click_widget(name="finish.finish")
    assert desktop.settle()["message"].startswith("Wrote later.change.classes.tif")


def test_a_project_and_labels_of_the_first_release(desktop, tmp_path):
    stored = Path(__file__).parents[1] / "stored"
    folder = shutil.copytree(stored / "live1", tmp_path / "old")
    image = Path(shutil.copy(stored / "format1" / "scene.tif", folder))
    result = rsgeo.map_scene(image, labels=image.with_suffix(".labels.gpkg"), output=tmp_path / "map.tif")
    assert [(c.name, c.code) for c in result.legend] == [("water", 512), ("forest", 311), ("urban area", 111)]

    desktop.open_project(path=folder / "project.qgs")
    assert desktop.settle()["counts"] == {"water": 1, "forest": 1, "urban area": 2}
    desktop.open_dock(image=desktop.layers()[-1]["id"])
    desktop.click_widget(name="brush")
    assert label(desktop, "1", (10, 85))["counts"]["water"] == 2
    assert {"outline", "rejected"} <= set(desktop.layers()[0]["widgets"])
    assert classes_seen(desktop, [(45, 90)]) == {"water"}


def test_labels_and_classes_outlive_a_crash_of_qgis(qgis_process, desktop, image):
    doomed = Desktop(qgis_process)
    start(doomed, image, "water | 7 | #0000aa\nforest")
    engine = label(doomed, "1", LAKE)["engine"]
    os.kill(doomed.process_id(), signal.SIGKILL)
    doomed.close()
    wait_for_exit(engine)

    desktop.open_dock(image=desktop.add_raster(source=image))
    desktop.click_widget(name="start")
    state = desktop.settle()
    assert (state["counts"], state["colours"]["water"]) == ({"water": 1, "forest": 0}, "#0000aa")


def test_a_plain_picture_with_a_second_date_and_a_layer(desktop, scene, tmp_path):
    with rasterio.open(scene) as raster:
        pixels = np.clip((raster.read([3, 2, 1]).transpose(1, 2, 0) - 6000.0) / 16, 0, 255).astype(np.uint8)
    picture, later, height = (tmp_path / f"{name}.png" for name in ("first", "later", "height"))
    for path, values in ((picture, pixels), (later, pixels // 2), (height, pixels[..., 0])):
        Image.fromarray(values).save(path)
    more = {"dates": [desktop.add_raster(source=later)], "layers": [desktop.add_raster(source=height)]}
    start(desktop, picture, "water, forest", more)
    label(desktop, "1", LAKE)
    label(desktop, "2", WOOD)
    assert classes_seen(desktop, MORE_LAKE) == {"water"}
    assert_finish_equals_the_command_line(desktop, picture, later, "--stack", "--layer", height)
    assert gpd.read_file(picture.with_suffix(".classes.gpkg"), layer="classes").total_bounds[1] == -192


def test_refusals_lose_nothing(desktop, image, tmp_path):
    image.with_suffix(".labels.gpkg").write_text("someone's file")
    state = start(desktop, image, "water | 70000\nforest")
    assert "cannot be opened as a GeoPackage" in state["message"] and not state["working"]
    assert image.with_suffix(".labels.gpkg").read_text() == "someone's file"

    desktop.choose(labels=tmp_path / "new")
    desktop.click_widget(name="start")
    state = desktop.settle()
    assert "the code 70000" in state["message"] and not state["working"]

    program = tmp_path / "rsgeo"
    for script, message in (
        ("echo 'no http://me:secret@localhost/a' >&2", "keeps stopping: no http://localhost/a"),
        ("""echo '{"protocol": 99}'; cat >/dev/null""", "another version than the plugin"),
    ):
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        desktop.set_variable(name="RSGEO", value=program)
        desktop.click_widget(name="start")
        assert message in desktop.settle()["message"]


@pytest.mark.slow
def test_quick_requests_are_merged_and_the_engine_ends_with_its_input(scene):
    with rasterio.open(scene) as raster:
        state = {"scene": [str(scene)], "options": {}, "classes": ["water", "forest"], "labels": None}
        request = {"ask": "view", "state": {**state, "crs": None}, "arguments": {"bounds": raster.bounds}}
    with subprocess.Popen(
        [ENGINE, "live"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as engine:
        lines = ["not JSON", *(json.dumps({**request, "id": number}) for number in range(50))]
        print(*lines, sep="\n", file=engine.stdin, flush=True)
        assert json.loads(engine.stdout.readline()) == {"protocol": 2}
        replies = []
        while not replies or replies[-1]["id"] < 49:
            if "id" in (reply := json.loads(engine.stdout.readline())):
                replies.append(reply)
        assert len(replies) <= 2 and replies[-1]["result"]["size"] == [224, 192]
    assert engine.returncode == 128 + signal.SIGTERM

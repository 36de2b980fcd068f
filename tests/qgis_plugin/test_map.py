"""Real maps, made through QGIS by the real engine."""

import shutil
import subprocess
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from rasterio.windows import Window

from rsgeo.core.tags import hex_colour, tagged_legend
from rsgeo.vectors import read_vector
from tests.qgis_plugin.harness import ENGINE

NAMES = "water\nforest\nárea urbana | urban area"


def read(path):
    with rasterio.open(path) as raster:
        return raster.read(1), raster.transform, tagged_legend(raster.tags())


def by_name(layers, group):
    """A group's layers, by what follows the map's name in theirs. The map itself is `classes`."""
    own = [layer for layer in layers if layer["group"] == group]
    assert all(layer["name"].startswith(group) for layer in own)
    return {layer["name"].removeprefix(group).strip() or "classes": layer for layer in own}


def test_qgis_process_gives_the_map_of_the_command_line(qgis_process, scene, points, tmp_path):
    classes = tmp_path / "classes de uso é.txt"
    classes.write_text(NAMES, encoding="utf-8")
    theirs, ours = tmp_path / "cli.tif", tmp_path / "saída de março" / "mapa nº 1.tif"
    options = ["--classes", classes, "--labels", points, "--label-field", "class", "--shots", "2"]
    subprocess.run([ENGINE, "map", scene, *options, "-o", theirs], check=True)
    fields = {"INPUT": scene, "CLASSES": classes, "LABELS": points, "LABEL_FIELD": "class", "SHOTS": 2}
    qgis_process.run("rsgeo:map", OUTPUT=ours, **fields)
    for ending in (".tif", ".confidence.tif"):
        (pixels, *rest), (expected, *expected_rest) = (read(p.with_suffix(ending)) for p in (ours, theirs))
        assert np.array_equal(pixels, expected) and rest == expected_rest
    assert set(np.unique(read(ours)[0])) == {1, 2, 3}

    # A script corrects a map in place, and may type the names where the file would go.
    geopackage = ours.with_suffix(".gpkg")
    qgis_process.run("rsgeo:map", INPUT=scene, CLASSES="forest,water", LABELS=geopackage, OUTPUT=ours)
    assert [entry.name for entry in read(ours)[2]] == ["forest", "water"]
    assert len(gpd.read_file(geopackage, layer="shots")) == 6


def test_a_result_loads_styled_and_is_corrected_while_open(desktop, scene, points, tmp_path):
    output = tmp_path / "mapa é.tif"
    image, examples = desktop.add_raster(source=scene), desktop.add_vector(source=points)
    outcome = desktop.run(algorithm="rsgeo:map", INPUT=image, NAMES=NAMES, LABELS=examples, OUTPUT=output)
    assert any(0 < percent < 100 for percent in outcome["progress"]), outcome
    assert "torch" not in desktop.modules()

    first = by_name(desktop.layers(), "mapa é")
    assert list(first) == ["review", "shots", "confidence", "classes"]
    legend = {entry.name: hex_colour(entry.colour) for entry in read(output)[2]}
    assert first["classes"]["legend"] == legend and first["classes"]["visible"]
    assert (first["confidence"]["renderer"], first["confidence"]["visible"]) == (
        "singlebandpseudocolor",
        False,
    )
    assert first["review"]["legend"].items() >= legend.items()
    assert first["review"]["editing"] and first["review"]["widgets"]["class"] == "ValueMap"

    desktop.edit(layer=first["review"]["id"], classes={1: "water"}, save=True)
    desktop.edit(layer=first["review"]["id"], classes={2: "forest"})
    desktop.edit(layer=first["shots"]["id"], delete=[1])
    before = output.read_bytes()
    outcome = desktop.run(algorithm="rsgeo:map", INPUT=image, LABELS=first["review"]["id"], OUTPUT=output)
    assert outcome["results"]["OUTPUT"] == str(tmp_path / "mapa é (2).tif"), outcome["log"]
    assert output.read_bytes() == before

    review = gpd.read_file(output.with_suffix(".gpkg"), layer="review")
    shots = gpd.read_file(tmp_path / "mapa é (2).gpkg", layer="shots")
    assert len(shots) == 6 - 1 + 2 and shots["used"].all()
    for place, name in zip(review.geometry[:2], ["water", "forest"], strict=True):
        assert list(shots["class"][shots.geometry == place]) == [name]
    layers = desktop.layers()
    assert not any(layer["visible"] for layer in by_name(layers, "mapa é").values())
    assert by_name(layers, "mapa é")["review"]["modified"]
    assert by_name(layers, "mapa é (2)")["classes"]["legend"] == legend


@pytest.fixture(scope="module")
def made(scene, points, tmp_path_factory):
    """A map from the command line."""
    output = tmp_path_factory.mktemp("made") / "map.tif"
    subprocess.run([ENGINE, "map", scene, "--labels", points, "-o", output], check=True)
    return output


def test_unsaved_corrections_keep_the_area_of_their_map(desktop, scene):
    with rasterio.open(scene) as image:
        left, bottom, right, top = image.bounds
        extent = f"{left},{(left + right) / 2},{bottom},{top} [{image.crs}]"
    image = desktop.add_raster(source=scene)
    desktop.run(algorithm="rsgeo:map", INPUT=image, NAMES=NAMES, EXTENT=extent)
    review = by_name(desktop.layers(), "Map of image")["review"]["id"]
    desktop.edit(layer=review, classes={1: "water"})
    for dropped, width in ((False, 112), (True, 224)):
        outcome = desktop.run(algorithm="rsgeo:map", INPUT=image, LABELS=review, NO_AREA=dropped)
        assert read(outcome["results"]["OUTPUT"])[0].shape == (192, width), outcome["log"]


def test_a_saved_classifier_maps_without_labels(desktop, scene, made):
    outcome = desktop.run(algorithm="rsgeo:map", INPUT=scene, CLASSIFIER=made.with_suffix(".rsgeo"))
    assert np.mean(read(outcome["results"]["OUTPUT"])[0] == read(made)[0]) > 0.9, outcome["log"]
    assert Path(outcome["results"]["SAVED_CLASSIFIER"]).is_file()


def test_the_docks_labels_keep_their_codes_when_exported(desktop, examples, tmp_path):
    file = shutil.copy(Path(__file__).parents[1] / "stored" / "live1" / "scene.labels.gpkg", tmp_path)
    layer = desktop.add_vector(source=f"{file}|layername=labels|geometrytype=Point", select="true")
    extent = "737500,741000,-2813000,-2811000 [EPSG:32621]"
    fields = {"INPUT": examples / "itaipu.tif", "EXTENT": extent, "LABELS": layer}
    outcome = desktop.run(algorithm="rsgeo:map", selected=["LABELS"], **fields)
    assert outcome["results"], outcome["log"]
    legend = [(entry.name, entry.code) for entry in read(outcome["results"]["OUTPUT"])[2]]
    assert legend == [("water", 512), ("forest", 311), ("urban area", 111)]


def test_tiles_give_one_map_with_its_groups_and_probabilities(desktop, scene, points, tmp_path):
    tiles = [tmp_path / "west.tif", tmp_path / "east.tif"]
    with rasterio.open(scene) as image:
        for path, window in zip(tiles, (Window(0, 0, 112, 192), Window(112, 0, 112, 192)), strict=True):
            grid = {"width": window.width, "transform": image.window_transform(window)}
            with rasterio.open(path, "w", **{**image.profile, **grid}) as tile:
                tile.write(image.read(window=window))
    fields = {"NAMES": "water\nland\n  forest\n  área urbana", "LABELS": points, "PROBABILITIES": True}
    outcome = desktop.run(algorithm="rsgeo:map", INPUT=tiles[0], TILES=tiles[1:], **fields)
    assert outcome["results"], outcome["log"]
    assert read(outcome["results"]["OUTPUT"])[0].shape == (192, 224)
    layers = by_name(desktop.layers(), "Map of west")
    assert layers["probabilities"]["source"] == outcome["results"]["PROBABILITY_BANDS"]
    assert {"water", "land"} <= set(layers["groups"]["legend"]) and not layers["groups"]["visible"]


def test_found_objects_load_and_teach_the_next_run_unsaved(desktop, recorded, tmp_path):
    pixels = np.random.default_rng(0).normal([[[70]], [[110]], [[60]]], 4, (3, 256, 256))
    corners = [(row, column) for row in (30, 110, 190) for column in (40, 170)]
    for row, column in corners:
        pixels[:, row : row + 30, column : column + 40] += [[[130]], [[-30]], [[10]]]
    grid = {"crs": "EPSG:32621", "transform": rasterio.transform.from_origin(740_000, 7_190_000, 0.5, 0.5)}
    with rasterio.open(tmp_path / "roofs.tif", "w", "GTiff", 256, 256, 3, dtype="uint8", **grid) as image:
        image.write(pixels.astype(np.uint8))
        drawn = [shapely.box(*image.window_bounds(Window(c, r, 40, 30))).wkt for r, c in corners[:2]]
    examples = desktop.add_vector(source="Polygon?crs=EPSG:32621&field=class:string", provider="memory")
    desktop.edit(layer=examples, add=[[outline, "roof"] for outline in drawn])
    recorder = desktop.set_variable(name="RSGEO", value=ENGINE)
    outcome = desktop.run(algorithm="rsgeo:objects", INPUT=image.name, LABELS=examples)
    assert outcome["results"].get("COUNT") == len(corners), outcome["log"]
    (found,) = [layer for layer in desktop.layers() if layer["name"] == "Objects of roofs"]
    assert found["features"] == len(corners) and found["editing"] and "roof" in found["legend"]

    desktop.set_variable(name="RSGEO", value=recorder)
    desktop.edit(layer=found["id"], classes={3: "rejected"}, field="review")
    taught = recorded("rsgeo:objects", INPUT=image.name, LABELS=found["id"])["--labels"]
    assert list(read_vector(taught)["review"]).count("rejected") == 1


def test_edited_objects_are_counted_and_assessed(desktop, tmp_path):
    boxes = [shapely.box(x, 0, x + 10, 10) for x in (0, 20, 40, 60)]
    found = gpd.GeoDataFrame({"class": "house", "area_m2": 100.0}, range(4), geometry=boxes, crs=32621)
    found.to_file(tmp_path / "found.gpkg", layer="objects")
    found[:3].to_file(tmp_path / "true.gpkg")
    found.dissolve().envelope.to_file(tmp_path / "district.gpkg")
    layer = desktop.add_vector(source=tmp_path / "found.gpkg")
    desktop.edit(layer=layer, delete=[3, 4])
    outcome = desktop.run(algorithm="rsgeo:assess", INPUT=layer, REFERENCE=tmp_path / "true.gpkg")
    assert (outcome["results"].get("PRECISION"), outcome["results"].get("F1")) == (100, 80), outcome["log"]
    outcome = desktop.run(algorithm="rsgeo:zones", INPUT=layer, ZONES=tmp_path / "district.gpkg")
    assert list(gpd.read_file(outcome["results"]["OUTPUT"], layer="zones")["objects"]) == [2]


def test_a_folder_of_maps_is_sampled(desktop, made):
    outcome = desktop.run(algorithm="rsgeo:sample", FOLDER=made.parent, POINTS=30)
    assert [layer["features"] for layer in desktop.layers()] == [30], outcome["log"]


def test_regroup(desktop, made):
    groups = "land\n  forest\n  área urbana\nwater"
    outcome = desktop.run(algorithm="rsgeo:regroup", INPUT=desktop.add_raster(source=made), NAMES=groups)
    assert outcome["results"], outcome["log"]
    codes, _, legend = read(made)
    water = next(entry.code for entry in legend if entry.name == "water")
    assert np.array_equal(read(outcome["results"]["OUTPUT"])[0], np.where(codes == water, 2, 1))
    assert list(by_name(desktop.layers(), "Groups of image")["classes"]["legend"]) == ["land", "water"]


@pytest.fixture
def later(scene, tmp_path):
    """The scene after the lake has spread over the south-west."""
    later = shutil.copy(scene, tmp_path / "later.tif")
    with rasterio.open(later, "r+") as image:
        image.write(np.tile(image.read()[:, 15:25, 195:205], (1, 6, 6)), window=Window(0, 120, 60, 60))
    return later


def test_change_needs_no_classes(desktop, scene, later):
    outcome = desktop.run(algorithm="rsgeo:change", BEFORE=desktop.add_raster(source=scene), AFTER=later)
    assert outcome["results"], outcome["log"]
    codes = read(outcome["results"]["OUTPUT"])[0]
    assert np.mean(codes[125:175, 5:55] == 2) > 0.5 and np.mean(codes[:100] == 1) > 0.95
    unchanged, changed = by_name(desktop.layers(), "Change of image")["classes"]["legend"].values()
    assert unchanged is None and changed  # None is transparent


def test_change_of_three_finished_maps(desktop, made, tmp_path):
    maps = [made, *(shutil.copy(made, tmp_path / f"{year}.tif") for year in (2022, 2024))]
    with rasterio.open(maps[-1], "r+", IGNORE_COG_LAYOUT_BREAK="YES") as last:
        last.write(np.ones((60, 60), np.uint8), 1, window=Window(0, 120, 60, 60))
    fields = {"BEFORE": maps[0], "AFTER": maps[1], "LATER": maps[2:], "OUTPUT": tmp_path / "c.tif"}
    outcome = desktop.run(algorithm="rsgeo:change", **fields)
    assert outcome["results"], outcome["log"]
    assert np.array_equal(read(tmp_path / "c.tif")[0] > 1, read(made)[0] != read(maps[-1])[0])
    assert by_name(desktop.layers(), "c")["date"]["source"] == outcome["results"]["WHEN"]


def test_change_loads_three_maps(desktop, scene, later, points, tmp_path):
    outcome = desktop.run(
        algorithm="rsgeo:change", BEFORE=scene, AFTER=later, LABELS=points, OUTPUT=tmp_path / "c.tif"
    )
    results, layers = outcome["results"], desktop.layers()
    assert results, outcome["log"]
    codes, _, legend = read(results["OUTPUT"])
    assert np.mean(codes[125:175, 5:55] > 1) > 0.5 and np.mean(codes[:100] == 1) > 0.95
    assert list(by_name(layers, "c")["classes"]["legend"]) == [entry.name for entry in legend]
    for date in ("before", "after"):
        assert by_name(layers, f"c, {date}")["classes"]["source"] == results[f"{date.upper()}_MAP"]
    assert "water" in Path(results["TABLE"]).read_text(encoding="utf-8")


def test_zones_of_a_scratch_layer(desktop, made, tmp_path):
    with rasterio.open(made) as raster:
        outline, crs = shapely.box(*raster.bounds), raster.crs
    zones = desktop.add_vector(source=f"Polygon?crs={crs}&field=class:string", provider="memory")
    desktop.edit(layer=zones, add=[[outline.wkt, "all"]])
    outcome = desktop.run(algorithm="rsgeo:zones", INPUT=made, ZONES=zones, CSV=tmp_path / "zones.csv")
    assert outcome["results"], outcome["log"]
    codes, _, legend = read(made)
    largest = max(legend, key=lambda entry: np.sum(codes == entry.code)).name
    assert list(gpd.read_file(outcome["results"]["OUTPUT"], layer="zones")["majority"]) == [largest]
    assert largest in (tmp_path / "zones.csv").read_text(encoding="utf-8")
    assert [layer["features"] for layer in desktop.layers()] == [1, 1]


def test_a_sample_is_filled_in_and_assessed_unsaved(desktop, made, tmp_path):
    fields = {"INPUT": desktop.add_raster(source=made), "POINTS": 45, "OUTPUT": tmp_path / "sample.gpkg"}
    desktop.run(algorithm="rsgeo:sample", **fields)
    (sample,) = [layer for layer in desktop.layers() if "features" in layer]
    assert (sample["features"], sample["editing"], sample["widgets"]["class"]) == (45, True, "ValueMap")

    drawn = gpd.read_file(fields["OUTPUT"], layer="sample", fid_as_index=True)
    with rasterio.open(made) as raster:
        names = {entry.code: entry.name for entry in tagged_legend(raster.tags())}
        mapped = [names[code] for (code,) in raster.sample(drawn.get_coordinates().to_numpy())]
    desktop.edit(layer=sample["id"], classes=dict(zip(drawn.index.tolist(), mapped, strict=True)))
    outcome = desktop.run(algorithm="rsgeo:assess", INPUT=fields["INPUT"], REFERENCE=sample["id"])
    assert outcome["results"]["OVERALL_ACCURACY"] == 100, outcome["log"]
    assert "Error-adjusted" in Path(outcome["results"]["OUTPUT"]).read_text(encoding="utf-8")

    desktop.clear()
    log = desktop.run(algorithm="rsgeo:sample", **{**fields, "INPUT": made})["log"]
    assert "already exists. Tick “Replace an earlier sample”, or choose another name with “Sample”." in log


def test_a_file_beside_the_map_is_not_replaced_unasked(desktop, scene, tmp_path):
    (tmp_path / "map.png").write_text("someone's picture")
    log = desktop.run(algorithm="rsgeo:map", INPUT=scene, NAMES=NAMES, OUTPUT=tmp_path / "map.tif")["log"]
    assert "map.png already exists. Choose another name with “Map”." in log


def test_batch_mode(desktop, scene, tmp_path):
    lists = {"two": "water,forest", "three": "water;forest;town"}
    rows = [
        {"INPUT": scene, "NAMES": names, "OUTPUT": tmp_path / f"{name}.tif"} for name, names in lists.items()
    ]
    log = desktop.run_batch(algorithm="rsgeo:map", rows=rows)
    legends = [list(by_name(desktop.layers(), name)["classes"]["legend"]) for name in lists]
    assert legends == [["water", "forest"], ["water", "forest", "town"]], log


def test_a_model(desktop, qgis_process, scene, points, tmp_path):
    model = tmp_path / "model.model3"
    outputs = desktop.save_model(path=model, INPUT=scene, LABELS=points)
    files = {name: tmp_path / ("map.tif" if name.endswith("map") else "sample.gpkg") for name in outputs}
    qgis_process.run(model, **files)
    assert len(gpd.read_file(tmp_path / "sample.gpkg", layer="sample")) == 40

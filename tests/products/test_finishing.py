"""Groups, probabilities, tables of areas and the scale bar."""

import json
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pytest
import rasterio
from click.testing import CliRunner
from PIL import Image
from rsgeo_cli.main import cli

from rsgeo import RsgeoError, read_map, regroup
from rsgeo.core.legend import LandClass
from rsgeo.products import picture
from rsgeo.products.areas import area_unit
from tests.products.mapmaking import LEGEND, boxes, contents, grid_of, patches, read, write_map, write_raster

CLASSES = patches((30, 40), values=(0, 1, 2, 3))
GROUPED = (LEGEND[0], *(replace(c, group="land") for c in LEGEND[1:]))


def test_both_levels_are_in_the_polygons_and_the_table(tmp_path):
    paths, _ = write_map(tmp_path / "map.tif", CLASSES, legend=GROUPED)
    classes, groups, table = (
        gpd.read_file(paths.geopackage, layer=n) for n in ("classes", "groups", "areas")
    )
    assert groups.dissolve("name").geom_equals(classes.dissolve("group")).all() and len(groups) < len(classes)
    water, forest, town = np.bincount(CLASSES.ravel())[1:]
    assert table[["level", "name", "pixels"]].to_numpy().tolist() == [
        *(["class", c.name, pixels] for c, pixels in zip(LEGEND, (water, forest, town), strict=True)),
        ["group", "water", water],
        ["group", "land", forest + town],
    ]
    assert table["area_m2"].to_numpy() == pytest.approx(100 * table["pixels"], rel=1e-3)

    classes.to_file(paths.geopackage, layer="my own")
    write_map(paths.classes, CLASSES, overwrite=True, labels=[paths.geopackage])
    assert "groups" not in gpd.list_layers(paths.geopackage)["name"].tolist()
    assert len(gpd.read_file(paths.geopackage, layer="areas")) == 3 and not list(tmp_path.glob("*backup*"))


def test_a_map_is_sieved_after_its_own_groups_are_merged(tmp_path):
    classes = np.ones((30, 40), int)
    classes[10:14, 10:12], classes[10:14, 12:14], classes[25, 30] = 2, 3, 2
    drawn = gpd.GeoDataFrame({"class": ["forêt"], "index": 1}, geometry=boxes((1, 1, 2, 3)))
    shots = drawn.assign(used=True, override=True, source="user")
    paths, _ = write_map(tmp_path / "map.tif", classes, legend=GROUPED, shots=shots, overrides=drawn)
    done = CliRunner().invoke(cli, ["regroup", str(paths.classes), "--min-area", "1200", "--json"])
    (made,) = json.loads(done.stdout)["maps"]
    assert [(area["name"], area["pixels"]) for area in made["areas"]] == [("water", 1182), ("land", 16 + 2)]
    assert read(made["confidence"])[11, 11] == 80
    assert gpd.read_file(made["geopackage"], layer="shots")["class"].tolist() == ["land"]


def test_another_programs_map_is_regrouped_in_the_lists_order(tmp_path, caplog):
    codes = np.array([-1, 10, 20, 30, 400], "int16")[patches((30, 40), values=range(5))]
    other = write_raster(tmp_path / "other.tif", codes, grid_of(codes.shape), nodata=-1)
    result = regroup(other, ["built", "  400", "green", "  10", "  30"], output=tmp_path / "out.tif")
    assert [(c.name, c.code) for c in read_map(tmp_path / "out.tif").legend] == [
        ("built", 1),
        ("green", 2),
        ("20", 3),
    ]
    expected = np.select([codes == 400, np.isin(codes, [10, 30]), codes == 20], [1, 2, 3])
    assert (read(tmp_path / "out.tif") == expected).all() and "stay apart: 20" in caplog.text
    paths = result.maps[0].paths
    assert gpd.read_file(paths.geopackage, layer="classes")["confidence"].isna().all()
    assert not paths.confidence.exists()


@pytest.mark.parametrize(
    ("classes", "name", "cause"),
    [(None, "new.tif", "no groups"), (["snow"], "new.tif", "no class"), (["water"], "map.tif", "the input")],
)
def test_a_bad_regrouping_changes_nothing(tmp_path, classes, name, cause):
    paths, _ = write_map(tmp_path / "map.tif", CLASSES)
    before = contents(tmp_path)
    with pytest.raises(RsgeoError, match=cause):
        regroup(paths.classes, classes, output=tmp_path / name, overwrite=True)
    assert contents(tmp_path) == before


def test_probabilities_are_named_bands_that_belong_to_their_map(tmp_path):
    legend = (*LEGEND, LandClass("snow", 9, (255, 255, 255)))  # four bytes a pixel are often taken for RGBA
    percent = np.random.default_rng(0).multinomial(50, [0.25] * 4, CLASSES.shape).transpose(2, 0, 1)
    overrides = gpd.GeoDataFrame({"index": [3]}, geometry=boxes((0, 0, 5, 3)))
    paths, _ = write_map(
        tmp_path / "map.tif", CLASSES, legend=legend, probabilities=percent, overrides=overrides
    )
    expected = np.where(CLASSES > 0, 2 * percent, 255)
    expected[:, :3, :5] = np.reshape([0, 0, 0, 100], (4, 1, 1))
    with rasterio.open(paths.probabilities) as raster:
        assert raster.descriptions == tuple(c.name for c in legend) and raster.nodata == 255
        assert {kind.name for kind in raster.colorinterp} <= {"gray", "undefined"}
        assert (raster.read() == expected).all() and raster.transform == grid_of((1, 1)).transform
    write_map(paths.classes, CLASSES, overwrite=True)
    assert not paths.probabilities.exists()


def test_unchanged_ground_is_transparent(tmp_path):
    paths, _ = write_map(
        tmp_path / "map.tif", CLASSES, legend=(replace(LEGEND[0], name="no change"), *LEGEND[1:])
    )
    with rasterio.open(paths.classes) as raster:
        assert [raster.colormap(1)[code][3] for code in (1, 2)] == [0, 255]


@pytest.mark.parametrize(("shape", "place", "bar"), [((30, 50), "utm", 160), ((1000, 2), "south up", 133)])
def test_the_scale_bar_is_true(tmp_path, shape, place, bar):
    """800 pixels show 500 m, of which the bar is 100 m; or 30 km, of which it is 5 km."""
    paths, _ = write_map(tmp_path / "map.tif", np.ones(shape, int), place)
    ink = (np.asarray(Image.open(paths.picture)) == picture.INK).all(axis=2)
    assert ink[:, picture.MARGIN :].cumprod(axis=1).sum(axis=1).max() == bar


@pytest.mark.parametrize(
    ("areas", "shown"),
    [([250.0, 0], "250.00 0.00 m²"), ([3e5, 12], "30.00 0.0012 ha"), ([2.5e9, 900], "2,500.00 0.00090 km²")],
)
def test_no_class_reads_as_zero_unless_it_is(areas, shown):
    unit = area_unit(areas)
    assert " ".join([*map(unit.figure, areas), unit.name]) == shown

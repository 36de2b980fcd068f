"""Rasters and whole maps as labels."""

import pickle
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.windows import Window

from rsgeo import InputError, read_map
from rsgeo.labels import OldMap, parse_classes, read_labels, share_legend, shots_layer

NAMES = ["water", "forest", "road"]
STYLE = """<qgis><colorPalette><paletteEntry value="1" label="road" color="#010203" alpha="255"/>
<paletteEntry value="2" label="2 - water" color="#040506" alpha="255"/></colorPalette></qgis>"""


def write(path, values, grid, nodata=None):
    profile = {"crs": grid.crs, "transform": grid.transform, "nodata": nodata, "dtype": "uint8"}
    with rasterio.open(path, "w", "GTiff", *values.shape[::-1], 1, **profile) as file:
        file.write(values.astype("uint8"), 1)
    return path


def coarser(grid, factor):
    size = {"width": grid.width // factor, "height": grid.height // factor}
    return replace(grid, transform=grid.transform @ Affine.scale(factor), **size)


def test_a_speckled_raster_is_sampled_with_its_true_shares(tmp_path, grid, monkeypatch):
    monkeypatch.setattr("rsgeo.labels.rasters.SAMPLED_PIXELS", 6000)
    monkeypatch.setattr("rsgeo.core.mapfile.STRIP_PIXELS", 100_000)
    image = replace(grid, width=1200, height=900)
    values = np.random.default_rng(0).choice([1, 2, 3], (300, 400), p=[0.7, 0.299, 0.001])
    path = write(tmp_path / "a.tif", values, coarser(image, 3))
    labels = read_labels(path, legend=parse_classes(NAMES), grids=[image])
    found = labels.footprints(image)
    assert [f.area for f in found] == pytest.approx(9 * np.bincount(values.ravel())[1:])
    for code, (_, rows, cols, area) in enumerate(found, 1):
        assert len(rows) == min(2000, round(area)) and (values[rows // 3, cols // 3] == code).all()
    inner = (found[0].rows % 3 == 1) & (found[0].cols % 3 == 1)
    assert (inner.mean(), found[0].rows.mean() / 900) == pytest.approx((1 / 9, 0.5), abs=0.03)

    shots_layer(labels, np.ones(3, bool), {}, None, image.crs).to_file(tmp_path / "shots.gpkg")
    path.unlink()
    again = read_labels(tmp_path / "shots.gpkg", legend=labels.legend, grids=[image])
    assert again.sampled.all()
    np.testing.assert_equal(again.footprints(image), found)


@pytest.mark.parametrize("nodata", [255, None])
def test_codes_from_zero_do_not_shift_the_classes(tmp_path, grid, marked, nodata):
    values = np.indices(grid.shape)[1] // 34
    values[0] = nodata or values[0]
    path = write(tmp_path / "a.tif", values, grid, nodata)
    with pytest.raises(InputError, match="may count from 0"):
        read_labels(path, legend=parse_classes(NAMES))
    found = marked(read_labels(path, legend=parse_classes([f"{n} | {c}" for c, n in enumerate(NAMES)])))
    assert [found[5, col] for col in (0, 50, 99)] == NAMES


def test_an_untagged_zero_is_a_class_unless_it_is_a_margin(tmp_path, grid):
    def codes(values):
        return [entry.code for entry in read_map(write(tmp_path / "a.tif", values, grid)).legend]

    stripes = np.indices(grid.shape)[1] // 34
    assert (codes(stripes > 0), codes(stripes), codes((stripes + 2) % 3)) == ([0, 1], [1, 2], [0, 1, 2])


def test_a_style_beside_a_raster_names_its_classes(tmp_path, grid, marked):
    path = write(tmp_path / "a.tif", 1 + np.indices(grid.shape)[1] // 50, grid)
    path.with_suffix(".qml").write_text(STYLE)
    legend = read_labels(path).legend
    assert [(c.name, c.code, c.colour) for c in legend] == [("road", 1, (1, 2, 3)), ("water", 2, (4, 5, 6))]
    assert marked(read_labels(path, legend=parse_classes(NAMES)))[0, 0] == "road"


@pytest.mark.parametrize("kind", ["raster", "polygons"])
def test_an_old_map_on_another_grid(tmp_path, grid, kind):
    if kind == "raster":
        path = write(tmp_path / "old.tif", 1 + np.indices((8, 10))[1] // 5, coarser(grid, 10))
        path.with_suffix(".qml").write_text(STYLE)
    else:
        left, bottom, right, top = grid.bounds
        halves = shapely.box([left, left + 500], bottom, [left + 500, right], top)
        frame = gpd.GeoDataFrame({"landcover": ["Road", "water"]}, geometry=halves, crs=grid.crs)
        frame.to_crs(4326).to_file(path := tmp_path / "old.gpkg")
    old = OldMap(path, parse_classes(NAMES))
    assert old.read(grid, Window(48, 79, 4, 2)).tolist() == [[2, 2, 0, 0], [-1] * 4]
    labels = read_labels(pickle.loads(pickle.dumps(old)).sample([grid]), legend=old.legend, grids=[grid])
    assert {labels.indices[f.row]: round(f.area) for f in labels.footprints(grid)} == {0: 4000, 2: 4000}
    with pytest.raises(InputError, match="not in the class list"):
        OldMap(path, parse_classes(["water | 7", "forest | 8"]))


def test_maps_share_a_legend_by_name_or_else_by_code(tmp_path, grid):
    maps = [write(tmp_path / f"{name}.tif", 1 + np.indices(grid.shape)[1] // 50, grid) for name in "abc"]
    maps[0].with_suffix(".qml").write_text(STYLE)
    maps[1].with_suffix(".qml").write_text(STYLE.replace("water", "sand").replace("road", "Water"))
    maps = [OldMap(path) for path in maps]
    assert [entry.name for entry in share_legend(maps)] == ["road", "water", "sand"]
    assert [old.read(grid, Window(49, 0, 2, 1)).tolist() for old in maps] == [[[0, 1]], [[1, 2]], [[0, 1]]]

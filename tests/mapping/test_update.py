"""An old map, brought up to date, and the list of what changed."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from affine import Affine
from rasterio.features import rasterize, shapes
from shapely.geometry import shape

import rsgeo
from tests.mapping.maps import CLASSES, band, boxes, layer, make_map
from tests.scene.rasters import UTM

pytestmark = pytest.mark.slow

FLOODED = np.s_[38:50, 86:96]
"""Water that the old map has as urban."""


def save(path, codes, transform=UTM):
    profile = {"height": len(codes), "width": codes.shape[1], "count": 1, "dtype": codes.dtype, "nodata": 0}
    with rasterio.open(path, "w", crs="EPSG:32633", transform=transform, **profile) as file:
        file.write(codes, 1)
    return path


def outlines(codes):
    found = [(CLASSES[int(code) - 1], shape(outline)) for outline, code in shapes(codes, transform=UTM)]
    return gpd.GeoDataFrame(found, columns=["cover", "geometry"], crs=32633)


@pytest.fixture
def old(clean):
    codes = clean.classes.copy()
    codes[FLOODED] = 2
    return codes


def test_changes_are_the_finished_maps_and_the_largest_leads(tmp_path, image, old):
    old[90:] = 0
    drawn = boxes(np.s_[60:64, 20:25], **{"class": ["water"], "override": [True]})
    area = boxes(np.s_[2:100, 10:96])
    made = make_map(tmp_path, image, drawn, update=save(tmp_path / "old.tif", old), min_area=2000, aoi=area)
    changes, old = layer(made, "changes"), old[2:, 10:]
    assert list(changes.columns) == ["before", "after", "area_m2", "confidence", "rank", "geometry"]
    for column, codes in (("before", old), ("after", made.classes)):
        pairs = zip(changes.geometry, changes[column].map(CLASSES.index) + 1, strict=True)
        burnt = rasterize(pairs, old.shape, transform=made.profile["transform"])
        assert np.array_equal(burnt, codes * ((old != made.classes) & (old > 0)))
    assert changes.loc[0, ["before", "after", "rank"]].tolist() == ["urban area", "water", 1]
    assert (changes["area_m2"] * changes["confidence"]).is_monotonic_decreasing
    assert np.allclose(changes["area_m2"], changes.area, rtol=0.01) and made.classes[60, 12] == 3


@pytest.mark.parametrize("kind", ["polygons", "coarser", "codes", "legend"])
def test_any_old_map_needs_no_class_list(tmp_path, image, clean, old, kind):
    path, options, water = tmp_path / "old.tif", {}, "water"
    if kind == "polygons":
        table = outlines(old).assign(kind=lambda rows: np.resize(["a", "b"], len(rows)))
        table.to_crs(4326).to_file(path := tmp_path / "old.shp")
        options = {"label_field": "cover"}
    elif kind == "coarser":
        save(path, old[1::3, 1::3], UTM @ Affine.scale(3))
        water = "3"
    else:
        save(path, old * np.uint16(100))
        water = "300"
    if kind == "legend":
        entries = (
            f'<paletteEntry value="{n}00" label="{c}" color="#00{n}0f0"/>' for n, c in enumerate(CLASSES, 1)
        )
        path.with_suffix(".qml").write_text(f"<qgis><colorPalette>{''.join(entries)}</colorPalette></qgis>")
        water = "water"
    made = make_map(tmp_path, image, None, None, update=path, **options)
    code = next(entry.code for entry in made.result.legend if water in (entry.name, str(entry.code)))
    assert np.mean(made.classes[FLOODED] == code) > 0.9
    assert np.mean((made.classes == code) == (clean.classes == 3)) > 0.95
    assert kind == "polygons" or set(np.unique(made.classes)) == set(np.unique(band(path)))
    assert water in layer(made, "changes")["after"][0]


def test_labels_correct_the_old_map_and_may_add_a_class(tmp_path, image, place, clean):
    mapper = rsgeo.Mapper(image, update=clean.result.maps[0].paths.classes)
    town, point = np.s_[60:70, 17:27], place().iloc[[2]].assign(**{"class": "forest"})
    assert np.mean(mapper.predict().classes == clean.classes) > 0.97
    assert mapper.fit(point).predict().classes[25, 32] == 1
    for name, code in (("forest", 1), ("quarry", 4)):
        classes = mapper.fit(boxes(town, **{"class": [name]})).predict().classes
        assert np.mean(classes[town] == code) > 0.9 and np.mean(classes == clean.classes) > 0.85


@pytest.mark.parametrize("ending", [".tif", ".gpkg"])
def test_an_update_may_replace_the_old_map_and_be_run_again(tmp_path, image, old, ending):
    path = tmp_path / f"map{ending}"
    save(path, old) if ending == ".tif" else outlines(old).to_file(path)
    content = path.read_bytes()
    with pytest.raises(rsgeo.RsgeoError, match="already exists"):
        make_map(tmp_path, image, None, update=path)
    assert list(tmp_path.iterdir()) == [path]
    first = make_map(tmp_path, image, None, update=path, overwrite=True)
    changes = layer(first, "changes")
    assert [kept.read_bytes() for kept in tmp_path.glob(f"map.2*{ending}")] == [content] and len(changes)
    again = make_map(tmp_path, image, tmp_path / "map.gpkg", None, overwrite=True)
    assert np.array_equal(again.classes, first.classes)
    pd.testing.assert_frame_equal(layer(again, "changes"), changes)
    # The next year's update starts from this one's files.
    rsgeo.Mapper(image, update=path).fit().write(tmp_path / "map.tif", overwrite=True)
    assert layer(again, "changes")["area_m2"].sum() < changes["area_m2"].sum() / 2


def test_a_bad_old_map_is_refused(tmp_path, image, labels, old):
    good, many = (
        save(tmp_path / "old.tif", old),
        np.arange(old.size, dtype=np.uint16).reshape(old.shape) % 300,
    )
    (tmp_path / "broken.tif").write_text("no map")
    for message, options in [
        ("missing.tif", {"update": tmp_path / "missing.tif"}),
        ("broken.tif", {"update": tmp_path / "broken.tif"}),
        ("bands", {"update": image}),
        ("no polygons", {"update": labels}),
        (
            "no class anywhere on the image",
            {"update": save(tmp_path / "far.tif", old, UTM @ Affine.translation(900, 0))},
        ),
        ("at most 255 classes", {"update": save(tmp_path / "many.tif", many)}),
        ("old.tif", {"update": good, "classes": ["forest", "water"]}),
        ("neither chips", {"update": good, "detail": "chip"}),
        ("neither chips, change nor", {"update": good, "parcels": boxes(FLOODED)}),
    ]:
        with pytest.raises(rsgeo.RsgeoError, match=message):
            rsgeo.map_scene(image, output=tmp_path / "map.tif", **options)
    assert not list(tmp_path.glob("map*"))

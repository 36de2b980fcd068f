"""Labels and legends as other programs write them."""

import json
import os
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
import shapely

from rsgeo.core.errors import InputError
from rsgeo.labels import parse_classes, read_classes, read_labels

PIXELS = [(0, 0), (10, 20), (79, 99), (40, 7)]
NAMES = ["water", "forest", "water", "urban area"]
CODES = [10, 0, 10, 30]
TRUTH = dict(zip(PIXELS, NAMES, strict=True))
CODED = dict(zip(NAMES, CODES, strict=True))
STORED = Path(__file__).parents[1] / "stored/format1"


def codes(legend):
    return {entry.name: entry.code for entry in legend}


@pytest.mark.parametrize(
    "columns",
    [
        {"Class": CODES, "Type": NAMES},
        {"MC_ID": CODES, "MC_info": NAMES, "C_ID": [1, 2, 3, 4], "C_info": list("abcd")},
        {"Classname": NAMES, "Classvalue": CODES, "Count": [5, 6, 5, 7]},
        {"level_1_id": [1, 1, 1, 2], "level_1": list("aaab"), "level_2_id": CODES, "level_2": NAMES},
        {"id": CODES, "label": NAMES},
    ],
)
@pytest.mark.parametrize("listed", [None, parse_classes(["water", "forest", "urban area"])])
def test_codes_beside_names_are_kept(points, marked, columns, listed):
    labels = read_labels(points(PIXELS, **columns), legend=listed)
    assert (codes(labels.legend), marked(labels)) == (CODED, TRUTH)


def test_other_numbers_are_not_codes(points, legend):
    plain = parse_classes(["forest", "urban area", "water"])
    assert read_labels(points(PIXELS[1:], label=NAMES[1:], id=[7, 8, 9])).legend == plain
    assert read_labels(points(PIXELS, label=NAMES, height=CODES)).legend == plain
    assert read_labels(points(PIXELS, label=NAMES, code=CODES), legend=legend).legend == legend
    assert len(read_labels(points(PIXELS, MC_ID=CODES, MC_name=["MC 1"] * 4)).legend) == 3


@pytest.mark.parametrize(
    "columns",
    [
        {"color": ["#0a0203", "#000203", "#0a0203", "30,2,3"]},
        {"RED": CODES, "GREEN": [2] * 4, "BLUE": [3] * 4},
    ],
)
def test_colours_are_kept(points, columns):
    legend = read_labels(points(PIXELS, Classname=NAMES, **columns)).legend
    assert {entry.name: entry.colour for entry in legend} == {n: (c, 2, 3) for n, c in CODED.items()}


def zipped(folder, suffix):
    return Path(shutil.make_archive(folder, "zip", folder)).rename(folder.with_suffix(suffix))


@pytest.mark.parametrize("kind", ["csv", "parquet", "xlsx", "ods", "zip"])
def test_formats(tmp_path, grid, points, marked, kind):
    frame, path = points(PIXELS, landcover=NAMES).to_crs(4326), tmp_path / f"a.{kind}"
    if kind == "csv":
        geo = [json.dumps({"geodesic": False} | point.__geo_interface__) for point in frame.geometry]
        pd.DataFrame({"system:index": list("abcd"), "landcover": NAMES, ".geo": geo}).to_csv(
            path, index=False
        )
    elif kind == "parquet":
        frame.rename_geometry("geom").to_parquet(path)
    elif kind == "zip":
        (tmp_path / "a/deep/__MACOSX").mkdir(parents=True)
        frame.to_file(tmp_path / "a/deep/train.shp")
        frame[:1].rename(columns={"landcover": "name"}).assign(name="site").to_file(tmp_path / "a/aoi.shp")
        (tmp_path / "a/deep/__MACOSX/train.shp").write_text("")
        (tmp_path / "a/legend.csv").write_text("code,name\n1,water\n")
        zipped(tmp_path / "a", ".zip")
    else:
        pyogrio.write_dataframe(pd.DataFrame({"about": ["Survey"]}), path, layer="notes")
        table = pd.DataFrame({"Lon": frame.geometry.x, "Lat": frame.geometry.y, "landcover": NAMES})
        pyogrio.write_dataframe(table, path, layer="plots")
    labels = read_labels(path, grids=[grid])
    assert (marked(labels), labels.files) == (TRUTH, (path,))


def test_scp_8(tmp_path, points, marked):
    (folder := tmp_path / "training").mkdir()
    points(PIXELS, roi_id=list("abcd"), macroclass_id=CODES, class_id=[1, 2, 3, 4]).to_file(
        folder / "geometry.gpkg"
    )
    items = "".join(f'<macroclass id="{c}" name="{n}" color="#0000{c:02x}"/>' for n, c in CODED.items())
    (folder / "macroclasses.xml").write_text(f'<macroclasses version="1">{items}</macroclasses>')
    labels = read_labels(zipped(folder, ".scpx"))
    assert (marked(labels), codes(labels.legend)) == (TRUTH, CODED)
    assert [entry.colour for entry in labels.legend] == [(0, 0, entry.code) for entry in labels.legend]


def test_errors_name_the_archive(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", "class,lon,lat\nwater,east,1\n")
    with pytest.raises(InputError, match=r"Line 2 of .*a\.zip.a\.csv"):
        read_labels(path)
    path.write_bytes(b"PK")
    with pytest.raises(InputError, match="Cannot unpack"):
        read_labels(path)


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("kind", ["folder", "files", "layers"])
def test_a_file_for_each_class(tmp_path, points, marked, legend, kind, listed):
    for name, rows in points(PIXELS, name=NAMES, id=[1, 1, 2, 1]).groupby("name"):
        if kind == "layers":
            rows[["geometry"]].to_file(tmp_path / "all.gpkg", layer=name)
        else:
            rows.drop(columns="name").to_file(tmp_path / f"{name}_training.shp")
    given = {"folder": tmp_path, "files": sorted(tmp_path.glob("*.shp")), "layers": tmp_path / "all.gpkg"}
    assert marked(read_labels(given[kind], legend=legend if listed else None)) == TRUTH


@pytest.mark.parametrize("values", [[7, 8, 7, 9], ["crop 1", "crop 2", "crop 1", "crop 3"]])
def test_parts_of_one_file_are_not_named_classes(tmp_path, points, values):
    frame = points(PIXELS, veg=values)
    frame[:2].to_file(tmp_path / "east.gpkg")
    frame[2:].to_file(tmp_path / "west.gpkg")
    assert list(read_labels(tmp_path).table["class"]) == list(map(str, values))


def test_bare_shapes_are_the_class_of_interest(points):
    pool = parse_classes(["pool"])
    assert list(read_labels(points(PIXELS[:2], id=[1, 2]), legend=pool).indices) == [0, 0]
    assert list(read_labels(points(PIXELS[:2], found=[1, 0]), legend=pool).indices) == [0, 1]


def test_a_misnamed_file_is_refused(tmp_path, points, legend):
    for name in ("water", "forrest"):
        points(PIXELS).to_file(tmp_path / f"{name}.gpkg")
    with pytest.raises(InputError, match=r"'forrest' \(nearest: 'forest'\)"):
        read_labels(tmp_path, legend=legend)


@pytest.mark.parametrize(
    ("fill", "nodata", "dtype", "water"),
    [
        (0, 0, "uint8", 5),
        (0, None, "int64", 5),
        (0, -9999, "float32", 5),
        (np.nan, None, "float64", 5),
        (255, 255, "uint8", 0),
    ],
)
def test_a_raster_of_codes(tmp_path, grid, marked, fill, nodata, dtype, water):
    values = np.full(grid.shape, fill, dtype)
    values[3, 4], values[10:12, 20:23] = water, 7
    profile = {"crs": grid.crs, "transform": grid.transform, "nodata": nodata, "dtype": dtype}
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", grid.width, grid.height, 1, **profile) as file:
        file.write(values, 1)
    labels = read_labels(tmp_path / "a.tif", legend=parse_classes([f"water | {water}", "forest | 7"]))
    assert marked(labels) == {(3, 4): "water"} | {(r, c): "forest" for r in (10, 11) for c in (20, 21, 22)}
    assert sorted(labels.table.geom_type) == ["Point", "Polygon"]
    assert codes(read_labels(tmp_path / "a.tif").legend) == {str(water): water, "7": 7}


RASTER_STYLE = """<!DOCTYPE qgis PUBLIC 'http://mrcc.com/qgis.dtd' 'SYSTEM'>
<qgis><pipe><rasterrenderer><colorPalette>
<paletteEntry value="0" label="No data" color="#000000" alpha="255"/>
<paletteEntry value="10" label="10 - water" color="#010203" alpha="255"/>
<paletteEntry value="20" label="trees, tall" color="#040506" alpha="255"/>
</colorPalette></rasterrenderer></pipe></qgis>"""
VECTOR_STYLE = """<qgis><renderer-v2><categories>
<category value="10" label="water" symbol="0"/><category value="20" label="trees, tall" symbol="1"/>
<category value="" label="" symbol="2"/></categories><symbols>
<symbol name="0"><layer><Option><Option name="color" value="1,2,3,255,rgb:0,0,0,1"/></Option></layer></symbol>
<symbol name="1"><layer><prop k="color" v="4,5,6,255"/></layer></symbol>
</symbols></renderer-v2></qgis>"""


@pytest.mark.parametrize(
    "text",
    [
        RASTER_STYLE,
        RASTER_STYLE.replace("colorPalette", "colorrampshader").replace("paletteEntry", "item"),
        VECTOR_STYLE,
        "0 0 0 0 0 empty\n10 1 2 3 255 water\n20 4 5 6 255 trees, tall\n",
        "10\t1\t2\t3\twater\r\n20\t4\t5\t6\ttrees, tall\r\nnv 0 0 0\r\n",
        "# Export\nINTERPOLATION:EXACT\n10.000000,1,2,3,255,water\n20,4,5,6,255,trees, tall\n",
        'name,value,R,G,B\nwater,10,1,2,3\n"trees, tall",20,4,5,6\n',
    ],
)
def test_styles_and_colour_maps(tmp_path, text):
    (tmp_path / "legend").write_text(text)
    assert read_classes(tmp_path / "legend") == parse_classes(["water|10|#010203", "trees, tall|20|#040506"])


@pytest.mark.parametrize(
    "text",
    [
        "Land cover legend 2021\n\n11 water\n12 forest\n21 urban area",
        "Strzegom\n11. water\n12) forest\n21.\turban area\n\nSource: our survey",
        "Strzegom\n========\n11 - water\n12 – forest\n21: urban area\n0 = Unclassified",
        "Classes:\nwater = 11\nforest: 12\nurban area (21)",
        "Our classes\n11,water\n12,forest\n21,urban area\nTotal,3",
        "1 Nature\n1.1 water\n1.2 forest\n2 Built\n2.1 urban area",
        "Strzegom\n- water | 11\n- forest | 12\n- urban area | 21",
        "Map of 2021\n\n1. water | 11\n2. forest | 12\nBuilt:\n3. urban area | 21",
    ],
)
def test_lists_as_people_type_them(text):
    assert codes(parse_classes(text.splitlines())) == {"water": 11, "forest": 12, "urban area": 21}


@pytest.mark.parametrize(
    "names",
    [
        ["mixed land use", "water"],
        ["10 m buffer", "20 m buffer"],
        ["forest 2020", "water 2020"],
        ["water", "parking lot 1", "court 2"],
    ],
)
def test_names_that_only_look_like_titles_or_numbers(names):
    assert list(codes(parse_classes(names))) == names


def test_numbered_labels_match_a_numbered_list(points):
    names = ["311 forest", "512 water"]
    assert list(read_labels(points(PIXELS[:2], class_=names), legend=parse_classes(names)).indices) == [0, 1]


def test_a_workbook_as_legend(tmp_path):
    pyogrio.write_dataframe(pd.DataFrame({"Code": CODES[1:], "Name": NAMES[1:]}), tmp_path / "a.xlsx")
    assert codes(read_classes(tmp_path / "a.xlsx")) == CODED


def test_an_earlier_map_as_legend():
    legend = read_classes(STORED / "map.tif")
    assert legend == read_classes(STORED / "map.gpkg") == read_labels(STORED / "map.gpkg").legend
    with pytest.raises(InputError, match="give it to `labels`"):
        read_classes(STORED / "sample.gpkg")


def test_published_legends():
    assert [entry.code for entry in read_classes("ESA WorldCover")] == [*range(10, 100, 10), 95, 100]
    water, *_, snow = read_classes("dynamic-world")
    assert (water.code, water.colour, snow.code) == (0, (0x41, 0x9B, 0xDF), 8)
    assert read_classes(["CORINE"])[4].name == "Water bodies"


@pytest.mark.parametrize("easting", ["1590105,5", "1 590 105,5", "1.590.105,5", "1,590,105.5", "1'590'105.5"])
def test_thousands_and_footers(tmp_path, easting):
    (tmp_path / "a.csv").write_text(
        f"class;x;y\nwater;{easting};1.234\nWater.;1;2\nTotal;3;4\nSource: us\n```"
    )
    labels = read_labels(tmp_path / "a.csv")
    assert (labels.table.geometry[0], list(labels.indices)) == (shapely.Point(1590105.5, 1.234), [0, 0, -1])
    assert len(labels.legend) == 2


def test_degrees_and_minutes(tmp_path):
    (tmp_path / "a.csv").write_text("class;lon;lat\na;54°30'36\"W;25°15.6'S\nb;E 16,5°;50.25 N\n")
    points = read_labels(tmp_path / "a.csv").table.geometry
    assert shapely.get_coordinates(points) == pytest.approx(np.array([[-54.51, -25.26], [16.5, 50.25]]))


def test_merged_and_text_categories(tmp_path, points):
    (tmp_path / "a.qml").write_text("""<qgis><renderer-v2><categories><category value="W" label="water"/>
<category label="forest"><val value="2"/><val value="3"/></category></categories></renderer-v2></qgis>""")
    legend = read_classes(tmp_path / "a.qml")
    assert codes(legend) == {"water": 1, "forest": 2}
    assert list(read_labels(points(PIXELS[:3], class_=["3", "W", "2"]), legend=legend).indices) == [1, 0, 1]


def test_a_discrete_ramp_has_no_last_bound(tmp_path):
    items = (
        f'<item value="{v}" label="{n}" color="#010203"/>'
        for v, n in zip([1, 2.5, "inf"], "abc", strict=True)
    )
    (tmp_path / "a.qml").write_text(
        f'<qgis><colorrampshader colorRampType="DISCRETE">{"".join(items)}</colorrampshader></qgis>'
    )
    assert codes(read_classes(tmp_path / "a.qml")) == {"a": 1, "b": 2, "c": 3}


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("own_codes", [["1", "2", "1", "3"], ["1", "2", "3", "4"], ["W", "F", "W", "U"]])
def test_arcgis_samples_keep_their_class_values(points, own_codes, named):
    names = ["water", "forest", "water", "road"]
    frame = points(
        PIXELS, Classcode=own_codes, Classname=names if named else None, Classvalue=[30, 10, 30, 20]
    )
    labels = read_labels(frame)
    assert [labels.legend[index].code for index in labels.indices] == [30, 10, 30, 20]


def test_the_docks_labels_bring_their_class_list(tmp_path, points):
    classes = [
        {"name": n, "code": c, "colour": "#010203", "texts": []} for n, c in [("water", 1), ("sand", 7)]
    ]
    tags = {"RSGEO_LIVE": json.dumps({"version": 1, "classes": classes})}
    points(PIXELS[:1], class_=["sand"]).to_file(path := tmp_path / "a.gpkg", layer_metadata=tags)
    assert codes(read_labels(path).legend) == codes(read_classes(path)) == {"water": 1, "sand": 7}


def test_a_local_grid_does_not_mix_with_degrees(grid, points):
    site = replace(grid, crs=rasterio.CRS.from_wkt('LOCAL_CS["site",UNIT["metre",1]]'))
    frame = points(PIXELS, class_=NAMES)
    local = frame.set_crs(site.crs, allow_override=True)
    for grids in [site], []:
        with pytest.raises(InputError, match="local grid"):
            read_labels([local, frame.to_crs(4326)], grids=grids)
    assert read_labels(local, grids=[grid]).table.crs == grid.crs


@pytest.mark.parametrize("name", ["a.gpkg", "a.csv", "a.tif", "a.txt"])
def test_a_name_that_is_not_utf8(tmp_path, name):
    path = tmp_path / os.fsdecode(b"for\xeat " + name.encode())
    path.write_text("water")
    for read in read_labels, read_classes:
        with pytest.raises(InputError, match=r"for\?t a.* is not UTF-8. Rename"):
            read(path)

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from rasterio.crs import CRS

from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.labels import parse_classes, read_labels, shots_layer

PIXELS = [(0, 0), (10, 20), (79, 99), (40, 7)]
NAMES = ["water", "forest", "water", "urban area"]
CODES = [512, 311, 512, 111]
TRUTH = dict(zip(PIXELS, NAMES, strict=True))


@pytest.fixture
def read(tmp_path, grid):
    def read(frame, name="labels.gpkg", **options):
        frame.to_file(tmp_path / name, driver="KML" if name.endswith("kml") else None)
        return read_labels(tmp_path / name, grids=[grid], **options)

    return read


@pytest.mark.parametrize(
    ("image", "labels", "field", "classes", "rows", "on_image"),
    [
        ("baker-lake.tif", "baker-lake-labels.gpkg", "Niveau_3", 5, 43, 26),
        ("coast-white-collar.tif", "coast-labels.gpkg", "Classname", 6, 23, 23),
        ("raleigh-6-bands.tif", "raleigh-points.shp", "label", 7, 1000, 885),
    ],
)
def test_as_found(data, caplog, image, labels, field, classes, rows, on_image):
    caplog.set_level("INFO")
    with rasterio.open(data / "as-found" / image) as scene:
        grid = Grid(scene.crs, scene.transform, scene.width, scene.height)
    found = read_labels(data / "as-found" / labels, grids=[grid])
    assert f"field '{field}'" in caplog.text
    assert (len(found.legend), len(found.table), len(found.footprints(grid))) == (classes, rows, on_image)


@pytest.mark.parametrize("crs", [32633, 4326, 3857, 2180])
@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson", "kml", "fgb"])
def test_formats_and_crss_agree(read, points, marked, suffix, crs):
    frame = points(PIXELS, **{"Name" if suffix == "kml" else "class": NAMES})
    assert marked(read(frame.to_crs(crs), f"labels.{suffix}")) == TRUTH


@pytest.mark.parametrize(
    "columns",
    [
        {"CLASS": ["Water ", "FOREST", " water", "Urban_Area"]},
        {"id": [1, 2, 3, 4], "whatever": NAMES, "type": list("abab")},
        {"code": CODES},
        {"class": [float(code) for code in CODES]},
        {"class": ["512.0", "forest", "512", " 111"]},
        {"n": CODES},
        {"class": NAMES, "predicted": NAMES[::-1]},
        {"CODE_18": CODES, "nom": ["eau", "forêt", "eau", "ville"]},
    ],
)
def test_fields_and_spellings_match_the_list(read, points, marked, legend, columns):
    labels = read(points(PIXELS, **columns), legend=legend)
    assert marked(labels) == TRUTH
    assert list(labels.table["class"]) == NAMES


@pytest.mark.parametrize(
    "columns",
    [
        {"LandCover": NAMES, "name": list("abcd"), "observer": list("xxyy")},
        {"class": CODES, "class_name": NAMES},
        {"class": CODES, "desc": NAMES},
        {"id": [1, 2, 3, 4], "veg": NAMES, "site": list("aaaa"), "comment": list("xxyy")},
        {"level1": ["nature", "nature", "nature", "built"], "level2": NAMES},
        {"name": ["p1", "p2", "p3", "p4"], "habitat": NAMES},
    ],
)
def test_the_field_is_found_without_a_list(read, points, marked, columns):
    assert marked(read(points(PIXELS, **columns))) == TRUTH


def test_an_ambiguous_field_is_asked_for(read, points, marked):
    frame = points(PIXELS, class_2019=NAMES[::-1], class_2024=NAMES)
    with pytest.raises(InputError, match=r"`label_field`: class_2019 \('urban area'.*class_2024"):
        read(frame)
    with pytest.raises(InputError, match=r"no field 'klass'.*'class_2019'"):
        read(frame, field="klass")
    assert marked(read(frame, field="CLASS_2024")) == TRUTH


def test_years_are_not_levels_of_one_legend(read, points):
    with pytest.raises(InputError, match="`label_field`"):
        read(points(PIXELS, class_2019=["water", "forest", "water", "forest"], class_2024=NAMES))


def test_numbers_follow_the_list_only_if_their_names_do(read, points, marked):
    plain = parse_classes(["water", "forest", "urban area"])
    assert marked(read(points(PIXELS, class_id=[1, 2, 1, 3]), legend=plain)) == TRUTH
    with pytest.raises(InputError, match="'lake'"):
        read(points(PIXELS, class_id=[2, 1, 2, 3], name=["lake", "trees", "lake", "town"]), legend=plain)


def test_the_legend_does_not_depend_on_row_order(read, points):
    frame = points(PIXELS, class_=NAMES)
    assert read(frame).legend == read(frame[::-1]).legend == parse_classes(["forest", "urban area", "water"])


def test_near_spellings_without_a_list_are_pointed_out(read, points, caplog):
    labels = read(points(PIXELS, class_=["WATER", "forest", "water", "forrest"]))
    assert [entry.name for entry in labels.legend] == ["forest", "forrest", "water"]
    assert "both 'forest' and 'forrest'" in caplog.text


def test_a_file_with_no_usable_row_is_refused(read, points):
    with pytest.raises(InputError, match=r"No row .* 2 \(another label gives this spot"):
        read(points([(1, 1), (1, 1)], class_=["water", "forest"]))


def test_codes_alone_keep_their_values(read, points, caplog):
    assert [(c.name, c.code) for c in read(points(PIXELS, code=CODES)).legend] == [
        ("111", 111),
        ("311", 311),
        ("512", 512),
    ]
    assert "English" in caplog.text
    assert [(c.name, c.code) for c in read(points(PIXELS, code=[0, 1, 0, 1])).legend] == [("0", 0), ("1", 1)]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"class": ["water", "forrest", "water", "urban"]}, r"'forrest' \(nearest: 'forest'\).*'urban area'"),
        ({"class": [512, 311, 0, 111]}, "0 .the list's codes: 512, 311, 111"),
        ({"class": [None] * 4, "map_class": NAMES}, "Fill in the field 'class'"),
        ({}, "has no fields"),
    ],
)
def test_refusals(read, points, legend, columns, message):
    with pytest.raises(InputError, match=message):
        read(points(PIXELS, **columns), legend=legend)


@pytest.mark.parametrize("rest", ["Other", "not water", "non-water", "No", "background", "water"])
@pytest.mark.parametrize("listed", [None, parse_classes(["water"])[:1]])
def test_one_class_is_set_against_the_rest(read, points, rest, listed):
    labels = read(points(PIXELS, class_=["water", rest, "water", rest]), legend=listed)
    assert labels.legend == parse_classes(["water"])
    assert list(labels.indices) == [0, rest != "water"] * 2


def test_the_rest_is_an_ordinary_class_among_several(read, points, legend):
    labels = read(points(PIXELS, class_=["water", "background", "forest", "water"]))
    assert [entry.name for entry in labels.legend] == ["background", "forest", "water"]
    assert list(read(points(PIXELS, class_=["forest"] * 4), legend=legend).indices) == [1] * 4


@given(st.integers(0, 4), st.sampled_from([4326, 32633]))
def test_a_split_gives_the_table_of_the_whole(grid, points, marked, cut, crs):
    frame = points(PIXELS, veg=NAMES, site=list("abcd"), visits=[1, 2, 3, 4])
    whole = read_labels(frame, grids=[grid])
    parts = read_labels([frame[:cut], frame[cut:].to_crs(crs)], grids=[grid])
    assert parts.table.drop(columns="geometry").to_csv() == whole.table.drop(columns="geometry").to_csv()
    assert (parts.legend, marked(parts)) == (whole.legend, TRUTH)


def test_files_and_frames_mix_and_are_left_unchanged(tmp_path, grid, points, marked):
    points(PIXELS[:2], label=NAMES[:2]).to_file(path := tmp_path / "a.gpkg")
    frame = points(PIXELS[2:], class_=NAMES[2:]).set_axis([7, 7]).rename_geometry("where")
    frame[0] = frame["where"].buffer(1)
    before = frame.copy()
    labels = read_labels([path, frame, str(path)], grids=[grid])
    assert (marked(labels), len(labels.table), labels.files) == (TRUTH, 4, (path,))
    assert frame.equals(before)


@pytest.mark.parametrize("nothing", [gpd.GeoDataFrame(), gpd.GeoDataFrame(geometry=[], crs=4326), []])
def test_a_session_may_start_without_labels(grid, legend, nothing):
    labels = read_labels(nothing, legend=legend, grids=[grid])
    assert (labels.legend, labels.files, labels.footprints(grid)) == (legend, (), [])
    assert labels.scene_matrix([("a", None)]).shape == (0, 1)
    assert (
        len(labels.overrides) == len(labels.skipped) == len(shots_layer(labels, [], {}, None, grid.crs)) == 0
    )
    with pytest.raises(InputError, match="no labels"):
        read_labels(nothing)


def test_wrong_types_are_named(points):
    for wrong in (None, [3], points(PIXELS).geometry, points(PIXELS).to_wkt()):
        with pytest.raises(InputError, match="a path, a GeoDataFrame or a list of them, not a"):
            read_labels(wrong)


def test_labels_extend_a_saved_legend(points, legend):
    labels = read_labels(points(PIXELS, class_=["quarry", "water", "311", "quarry"]), saved=legend)
    assert (labels.legend[:3], list(labels.indices)) == (legend, [3, 0, 1, 3])


def test_unusable_rows_are_kept_and_counted(read, points, marked, caplog):
    frame = points([(1, 1), (1.2, 1.2), (2, 2), (2, 2), (3, 3), (4, 4), (5, 5), (-50, 0)])
    frame["class"] = ["water", "forest", "water", "water", " ", "forest", "forest", "forest"]
    frame.loc[5:6, "geometry"] = [None, shapely.Point()]
    labels = read(frame)
    assert list(labels.indices) == [-1, -1, 1, 1, -1, -1, -1, 0]
    assert marked(labels) == {(2, 2): "water"}
    assert "1 (no class)" in caplog.text
    assert "2 (no geometry)" in caplog.text
    assert "2 (another label gives this spot another class)" in caplog.text


def test_several_layers(tmp_path, grid, points, marked):
    path = tmp_path / "project.gpkg"
    area = points([(5, 5)], name=["study area"])
    area.set_geometry(area.buffer(500)).to_file(path, layer="aoi")
    points(PIXELS, class_=NAMES).to_file(path, layer="train")
    assert marked(read_labels(path, grids=[grid])) == TRUTH
    pond = points([(30, 30)], Label=["water"])
    pond.set_geometry(pond.buffer(4)).to_crs(4326).to_file(path, layer="ponds")
    assert marked(read_labels(path, grids=[grid])) == TRUTH | {(30, 30): "water"}
    points([(9, 9)], class_=["forest"]).to_file(path, layer="test")
    with pytest.raises(InputError, match=r"which layer.*'test'.*layername="):
        read_labels(path, grids=[grid])
    assert marked(read_labels(f"{path}|layername=train", grids=[grid])) == TRUTH


def test_google_earth_folders_are_classes(tmp_path, grid, points, marked):
    frame = points(PIXELS, class_=NAMES).to_crs(4326)
    mark = "<Placemark><name>Untitled</name><Point><coordinates>{},{},0</coordinates></Point></Placemark>"
    folders = "".join(
        f"<Folder><name>{name}</name>{''.join(mark.format(p.x, p.y) for p in group.geometry)}</Folder>"
        for name, group in frame.groupby("class")
    )
    path = tmp_path / "places.kml"
    path.write_text(f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{folders}</Document></kml>')
    assert marked(read_labels(path, grids=[grid])) == TRUTH


def test_a_shapefile_lists_its_parts(read, points):
    labels = read(points(PIXELS, class_=NAMES), "a.shp")
    assert {file.suffix for file in labels.files} == {".shp", ".shx", ".dbf", ".prj", ".cpg"}


def test_folder_of_images(tmp_path, grid):
    for name in ["water/a.PNG", "water/._a.png", "fore\u0302t/summer/b.tif", ".thumbnails/c.png"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (6, 4), 77).save(tmp_path / name)
    (tmp_path / "water/Thumbs.db").write_text("")
    (tmp_path / "water/broken.jpg").write_text("no")
    Image.new("I;16", (6, 4), 3000).save(tmp_path / "water/deep.tif")
    labels = read_labels(tmp_path, grids=[grid])
    assert list(labels.table["class"]) == ["forêt", "water", "water", "water"]
    assert np.array_equal(labels.read_image(0), np.full((4, 6, 3), 77))
    assert labels.footprints(grid) == []
    with pytest.raises(InputError, match=r"Cannot read .*broken\.jpg"):
        labels.read_image(2)
    with pytest.raises(InputError, match="more than 8 bits"):
        labels.read_image(3)
    with pytest.raises(InputError, match="a folder for each class"):
        read_labels(tmp_path / "water")


@given(st.floats(0, 360), st.sampled_from([-30, -3, 7]), st.sampled_from([32633, 3857, None]))
def test_points_find_their_pixels_on_any_grid(tmp_path_factory, angle, height, epsg):
    transform = Affine.translation(5e5, 5e6) @ Affine.rotation(angle) @ Affine.scale(10, height)
    grid = Grid(CRS.from_epsg(epsg) if epsg else None, transform, 100, 80)
    geometry = gpd.points_from_xy(*grid.xy(*zip(*PIXELS, strict=True)), crs=epsg or 32633)
    path = tmp_path_factory.mktemp("grids") / "a.geojson"
    gpd.GeoDataFrame({"class": NAMES}, geometry=geometry.to_crs(4326) if epsg else geometry).to_file(path)
    found = read_labels(path, grids=[grid]).footprints(grid)
    assert [(f.rows.item(), f.cols.item()) for f in found] == PIXELS


def test_a_group_cannot_be_labelled(points):
    with pytest.raises(InputError, match="'roof', which the class list makes a group"):
        read_labels(points([(0, 0)], class_=["Roof"]), legend=parse_classes(["roof", "  dark", "  white"]))

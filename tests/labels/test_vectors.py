import json
import sqlite3
from contextlib import closing

import geopandas as gpd
import pandas as pd
import pytest
import shapely

from rsgeo.core.errors import InputError
from rsgeo.vectors import read_vector, touches

pytestmark = pytest.mark.filterwarnings("ignore:'crs' was not provided")


@pytest.mark.parametrize(
    "text",
    [
        "class,lon,lat\nNA,16.29,50.99\n",
        "\ufeffSurvey\r\n\r\nLatitude;Longitude;class;\r\n50,99;16,29;NA;\r\n;;;\r\n",
        'Lat (deg)\tLong (deg)\tclass\n 50.99°\t"16.29"\t NA\n',
        'class, POINT_X, POINT_Y\n"NA", 16.29, 50.99',
        'WKT,class\n"POINT Z (16.29 50.99 4)",NA\n',
    ],
)
def test_csv(tmp_path, grid, text):
    (path := tmp_path / "points.csv").write_bytes(text.encode())
    frame = read_vector(path, grids=[grid])
    assert frame.crs == "EPSG:4326"
    assert frame.to_dict("records") == [{"class": "NA", "geometry": shapely.Point(16.29, 50.99)}]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"class,place\nwater,here\n", "no coordinate columns"),
        ("a.csv", b"lon,lat\n16.29,50.99\n16d17m,50.99\n", "Line 3 .* '16d17m' as lon"),
        ("a.csv", b"lon,lat\n16,29,50,99\n", "Line 2 .* more cells"),
        ("a.csv", b"lon,lat\n50.99,16.29\n", "would lie on it with x and y"),
        ("a.csv", b"x,y\n1000,2000\n", "names no usable CRS"),
        ("a.csv", "class,x,y\nforêt,1,2".encode("cp1252"), "Save it as UTF-8"),
        ("a.geojson", b'{"type": "FeatureCollection", "features": [{"ty', "Cannot read"),
        ("a.gpkg", b"", "Cannot read"),
        ("a.zip", b"PK", "Unpack it"),
        ("a.shp", b"", r"Keep its \.shx"),
        ("done!.gpkg", b"", "Rename the file"),
    ],
)
def test_refusals(tmp_path, grid, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_vector(tmp_path / name, grids=[grid])


@pytest.mark.parametrize("crs", [32633, 4326])
@pytest.mark.parametrize("suffix", ["shp", "gpkg", "geojson"])
def test_no_crs_is_placed_by_the_image(tmp_path, grid, points, crs, suffix):
    points([(5, 5)]).to_crs(crs).set_crs(None, allow_override=True).to_file(path := tmp_path / f"a.{suffix}")
    frame = read_vector(path, grids=[grid])
    assert frame.crs == crs
    assert touches(frame.geometry, grid).all()


def test_layers_as_qgis_names_them(tmp_path, points):
    path = tmp_path / "two.gpkg"
    points([(1, 1)], n=[1]).to_file(path, layer="one")
    points([(1, 1), (2, 2)], n=[2, 3]).to_file(path, layer="two")
    with pytest.raises(InputError, match=r"several layers.*one, two.*\|layername=one"):
        read_vector(path)
    with pytest.raises(InputError, match="no layer 'three'"):
        read_vector(path, layer="three")
    assert list(read_vector(f"{path}|layerid=0").n) == [1]
    assert list(read_vector(f'{path}|layername=two|subset="n" > 2').n) == [3]
    assert list(read_vector(f"{path}|layername=two|geometrytype=Point").n) == [2, 3]


def test_geometry_is_repaired(tmp_path):
    bow_tie = [[0, 0, 9], [2, 2, 9], [2, 0, 9], [0, 2, 9], [0, 0, 9]]
    unclosed = [[0, 0], [1, 0], [1, 1], [0, 1]]
    shapes = [{"type": "Polygon", "coordinates": rings} for rings in ([bow_tie], [unclosed], [])] + [None]
    features = [{"type": "Feature", "properties": {}, "geometry": shape} for shape in shapes]
    (path := tmp_path / "a.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    geometry = read_vector(path).geometry
    assert list(shapely.area(geometry[:2].to_numpy())) == [2, 1]
    assert not geometry.has_z.any()
    assert list(geometry.isna()) == [False, False, True, True]


@pytest.mark.parametrize("name", ["étiquettes 标签.gpkg", "site #2 final?.geojson", "100%.shp", "a.shp.zip"])
def test_odd_paths(tmp_path, points, name):
    suffix = name[name.index(".") :]
    points([(1, 1)], n=["é"]).to_file(
        tmp_path / f"x{suffix}", driver="ESRI Shapefile" if "shp" in name else None
    )
    for part in tmp_path.iterdir():
        part.rename(tmp_path / (name.removesuffix(suffix) + part.name[1:]))
    assert list(read_vector(tmp_path / name).n) == ["é"]


def test_too_many_features(tmp_path, points, monkeypatch):
    monkeypatch.setattr("rsgeo.vectors.source.MAX_FEATURES", 1)
    points([(1, 1), (2, 2)]).to_file(tmp_path / "a.gpkg")
    with pytest.raises(InputError, match="2 features and the limit is 1"):
        read_vector(tmp_path / "a.gpkg")


def test_an_empty_layer_is_read(tmp_path, grid):
    gpd.GeoDataFrame(geometry=[], crs=4326).to_file(tmp_path / "a.gpkg")
    assert read_vector(tmp_path / "a.gpkg", grids=[grid]).empty


def test_rows_beyond_a_stale_count_are_read(tmp_path):
    path = tmp_path / "a.gpkg"
    gpd.GeoDataFrame(
        {"class": list("abcd")}, geometry=gpd.points_from_xy(range(4), range(4)), crs=4326
    ).to_file(path)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE gpkg_ogr_contents SET feature_count = 1")
    assert list(read_vector(path)["class"]) == list("abcd")


def test_long_identifiers_beside_a_blank_stay_exact(tmp_path, points):
    points([(0, 0), (1, 1)], cell=pd.array([2**60 + 1, None], "Int64")).to_file(tmp_path / "a.gpkg")
    assert read_vector(tmp_path / "a.gpkg")["cell"][0] == 2**60 + 1

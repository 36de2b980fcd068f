"""Make a map, read it and compare two."""

import os
import subprocess
import sys
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import rasterio
import shapely

import rsgeo
from tests.scene.rasters import UTM

CLASSES = ["forest", "urban area", "water"]
POINTS = {
    (26, 69): "forest",
    (96, 33): "forest",
    (25, 32): "urban area",
    (65, 22): "urban area",
    (10, 85): "water",
    (45, 90): "water",
}


class Map(NamedTuple):
    classes: np.ndarray
    profile: dict
    areas: list
    result: rsgeo.MapResult


def make_map(folder, scene, labels, classes=CLASSES, **options):
    result = rsgeo.map_scene(scene, classes, labels=labels, output=folder / "map.tif", **options)
    (made,) = result.maps
    with rasterio.open(made.paths.classes) as file:
        return Map(file.read(1), file.profile, made.areas, result)


def agreement(made, twin):
    return np.mean(made.classes == twin.classes)


def layer(made, name):
    return gpd.read_file(made.result.maps[0].paths.geopackage, layer=name)


def start(*arguments, **variables):
    """`rsgeo map` as a process of its own, which reports its progress in lines."""
    return subprocess.Popen(
        [sys.executable, "-m", "rsgeo_cli", "map", *map(str, arguments)],
        env={**os.environ, "RSGEO_PROGRESS": "lines", **{k: str(v) for k, v in variables.items()}},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def band(path):
    with rasterio.open(path) as file:
        return file.read(1)


def box(rows, cols):
    """The polygon around two slices of the test image."""
    return shapely.box(*UTM @ (cols.start, rows.stop), *UTM @ (cols.stop, rows.start))


def boxes(*places, **columns):
    return gpd.GeoDataFrame(columns, geometry=[box(*place) for place in places], crs=32633)

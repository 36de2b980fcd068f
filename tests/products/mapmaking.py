"""Maps written from given arrays, without a model."""

import sqlite3
from contextlib import closing, contextmanager

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from affine import Affine
from hypothesis import strategies as st
from rasterio.crs import CRS

from rsgeo.core.grid import Grid
from rsgeo.core.legend import LandClass
from rsgeo.products import MapPaths, MapWriter

LEGEND = (
    LandClass("water", 1, (48, 112, 208)),
    LandClass("forêt", 2, (32, 120, 56)),
    LandClass("urban area", 3, (208, 56, 48)),
)
FINISHING = ("shots", "review", "min_area", "smooth", "overrides", "shapes", "classifier")
PLACES = {
    "utm": (32633, Affine(10, 0, 500_000, 0, -10, 5_600_000)),
    "degrees": (4326, Affine(0.02, 0, 16, 0, -0.01, 65)),
    "feet": (2264, Affine(90, 0, 2_100_000, 0, -90, 740_000)),
    "web mercator": (3857, Affine(500, 0, 1_800_000, 0, -500, 9_000_000)),
    "rotated": (32633, Affine.translation(500_000, 5_600_000) @ Affine.rotation(30) @ Affine.scale(10, -20)),
    "south up": (32721, Affine(30, 0, 700_000, 0, 30, 7_200_000)),
    "no crs": (None, Affine.identity()),
}


def grid_of(shape, place="utm"):
    epsg, transform = PLACES[place]
    return Grid(epsg and CRS.from_epsg(epsg), transform, shape[1], shape[0])


def patches(shape, seed=0, size=4, values=(1, 2, 3), noise=0.0):
    rng = np.random.default_rng(seed)
    coarse = rng.choice(values, [side // size + 1 for side in shape])
    classes = coarse.repeat(size, 0).repeat(size, 1)[: shape[0], : shape[1]]
    return np.where(rng.random(shape) < noise, rng.choice(values, shape), classes)


small_maps = st.builds(
    patches,
    st.tuples(st.integers(1, 30), st.integers(1, 30)),
    st.integers(0, 10**6),
    st.integers(1, 8),
    st.sampled_from([(0,), (1, 2), (0, 1, 2, 3)]),
    st.sampled_from([0, 0.1, 0.5]),
)


def points(grid, rows, cols, names, **fields):
    geometry = shapely.points(*grid.xy(rows, cols))
    return gpd.GeoDataFrame({"class": np.array(names, object), **fields}, geometry=geometry, crs=grid.crs)


def boxes(*bounds, place="utm"):
    """Rectangles given in pixels, in degrees where the place has a CRS."""
    grid = grid_of((1, 1), place)
    shapes = gpd.GeoSeries([shapely.box(*box) for box in bounds], crs=grid.crs)
    shapes = shapes.affine_transform(grid.transform.to_shapely())
    return shapes.to_crs(4326) if grid.crs else shapes


def write_map(path, classes, place="utm", legend=LEGEND, **options):
    """Blocks arrive shuffled. Returns the paths and the areas."""
    grid = options.pop("grid", None) or grid_of(classes.shape, place)
    paths, nothing = MapPaths.for_output(path), points(grid, [], [], [], source="user", used=True)
    confidence = options.pop("confidence", np.full(classes.shape, 0.8))
    percent = options.pop("probabilities", None)
    finishing = {"shots": nothing, "review": nothing}
    finishing |= {name: options.pop(name) for name in FINISHING if name in options}
    windows = grid.windows(max(7, max(classes.shape) // 3))
    options = {"settings": {"command": "rsgeo map scene.tif"}, "overwrite": False, "inputs": [], **options}
    with MapWriter(paths, grid, legend, **options) as writer:
        for i in np.random.default_rng(0).permutation(len(windows)):
            part = classes[windows[i].toslices()]
            rgb = np.full((*part.shape, 3), 90, np.uint8)
            bands = None if percent is None else percent[:, *windows[i].toslices()]
            writer.write(windows[i], part, confidence[windows[i].toslices()], rgb, part > 0, bands)
        areas = writer.finish(**finishing)
    return paths, areas


def write_raster(path, values, grid, **profile):
    shape = {"width": grid.width, "height": grid.height, "count": 1, "dtype": values.dtype}
    with rasterio.open(path, "w", crs=grid.crs, transform=grid.transform, **shape, **profile) as raster:
        raster.write(values, 1)
    return path


def read(path):
    with rasterio.open(path) as raster:
        return raster.read(1)


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


@contextmanager
def opened(path):
    """As a database tool would, unseen by GDAL. The spatial index's triggers name these functions."""
    with closing(sqlite3.connect(path, autocommit=True)) as db:
        for function in ("ST_IsEmpty", "ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY"):
            db.create_function(function, 1, lambda _: 0)
        yield db


def run_sql(path, statement):
    with opened(path) as db:
        db.execute(statement)

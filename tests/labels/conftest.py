import geopandas as gpd
import pytest
from affine import Affine
from rasterio.crs import CRS

from rsgeo.core.grid import Grid
from rsgeo.labels import parse_classes


@pytest.fixture(scope="session")
def grid():
    """100 x 80 pixels of 10 m in Poland."""
    return Grid(CRS.from_epsg(32633), Affine(10, 0, 590_000, 0, -10, 5_650_000), 100, 80)


@pytest.fixture(scope="session")
def legend():
    return parse_classes(["water | 512", "forest | 311 | #004400 | dense trees", "urban area | 111"])


@pytest.fixture(scope="session")
def points(grid):
    """Make points at the centres of (row, column) pixels."""

    def make(pixels, **columns):
        geometry = gpd.points_from_xy(*grid.xy(*zip(*pixels, strict=True)))
        return gpd.GeoDataFrame(
            {k.rstrip("_"): v for k, v in columns.items()}, geometry=geometry, crs=grid.crs
        )

    return make


@pytest.fixture(scope="session")
def marked(grid):
    """The class that labels give to each pixel."""

    def find(labels):
        return {
            (row, col): labels.legend[labels.indices[footprint.row]].name
            for footprint in labels.footprints(grid)
            for row, col in zip(footprint.rows.tolist(), footprint.cols.tolist(), strict=True)
        }

    return find

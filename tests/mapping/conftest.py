"""A small crop of the example with model-labelled points, and its map."""

import geopandas as gpd
import numpy as np
import pytest
import rasterio
from rasterio.windows import Window

from tests.mapping.maps import CLASSES, POINTS, make_map
from tests.scene.rasters import BGRN, UTM, write


@pytest.fixture(scope="session")
def values(examples):
    """Blue, green and red of a town, woods and the reservoir."""
    with rasterio.open(examples / "itaipu.tif") as file:
        return file.read(window=Window(205, 275, 96, 100))


@pytest.fixture(scope="session")
def image(tmp_path_factory, values):
    return write(tmp_path_factory.mktemp("clean") / "clean.tif", values, BGRN[:3])


@pytest.fixture(scope="session")
def place():
    """Put the points on the same pixels of any grid."""

    def place(transform=UTM, crs="EPSG:32633"):
        places = [transform @ (col + 0.5, row + 0.5) for row, col in POINTS]
        geometry = gpd.points_from_xy(*np.transpose(places), crs=crs)
        return gpd.GeoDataFrame({"class": list(POINTS.values())}, geometry=geometry)

    return place


@pytest.fixture(scope="session")
def labels(image, place):
    place().to_file(path := image.with_name("points.gpkg"))
    return path


@pytest.fixture(scope="session")
def clean(image, labels):
    """The map of the clean files. It has to be a sensible one, or agreeing with it would prove nothing."""
    made = make_map(image.parent, image, labels)
    assert [CLASSES[made.classes[pixel] - 1] for pixel in POINTS] == list(POINTS.values())
    assert min(area.share for area in made.areas) > 0.1
    return made

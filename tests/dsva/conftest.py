"""A tiny data set cut from the example: four kinds of ground, and the negatives of two."""

import geopandas as gpd
import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio.windows import Window

from rsgeo.training.dsva import train_dsva
from tests.scene.rasters import open_one

IMAGES_A_CLASS = 8
INVERTED = {"water": "sand", "forest": "snow"}


@pytest.fixture(scope="session")
def class_folders(tmp_path_factory, examples):
    root, scene = tmp_path_factory.mktemp("classes"), open_one(examples / "itaipu.tif")
    for name, points in gpd.read_file(examples / "points.geojson").to_crs(scene.grid.crs).groupby("class"):
        rows, cols = rasterio.transform.rowcol(scene.grid.transform, points.geometry.x, points.geometry.y)
        chips = [
            scene.read(Window(col - 10, row - 10, 20, 20)).rgb for row, col in zip(rows, cols, strict=True)
        ]
        kinds = {name: chips, **{new: 255 - np.array(chips) for old, new in INVERTED.items() if old == name}}
        for kind, images in kinds.items():
            (root / kind).mkdir()
            for number in range(IMAGES_A_CLASS):
                image = np.rot90(images[number % len(images)], number // len(images))
                Image.fromarray(image).save(root / kind / f"{number}.png")
    return root


@pytest.fixture(scope="session")
def run(tmp_path_factory, class_folders):
    output = tmp_path_factory.mktemp("run") / "dsva"
    train_dsva(class_folders, output, probes=3, warmup_epochs=2, batches=5)
    return output

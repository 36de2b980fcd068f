"""Maps from names alone: python -m tests.measure.names TABLE FOLDER_OF_SCENES"""

import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import rasterio

from rsgeo.features import looks
from rsgeo.scene import open_scenes
from tests.measure.accuracy import table
from tests.measure.sites import Site, open_sites

ABSENT = ["snow and ice", "burnt areas", "vineyards", "salines"]


def wordings(folder):
    """Each scene by its own names, by two lists of synonyms, and in nine languages: see names.txt."""
    others = pd.read_csv(Path(__file__).with_suffix(".txt"), sep="|", comment="#")
    others.index = others["own"]

    def measure(site):
        lists = others.loc[site.names].T.to_numpy().tolist()
        return [site.score(site.mapper.fit(classes=names).predict().classes) for names in lists]

    print(*others.columns, sep=", ")
    table(open_sites(folder), measure)


def absent(folder):
    """The percentage that absent names take, and water where it is absent: by names, and with 4 points."""

    def measure(site):
        names, points = site.names.tolist(), site.points(4, 0)
        return [
            [
                100 * np.mean(site.mapper.fit(labels, names + more).predict(step=2).classes > len(names))
                for labels in (None, points)
            ]
            for more in [ABSENT, ["water"] * ("water" not in names)]
        ]

    table(open_sites(folder), measure)


def infrared(folder):
    """The scenes that have near infrared, as 8-bit colour infrared: with natural colour, and without."""

    def sites(scratch):
        for path in sorted(Path(folder).iterdir()):
            (scene,), _ = open_scenes(path / "image.tif")
            if "nir" in scene.band_names:
                block, grid, bands = scene.read(scene.grid.window), scene.grid, ("nir", "red", "green")
                values = block.bands[[scene.band_names.index(band) for band in bands]]
                image = Path(scratch, f"{path.name}.tif")
                place = grid.width, grid.height, 3, grid.crs, grid.transform
                with rasterio.open(image, "w", "GTiff", *place, "uint8", nodata=0) as file:
                    file.write((255 * values).clip(1, 255).astype("uint8") * block.valid)
                    file.descriptions = bands
                yield path, image

    with tempfile.TemporaryDirectory() as scratch:
        made = list(sites(scratch))
        for colour in (looks.natural_colour, lambda block, _: block.rgb):
            with patch.object(looks, "natural_colour", colour):
                table((Site(*one) for one in made), lambda site: [site.score(site.map())])


if __name__ == "__main__":
    {one.__name__: one for one in (wordings, absent, infrared)}[sys.argv[1]](sys.argv[2])

"""Time the live dock from click to repaint: `python -m tests.qgis_plugin.measure [SIDE]`.

The scene is the example or, given a side in pixels, the example mirrored to that size. Nothing is cached.
The example is timed again among 3,000 labels, whose classes come from its own map.
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio

import rsgeo
from plugins.build_zip import build
from tests.qgis_plugin.harness import Desktop, Profile

EXAMPLES = Path(__file__).parents[2] / "examples"
NAMES = (EXAMPLES / "classes.txt").read_text().strip()


def write_scene(path, side):
    with rasterio.open(EXAMPLES / "itaipu.tif") as source:
        pixels = source.read()
        if side:
            pixels = np.pad(pixels, [(0, 0), *((0, side - length) for length in source.shape)], "symmetric")
        layout = {"height": pixels.shape[1], "width": pixels.shape[2], "compress": None, "tiled": True}
        with rasterio.open(
            path, "w", **{**source.profile, **layout, "blockxsize": 256, "blockysize": 256}
        ) as out:
            out.write(pixels)
            out.descriptions = source.descriptions
            out.build_overviews([2, 4, 8, 16])
        points = gpd.read_file(EXAMPLES / "points.geojson").to_crs(source.crs)
        return [
            (name, source.index(p.x, p.y)) for name, p in zip(points["class"], points.geometry, strict=True)
        ]


def timed(what, desktop, act):
    start = time.perf_counter()
    act()
    assert not (message := desktop.settle(ignoring=["refine"])["message"]), message
    print(f"{what}: {time.perf_counter() - start:.1f} s")


def click(what, desktop, points):
    times = []
    for name, pixel in points:
        desktop.keys(names=str(NAMES.splitlines().index(name) + 1))
        times.append(desktop.seconds_to_repaint(pixel=pixel))
    times, own = zip(*times, strict=True)
    print(
        f"{what}: median {statistics.median(times):.2f} s, longest {max(times):.2f} s, of {len(times)}; "
        f"in QGIS itself {statistics.median(own):.3f} s"
    )


def many_labels(path, count=3000):
    view = rsgeo.Mapper(path, NAMES.splitlines()).fit(EXAMPLES / "points.geojson").predict()
    places = np.random.default_rng(0).permutation(np.argwhere(view.classes))[:count].T
    names = [view.legend[code - 1].name for code in view.classes[*places]]
    return list(zip(*view.grid.xy(*places), names, strict=True))


def main(folder, side):
    os.environ["RSGEO_FEATURE_CACHE"] = str(folder / "features")
    points = write_scene(folder / "scene.tif", side)
    build(folder / "plugin.zip")
    desktop = Desktop(Profile(folder / "qgis"))
    desktop.install(zip_file=folder / "plugin.zip")
    desktop.open_dock(image=desktop.add_raster(source=folder / "scene.tif"))
    desktop.click_widget(name="names")
    desktop.type_text(text=NAMES)
    timed("First map of the whole scene", desktop, lambda: desktop.click_widget(name="start"))
    click("Click to repaint, whole scene", desktop, points[::2] if side else points)
    if side:
        timed("Zoom to a new megapixel", desktop, lambda: desktop.zoom_to_image(pixels=1000))
        click("Click to repaint, one megapixel", desktop, points[1::2])
    else:
        timed(
            "Paste 3,000 points",
            desktop,
            lambda: desktop.paste_points(rows=many_labels(folder / "scene.tif")),
        )
        click("Click to repaint among them", desktop, [(name, (row + 1, col)) for name, (row, col) in points])
    print(f"Load average: {os.getloadavg()[0]:.1f}")
    desktop.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if len(sys.argv) > 1 else 0)

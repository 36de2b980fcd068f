"""Time and memory of writing and using a large map: python -m tests.measure.products MAP

MAP, one of rsgeo's, is mirrored to the size of a Sentinel-2 tile. Each job is a process of its own.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

SIDE, PARCELS = 10_980, 100_000


def write(source, output, side, smooth=""):
    """Prints the seconds from the last block to the published files."""
    from dataclasses import replace

    import numpy as np

    from rsgeo import read_map
    from rsgeo.products import MapPaths, MapWriter
    from tests.products.mapmaking import read

    file = read_map(source)
    grid = replace(file.grid, width=int(side), height=int(side))
    classes, percent = read(file.path), read(file.confidence)
    rows, cols = (np.pad(np.arange(length), (0, grid.width), "symmetric") for length in classes.shape)
    with MapWriter(MapPaths.for_output(output), grid, file.legend, {}, overwrite=True, inputs=[]) as writer:
        for window in grid.windows(1024):
            down, across = window.toslices()
            at = np.ix_(rows[down], cols[across])
            writer.write(
                window, classes[at], percent[at] / 100, np.dstack([percent[at]] * 3), classes[at] > 0
            )
        started = time.perf_counter()
        writer.finish(min_area=90 * grid.resolution**2 if smooth else None, smooth=bool(smooth))
    print(f"  finishing alone: {time.perf_counter() - started:.2f} s", file=sys.stderr)


def parcels(source, output):
    """Cells of about 25 vertices that tile the map, shuffled and in degrees."""
    import geopandas as gpd
    import numpy as np
    import shapely

    from rsgeo import read_map

    grid = read_map(source).grid
    seeds = shapely.multipoints(np.random.default_rng(0).uniform(0, SIDE, (PARCELS, 2)))
    cells = shapely.clip_by_rect(shapely.get_parts(shapely.voronoi_polygons(seeds)), 0, 0, SIDE, SIDE)
    placed = gpd.GeoSeries(cells, crs=grid.crs).segmentize(7).affine_transform(grid.transform.to_shapely())
    placed.sample(frac=1, random_state=0).to_crs(4326).to_file(output)


def measure(title, module, *arguments):
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", module, *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{title} failed")
    print(f"{title}: {time.perf_counter() - started:.1f} s, {usage.ru_maxrss / 1024:.0f} MiB", flush=True)


def main(source):
    with TemporaryDirectory() as name:
        small, plain, smooth, zones = (
            Path(name, file) for file in ("a.tif", "b.tif", "c.tif", "parcels.gpkg")
        )
        measure("Write 3.8 megapixels", __spec__.name, "write", source, small, 1950)
        measure("Write the tile", __spec__.name, "write", source, plain, SIDE)
        measure("Write it sieved and smoothed", __spec__.name, "write", source, smooth, SIDE, "smooth")
        measure("Make parcels", __spec__.name, "parcels", plain, zones)
        measure(
            "zones",
            "rsgeo_cli",
            "zones",
            plain,
            zones,
            "-o",
            Path(name, "z.gpkg"),
            "--csv",
            Path(name, "z.csv"),
        )
        measure("sample", "rsgeo_cli", "sample", plain)
        measure("assess against a raster", "rsgeo_cli", "assess", plain, "--reference", smooth)


if __name__ == "__main__":
    if job := {"write": write, "parcels": parcels}.get(sys.argv[1]):
        job(*sys.argv[2:])
    else:
        main(sys.argv[1])

"""Dates, layers and change: python -m tests.measure.dates reuse|stack|change|layer FOLDER_OF_SCENES

`scale SIDE DATES...` times stacks of the example. A scene's other dates are in its folder `dates`.
"""

import logging
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
from affine import Affine
from rasterio.windows import Window
from scipy import ndimage

import rsgeo
from tests.mapping.maps import band
from tests.measure import speed
from tests.measure.accuracy import mean_score, row
from tests.measure.sites import Site

DRAWS = 3


def dated(folder):
    return [(path, dates) for path in sorted(folder.iterdir()) if (dates := sorted(path.glob("dates/*.tif")))]


def copy(source, path, window=None, values=None):
    with rasterio.open(source) as file:
        values = file.read(window=window) if values is None else values
        transform = file.window_transform(window) if window else file.transform
        profile = file.profile | {"height": values.shape[1], "width": values.shape[2], "transform": transform}
        with rasterio.open(path, "w", **profile) as out:
            out.write(values)
            out.descriptions = file.descriptions
    return path


def taught(mapper, labels, scratch):
    return mapper.fit(labels).write(scratch / "taught.tif", overwrite=True).maps[0].paths.classifier


def reuse(folder, scratch):
    """Labelled directly, and by the classifier of the first date or of the scene's left half."""
    for path, (first, *later) in dated(folder):
        source = Site(path, first)
        for date in later:
            site, scores = Site(path, date), []
            for seed in range(DRAWS):
                saved = taught(source.mapper, labels := site.points(4, seed), scratch)
                carried = rsgeo.Mapper(date, classifier=saved).predict().classes
                scores.append([site.score(site.map(labels)), site.score(carried)])
            row(f"{site.name} {date.stem}", np.mean(scores, 0))
    for site in (site for site in map(Site, sorted(folder.iterdir())) if site.dense):
        (height, width), scores = site.known.shape, []
        windows = Window(0, 0, width // 2, height), Window(width // 2, 0, width - width // 2, height)
        left, right = (copy(site.folder / "image.tif", scratch / f"{w.col_off}.tif", w) for w in windows)
        site.scored[:, : width // 2], source = 0, rsgeo.Mapper(left, site.folder / "classes.txt")
        for seed in range(DRAWS):
            labels = site.points(400, seed)
            labels = labels[site.pixels(labels)[:, 1] < width // 2].groupby("class").head(4)
            carried = rsgeo.Mapper(right, classifier=taught(source, labels, scratch)).predict().classes
            scores.append(
                [site.score(site.map(labels)), site.score(np.pad(carried, ((0, 0), (width // 2, 0))))]
            )
        row(f"{site.name}, right half", np.mean(scores, 0))


def stack(folder, scratch):
    """The mean of the single dates, and their stack."""
    for path, dates in dated(folder):
        single = np.mean([mean_score(Site(path, date)) for date in dates], 0)
        row(path.name, [single, mean_score(Site(path, dates, stack=True))])


def change(folder, scratch):
    """Percent of the other ground, and of 12 squares swapped for another class's, that is called changed."""
    for path, (first, *later) in dated(folder):
        site, rng = Site(path, first), np.random.default_rng(0)
        for date in later:
            with rasterio.open(date) as file:
                values, original, planted = file.read(), file.read(), np.zeros(file.shape, bool)
            for classes in rng.permuted(np.tile(site.classes, (12, 1)), axis=1):
                corners = [rng.choice(np.argwhere(site.known[6:-6, 6:-6] == k)) for k in classes[:2]]
                here, there = (np.s_[..., top : top + 12, left : left + 12] for top, left in corners)
                values[here], planted[here] = original[there], True
            after, near = (
                copy(date, scratch / "after.tif", values=values),
                ndimage.binary_dilation(planted, iterations=4),
            )
            labels = site.points(4, 0)
            labels = labels[~near[*site.pixels(labels).T]]
            a, b = site.map(labels), Site(path, after).map(labels)
            options = {"labels": labels, "output": scratch / "change.tif", "overwrite": True}
            flagged = (
                band(rsgeo.map_change(first, after, path / "classes.txt", **options).maps[2].paths.classes)
                > 1
            )
            regions = ~near & (a > 0) & (b > 0), planted
            row(date.stem, [[100 * one[region].mean() for region in regions] for one in (a != b, flagged)])


def layer(folder, scratch):
    """No layer, a layer of noise, and a noisy height at a third of the resolution."""
    site = Site(folder / "zurich")
    grid, noise = site.mapper.grid, np.random.default_rng(0).normal(0, 1, site.known.shape)
    tall = np.isin(site.known, 1 + np.flatnonzero(np.isin(site.names, ["building", "trees"])))
    layers = [
        (values[None, 1::3, 1::3].astype("float32"), grid.transform @ Affine.scale(3), grid.crs)
        for values in (noise, noise + 12 * tall)
    ]
    row(site.name, [mean_score(one) for one in (site, *(Site(site.folder, layer=one) for one in layers))])


def scale(scratch, side, counts):
    """Ten bands a date. The dates share their colours, which are encoded once, and no other band."""
    scene, rng = speed.make_scene(scratch, side, 10), np.random.default_rng(0)
    with rasterio.open(scene) as file:
        values, dates = file.read(), []
    for day in range(1, max(counts) + 1):
        values[3:] = values[3:][rng.permutation(7)] + day
        dates.append(copy(scene, scratch / f"2020{day:02}01.tif", values=values))
    del values
    for count in counts:
        arguments = [*dates[:count], "--stack", "--labels", speed.POINTS, "-o", scratch / f"map{count}.tif"]
        speed.measure(f"{count} dates", ["rsgeo_cli", "map", *arguments], scratch / "cache")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as scratch:
        if sys.argv[1] == "scale":
            scale(Path(scratch), int(sys.argv[2]), [*map(int, sys.argv[3:])])
        else:
            {f.__name__: f for f in (reuse, stack, change, layer)}[sys.argv[1]](
                Path(sys.argv[2]), Path(scratch)
            )

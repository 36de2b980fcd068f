"""Reconciles the maps of two dates: a pixel changes class only where its imagery changed too."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from rasterio.windows import Window

from rsgeo.classifiers.base import Classifier, Painted
from rsgeo.core.errors import InputError
from rsgeo.core.plane import Plane
from rsgeo.core.windows import grown, moved, slices
from rsgeo.core.workers import Workers
from rsgeo.features.cells import spectra_of
from rsgeo.features.sites import Marked, gather
from rsgeo.job import Job
from rsgeo.refine.sieving import sieve
from rsgeo.scene import Block, Scene
from rsgeo.solvers.difference import Difference
from rsgeo.solvers.picking import squared_distances

CHANGED = 1.8
"""The imagery has changed where it differs so many times more than on typical unchanged ground."""
DOUBT = 0.2
"""Unsure classes need a larger difference: it is weighted by this power of both dates' confidence."""
STEEPNESS = 6
RIM = 1
"""Differences are averaged over so many pixels around, since two dates never lie exactly on each other."""
FRINGE_METRES = 300
"""Differences count for less so near to cloud, whose haze no quality band marks."""
CLOUD_METRES, FINEST_CLOUDY = 1000, 9
"""Ground that is white so far around is cloud. In finer pixels than these, it could be a roof."""
SQUARE_VALUES = 8_000_000
LEAST_PIXELS = 50


class Date(NamedTuple):
    """A window of one date's map. `classes` are places in the legend + 1, or 0 for none."""

    classes: np.ndarray
    percent: np.ndarray


class Comparison:
    """For a job with two maps on one grid: `add` each date's own map, then go through `reconciled`."""

    def __init__(self, job: Job, folder: Path) -> None:
        classifiers = [job.solution.sites[number].classifier for number in (0, 1)]
        self._scenes = [classifier.site.scenes[0] for classifier in classifiers]
        self._extent, self._workers = job.extents[0], job.fitter.runtime.workers
        self._size, self._min_area = len(job.solution.labels.legend) + 1, job.options.min_area
        self._difference = _fit_difference(classifiers, self._workers)
        grid = self._extent.grid
        planes = [Plane(folder / f"{number}.raw", grid, np.uint8) for number in range(5)]
        self._classes, self._percent, self._imagery = planes[:2], planes[2:4], planes[4]
        self._pairs = Plane(folder / "pairs.raw", grid, np.uint16)  # both final classes in one number
        bands = sum(len(scene.band_names) for scene in self._scenes)
        self._windows = list(grid.windows(2 ** int(math.log2(SQUARE_VALUES / bands) / 2)))

    def add(self, date: int, part: Painted) -> None:
        corner = part.window.row_off, part.window.col_off
        self._classes[date].write(part.classes * part.valid, *corner)
        self._percent[date].write(np.rint(100 * part.confidence), *corner)

    def reconciled(self) -> Iterator[tuple[Window, list[Date], np.ndarray]]:
        """Each window, its two dates, and how sure it is, in percent, that the imagery changed."""
        self._pair()
        if self._min_area:  # of the pairs, so that merging makes no change of its own
            sieve(
                self._pairs,
                self._imagery,
                math.ceil(self._min_area / (self._pairs.grid.resolution or 1) ** 2),
            )
        for window in self._windows:
            a, b, p, q, pairs, imagery = _read(
                [*self._classes, *self._percent, self._pairs, self._imagery], window
            )
            final, dates = np.divmod(pairs, self._size), []
            # Where one date overruled the other, its lead is all the confidence that is left.
            overruled = (a != b) & (a > 0) & (b > 0) & (final[0] == final[1])
            settled = np.minimum(np.maximum(p, q), 50 + (np.maximum(p, q) - np.minimum(p, q)) // 2)
            for own, percent, classes in zip((a, b), (p, q), final, strict=True):
                percent = np.where(classes == own, percent, np.minimum(percent, 100 - percent))
                dates.append(Date(classes * (own > 0), np.where(overruled, settled, percent)))
            yield window, dates, imagery

    def _pair(self) -> None:
        places = [
            moved(one, self._extent.window.row_off, self._extent.window.col_off) for one in self._windows
        ]
        scores = self._workers.map(
            "Comparing the dates", partial(_score, self._difference, self._scenes), places
        )
        for (score, white), window in zip(scores, self._windows, strict=True):
            a, b, p, q = _read([*self._classes, *self._percent], window)
            # Wide white ground is unmarked cloud, unless it is surely of a class, such as snow.
            clear = np.maximum((1 - white) ** 4, 0.02) ** (1 - np.array([p, q], np.float32) / 100)
            score = np.minimum(score, 10) * clear.prod(0)
            ratio = score * (p * q / np.float32(1e4)) ** DOUBT / CHANGED
            imagery = np.rint(100 - 100 / (1 + ratio**STEEPNESS))
            changed = (imagery >= 50) & (a > 0) & (b > 0)
            surer = np.where((b == 0) | ((a > 0) & (p >= q)), a, b)
            pairs = np.where(changed, a, surer) * self._size + np.where(changed, b, surer)
            self._pairs.write(pairs, window.row_off, window.col_off)
            self._imagery.write(imagery, window.row_off, window.col_off)


def _fit_difference(classifiers: Sequence[Classifier], workers: Workers) -> Difference:
    """From sampled pixels of the whole scene to which both dates give one class, however few they are."""
    first, second = classifiers
    scenes = [first.site.scenes[0], second.site.scenes[0]]
    (cells, earlier), (known, later) = first.candidates(), second.candidates()
    same, rows = second.examples([Marked(second.site, place[None]) for place in cells.places])
    if len(rows) < min(LEAST_PIXELS, len(cells.places)):
        raise InputError(
            f"{scenes[0].source} and {scenes[1].source} have next to no clear ground in common. "
            "Check that they show one place, or choose a date with less cloud."
        )
    nearest = squared_distances(second.comparable(same.features), second.comparable(known.features)).argmin(1)
    kept = rows[earlier[rows].argmax(1) == later[nearest].argmax(1)]
    places = cells.places[kept if len(kept) >= LEAST_PIXELS else rows]
    groups = [marked.places for marked, _ in gather([Marked(first.site, places)], 256)]
    found = list(workers.map("Comparing the dates", partial(_spectra_at, scenes), groups))
    return Difference.fit(*map(np.concatenate, zip(*found, strict=True)))


def _spectra(scene: Scene, block: Block) -> np.ndarray:
    """[H, W, B]"""
    return np.moveaxis(spectra_of(block, "embedding" if scene.kind == "embedding" else "all"), 0, 2)


def _spectra_at(scenes: Sequence[Scene], places: np.ndarray) -> list[np.ndarray]:
    corner = places.min(0)
    window = Window(*corner[::-1].tolist(), *(places.max(0) + 1 - corner)[::-1].tolist())
    return [_spectra(scene, scene.read(window))[*(places - corner).T] for scene in scenes]


def _score(difference: Difference, scenes: Sequence[Scene], window: Window) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's difference, and [2, H, W] the share of nearby ground that is white on that date only."""
    grid = scenes[0].grid
    metres = grid.resolution or 1
    fringe = int(np.clip(FRINGE_METRES / metres, 3, 32))
    reach = int(np.clip(CLOUD_METRES / metres, 10, 64)) if metres >= FINEST_CLOUDY else 0
    seen = grown(window, max(fringe, reach)).intersection(grid.window)
    blocks = [scene.read(seen) for scene in scenes]
    valid = blocks[0].valid & blocks[1].valid
    score = difference(*(one.reshape(valid.size, -1) for one in map(_spectra, scenes, blocks, strict=True)))
    score = _mean(score.reshape(valid.shape) * valid, RIM) / np.maximum(_mean(valid, RIM), 1e-3)
    for scene, block in zip(scenes, blocks, strict=True):
        if scene.cloud_share:
            score *= _mean(block.valid, fringe) ** 2
    white = np.array([(block.bands.min(0) > 1) & valid & bool(reach) for block in blocks])
    inner = slices(window, seen)
    return score[inner], np.array([_mean(one, reach)[inner] for one in white & ~white[::-1]])


def _mean(values: np.ndarray, reach: int) -> np.ndarray:
    return cv2.blur(values.astype(np.float32), (2 * reach + 1,) * 2)


def _read(planes: Sequence[Plane], window: Window) -> list[np.ndarray]:
    whole = (np.memmap(plane.path, plane.dtype, "r", shape=plane.grid.shape) for plane in planes)
    return [np.array(values[window.toslices()], np.uint16) for values in whole]

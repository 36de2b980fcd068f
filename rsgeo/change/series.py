"""The maps of several dates on one grid, held on disk."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import geopandas as gpd
import numpy as np
from rasterio.windows import Window

from rsgeo.core.grid import Grid
from rsgeo.core.legend import Legend
from rsgeo.core.plane import Plane
from rsgeo.products import burn_overrides
from rsgeo.refine.sieving import sieve


class Series:
    """`classes` are places in the legend + 1, or 0 for none, and `percent` is their confidence.

    `alike` is how sure the imagery alone makes it, in percent, that nothing changed.
    """

    def __init__(self, folder: Path, grid: Grid, legend: Legend, dates: Sequence[str]) -> None:
        self.folder, self.grid, self.legend, self.dates = folder, grid, legend, dates
        self.classes = [Plane(folder / f"classes{n}.raw", grid, np.uint8) for n in range(len(dates))]
        self.percent = [Plane(folder / f"percent{n}.raw", grid, np.uint8) for n in range(len(dates))]
        self.alike = Plane(folder / "alike.raw", grid, np.uint8)

    def write(self, window: Window, classes: np.ndarray, percent: np.ndarray, alike: np.ndarray) -> None:
        """A window of every date [T, H, W]. A class that flickers for one date is taken out."""
        steady = without_flicker(classes)
        percent = np.where(steady == classes, percent, np.minimum(percent, 100 - percent))
        planes = [*self.classes, *self.percent, self.alike]
        for plane, values in zip(planes, [*steady, *percent, alike], strict=True):
            plane.write(values, window.row_off, window.col_off)

    def strips(self) -> Iterator[tuple[Window, np.ndarray, np.ndarray, np.ndarray]]:
        """Each strip's window, its `classes` and `percent` [T, H, W], and `alike`."""
        for top, alike in self.alike.strips():
            classes, percent = (
                np.array([plane.read(top, len(alike)) for plane in planes])
                for planes in (self.classes, self.percent)
            )
            yield Window(0, top, self.grid.width, len(alike)), classes, percent, alike

    def sieve(self, min_area: float) -> None:
        """Merge small patches of pairs of classes, so that merging makes no change of its own."""
        pairs, size = Plane(self.folder / "pairs.raw", self.grid, np.uint16), len(self.legend) + 1
        for date, (earlier, later) in enumerate(pairwise(self.classes)):
            for top, old in earlier.strips():
                new = later.read(top, len(old)).astype(np.uint16)
                pairs.write(np.where(old, old, new) * size + np.where(new, new, old), top)
            sieve(pairs, self.percent[date + 1], math.ceil(min_area / (self.grid.resolution or 1) ** 2))
            for top, merged in pairs.strips():
                (old, new), settled = np.divmod(merged, size), earlier.read(top, len(merged))
                if date == 0:
                    earlier.write(settled := old * (settled > 0), top)
                new = np.where((old == new) & (settled > 0), settled, new)
                later.write(new * (later.read(top, len(merged)) > 0), top)

    def draw(self, date: int, overrides: gpd.GeoDataFrame) -> None:
        for top, classes in self.classes[date].strips():
            percent = self.percent[date].read(top, len(classes))
            grid = self.grid.crop(Window(0, top, self.grid.width, len(classes)))
            burn_overrides(classes, percent, grid, overrides, np.arange(len(self.legend)) + 1)
            self.classes[date].write(classes, top)
            self.percent[date].write(percent, top)


def carried_forward(classes: np.ndarray) -> np.ndarray:
    """Classes [T, ...] in which a gap has the last class that was seen."""
    known = classes.copy()
    for earlier, later in pairwise(known):
        np.copyto(later, earlier, where=later == 0)
    return known


def without_flicker(classes: np.ndarray) -> np.ndarray:
    """A date takes the class of the nearest dates before and after it that have one, if they agree."""
    steady, ahead, behind = classes.copy(), carried_forward(classes[::-1])[::-1], classes[0]
    for own, following in zip(steady[1:-1], ahead[2:], strict=True):
        np.copyto(own, behind, where=(own > 0) & (behind > 0) & (behind == following))
        behind = np.where(own, own, behind)
    return steady

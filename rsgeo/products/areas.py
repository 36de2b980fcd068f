"""True ground areas of pixels and classes."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window

from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.core.legend import Legend, grouped, nodata_of
from rsgeo.core.mapfile import open_raster, read_map, strips

KNOT_SPACING_M = 10_000
MOST_KNOTS = 129


@dataclass(frozen=True)
class ClassArea:
    """`share` is the class's part, 0 to 1, of the classified ground. `area_m2` is None without a CRS."""

    name: str
    code: int
    pixels: int
    area_m2: float | None
    share: float


class AreaUnit(NamedTuple):
    name: str
    m2: float

    def figure(self, area_m2: float | None) -> str:
        """The area in this unit with two decimals, or with as many more as show two digits of a small one."""
        value = (area_m2 or 0) / self.m2
        return f"{value:,.{max(2, 1 - math.floor(math.log10(value or 1)))}f}"


class Ground:
    """Measures pixels in square metres or, where that is not `known`, in pixels.

    A pixel's area changes slowly, so it is measured on a coarse lattice of knots and interpolated.
    """

    def __init__(self, grid: Grid) -> None:
        resolution = grid.resolution
        self.known = resolution is not None
        reach = [size * (resolution or 0) / KNOT_SPACING_M for size in grid.shape]
        rows, cols = (
            np.linspace(0, max(size - 1, 1), min(MOST_KNOTS, 3 + int(steps)))
            for size, steps in zip(grid.shape, reach, strict=True)
        )
        if resolution is None:
            knots = np.ones((len(rows), len(cols)))
        else:
            # Corners can lie off the globe, as in a geostationary view.
            knots = np.nan_to_num(grid.pixel_area(rows[:, None], cols), nan=resolution**2)
        # For each row of knots: its weight in each row of pixels, and its areas in each column.
        self._down = np.array([np.interp(np.arange(grid.height), rows, row) for row in np.eye(len(rows))])
        self._areas = np.array([np.interp(np.arange(grid.width), cols, row) for row in knots])
        self._across = _running(self._areas)

    def pixel_areas(self, window: Window) -> np.ndarray:
        rows, cols = window.toslices()
        return self._down[:, rows].T @ self._areas[:, cols]

    def summed(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """The area above and to the left of each pixel corner."""
        parts = zip(_running(self._down), self._across, strict=True)
        return sum((down[rows] * across[cols] for down, across in parts), np.zeros(len(rows)))

    def tally(self, strip: np.ndarray, top: int, size: int) -> np.ndarray:
        """Two rows: the pixels and the area of each value below `size` in a strip from row `top` on."""
        # Runs of one value are far fewer than pixels.
        begins = np.ones(strip.shape, bool)
        np.not_equal(strip[:, 1:], strip[:, :-1], out=begins[:, 1:])
        starts = np.flatnonzero(begins)
        lengths, (rows, cols) = np.diff(starts, append=strip.size), np.divmod(starts, strip.shape[1])
        areas = sum(
            down[rows] * (across[cols + lengths] - across[cols])
            for down, across in zip(self._down[:, top : top + len(strip)], self._across, strict=True)
            if down.any()
        )
        return np.array([np.bincount(strip.ravel()[starts], weights, size) for weights in (lengths, areas)])


def _running(rows: np.ndarray) -> np.ndarray:
    """The total before each place in each row, and after the last."""
    return np.pad(np.cumsum(rows, axis=1), ((0, 0), (1, 0)))


def class_areas(strips: Iterable[tuple[int, np.ndarray]], ground: Ground, legend: Legend) -> list[ClassArea]:
    """Each strip holds whole rows of codes, and comes after the number of its first row."""
    codes = [c.code for c in legend]
    size = max(*codes, nodata_of(legend)) + 1
    tally = sum(
        (ground.tally(strip, top, size)[:, codes] for top, strip in strips), np.zeros((2, len(codes)))
    )
    return tallied_areas(tally, ground, legend)


def read_areas(path: Path) -> list[ClassArea]:
    """The areas of a map that rsgeo wrote."""
    file = read_map(path)
    with open_raster(path) as codes:
        rows = ((window.row_off, codes.read(1, window=window)) for window in strips(file.grid))
        return class_areas(rows, Ground(file.grid), file.legend)


def tallied_areas(tally: np.ndarray, ground: Ground, legend: Legend) -> list[ClassArea]:
    """`tally` has a column for each class of the legend."""
    total = tally[1].sum() or 1
    return [
        ClassArea(c.name, c.code, int(pixels), float(area) if ground.known else None, float(area / total))
        for c, pixels, area in zip(legend, *tally, strict=True)
    ]


def group_areas(legend: Legend, areas: Sequence[ClassArea]) -> list[ClassArea]:
    """The areas of the legend's groups, or none if it has one level."""
    if not any(c.group for c in legend):
        return []
    groups, places = grouped(legend)
    members: list[list[ClassArea]] = [[] for _ in groups]
    for area, place in zip(areas, places, strict=True):
        members[place].append(area)
    return summed_areas(groups, members)


def summed_areas(legend: Legend, parts: Sequence[Sequence[ClassArea]]) -> list[ClassArea]:
    """For each class of the legend, the sum of its parts."""
    known = all(area.area_m2 is not None for part in parts for area in part)
    pixels = [sum(area.pixels for area in part) for part in parts]
    sizes = [sum(area.area_m2 or 0 for area in part) for part in parts] if known else pixels
    total = sum(sizes) or 1
    return [
        ClassArea(c.name, c.code, count, size if known else None, size / total)
        for c, count, size in zip(legend, pixels, sizes, strict=True)
    ]


def area_unit(areas_m2: Iterable[float | None]) -> AreaUnit | None:
    """The unit that suits a map of these classes; None if they are unknown."""
    total = sum(area or 0 for area in areas_m2)
    units = (AreaUnit("km²", 1e6), AreaUnit("ha", 1e4))
    return next((unit for unit in units if total >= 10 * unit.m2), AreaUnit("m²", 1) if total else None)


def check_min_area(grid: Grid, min_area: float | None) -> None:
    """Raise InputError, before the long work, if `min_area` means nothing on this grid."""
    if min_area is not None and not (math.isfinite(min_area) and min_area >= 0):
        raise InputError(f"`min_area` is {min_area}. Give square metres, 0 or more.")
    if min_area and grid.resolution is None:
        raise InputError(
            "`min_area` is in square metres, but the scene has no coordinate system that tells a pixel's "
            "size. Assign one, or leave `min_area` out."
        )

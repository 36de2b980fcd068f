"""Read pixels of one grid on another, with the same values in whichever window they are read.

OpenCV interpolates. `rasterio.warp.reproject` took 3.5 times as long, which is half a minute more for each
date of a Sentinel-2 tile, and it drops the transform of a picture that has no georeferencing.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pyproj
from rasterio.windows import Window

from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid, overlap, thinned_shape
from rsgeo.core.windows import coarsened, moved, scaled
from rsgeo.scene.raster import Pixels, Raster, View

_LATTICE = 32  # pixels between the points that are projected exactly
_SAMPLES = 4  # the fewest source pixels, along each side, that a coarser pixel is averaged from
_MOST_VALUES = 2**24  # read from the source at once
_LONGEST = 2**12  # side of a piece, well within what OpenCV resamples

_Piece = tuple[tuple[slice, slice], Window, np.ndarray, np.ndarray, np.ndarray]
"""Its place, its window of the source, the rows and columns of its centres there, and which are inside."""


class Warp:
    """Where the pixels of a target grid lie on a source grid. `name` is the source's, for messages."""

    def __init__(self, source: Grid, target: Grid, name: str) -> None:
        if (source.crs is None) != (target.crs is None):
            raise InputError(
                f"{name} cannot be placed on the scene: their grids differ, and one has no coordinate "
                "system. Assign one, or export it on the scene's grid."
            )
        self.source, self.target = source, target
        self._project: pyproj.Transformer | None = None
        if source.crs != target.crs:
            try:
                self._project = pyproj.Transformer.from_crs(target.crs, source.crs, always_xy=True)
            except pyproj.exceptions.ProjError:
                raise InputError(
                    f"The coordinate system of {name} cannot be converted to the scene's. Assign a real one."
                ) from None
        self._in_degrees = bool(source.crs and source.crs.is_geographic)
        # Measured at three places, since one may lie on the antimeridian or off the Earth.
        corners = (np.array(target.shape)[:, None] * share + (0, 1) for share in (0.3, 0.5, 0.7))
        squares = [square for corner in corners if np.isfinite(square := self.locate(*corner)).all()]
        areas = [abs(np.linalg.det(square[:, [1, 0], [0, 1]] - square[:, 0, :1])) for square in squares]
        self.scale = math.sqrt(np.median(areas or [1])) + 1e-6  # source pixels to a target pixel

    def locate(self, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """Source rows and columns [2,H,W] of a lattice of places, all counted from the grids' corners."""
        xs, ys = self.target.transform @ np.meshgrid(cols, rows)
        if self._project:
            xs, ys = self._project.transform(xs, ys)
        with np.errstate(invalid="ignore"):
            if self._in_degrees:  # longitudes may run past 180
                middle = (self.source.transform @ (self.source.width / 2, self.source.height / 2))[0]
                xs = xs - 360 * np.round((xs - middle) / 360)
            return np.array((~self.source.transform @ (xs, ys))[::-1])

    def reach(self, window: Window) -> Window | None:
        """A window of the source that holds all that a window of the target needs, or None if nothing."""
        places = self.locate(*(np.linspace(start, stop, 17) for start, stop in window.toranges()))
        places = places[:, np.isfinite(places).all(axis=0)]
        if not places.size:
            return None
        low, high = places.min(axis=1), places.max(axis=1)
        margin = 2 + 2 * self.scale + (0.01 * (high - low) if self._project else 0)
        (top, left), (bottom, right) = np.floor(low - margin), np.ceil(high + margin)
        found = overlap(Window(left, top, right - left, bottom - top), self.source.window)
        return found[0] if found else None

    def _centres(self, window: Window, step: int) -> tuple[np.ndarray, np.ndarray]:
        """Source rows and columns of the centres of every `step`-th pixel, which broadcast to [H,W]."""
        rows, cols = (np.arange(start, stop, step) + 0.5 for start, stop in window.toranges())
        relative = ~self.source.transform @ self.target.transform
        if not (self._project or relative.b or relative.d):
            return relative.e * rows[:, None] + relative.f, relative.a * cols[None] + relative.c
        knots = [np.arange(axis[0] // _LATTICE, axis[-1] // _LATTICE + 3) for axis in (rows, cols)]
        places = (
            self.locate(knots[0] * _LATTICE, knots[1] * _LATTICE) if step < _LATTICE else np.array(np.nan)
        )
        if np.isfinite(places).all() and all(np.abs(np.diff(places, 2, axis)).max() < 0.2 for axis in (1, 2)):
            down, across = (
                (1 - np.abs(axis[:, None] / _LATTICE - at)).clip(0)
                for axis, at in zip((rows, cols), knots, strict=True)
            )
            return tuple(down @ places @ across.T)
        return tuple(np.nan_to_num(self.locate(rows, cols), nan=-1, posinf=-1, neginf=-1))

    def _pieces(self, window: Window, step: int, stride: int, count: int) -> Iterator[_Piece]:
        """Parts of a window that are small enough to read at once, and that meet the source."""
        parts = [window]
        while parts:
            if not (area := self.reach(part := parts.pop())):
                continue
            shape, stored = thinned_shape(part, step), thinned_shape(area, stride)
            if max(shape) > 1 and (
                count * math.prod(stored) > _MOST_VALUES or max(*shape, *stored) > _LONGEST
            ):
                halves = self.target.crop(part).windows(math.ceil(max(shape) / 2) * step)
                parts += [moved(half, part.row_off, part.col_off) for half in halves]
                continue
            rows, cols = (axis + 1e-6 for axis in self._centres(part, step))
            inside = ((rows >= 0) & (rows < self.source.height)) & ((cols >= 0) & (cols < self.source.width))
            top, left = (part.row_off - window.row_off) // step, (part.col_off - window.col_off) // step
            if inside.any():
                yield np.s_[top : top + shape[0], left : left + shape[1]], area, rows, cols, inside

    def nearest(
        self, read: Callable[[Window, int], Pixels], count: int, dtype: np.dtype, window: Window, step: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The source pixel under each centre, for values that must not be blended, and where there is one."""
        stride = max(int(self.scale * step if step > 1 else self.scale / _SAMPLES), 1)
        shape, cell = thinned_shape(window, step), stride if step == 1 else 1
        values, found = np.zeros((count, *shape), dtype), np.zeros(shape, bool)
        for at, area, rows, cols, inside in self._pieces(window, step, stride, count):
            # A thinned read starts on the first pixel wanted, and any other on a multiple of the stride.
            top, left = (int(axis[axis >= 0].min()) // cell * cell for axis in (rows, cols))
            (_, bottom), (_, right) = area.toranges()
            stored, present = read(Window.from_slices((top, bottom), (left, right)), stride)
            flat = ((rows - top) / stride).astype(int) * stored.shape[2] + ((cols - left) / stride).astype(
                int
            )
            np.copyto(values[:, *at], stored.reshape(count, -1).take(flat, axis=1, mode="clip"), where=inside)
            found[at] = inside if present is None else inside & present.take(flat, mode="clip")
        return values, found

    def blended(
        self, read: Callable[[Window, int], np.ndarray], count: int, window: Window, step: int = 1
    ) -> np.ndarray:
        """Bilinear values, from averages if the source is finer. `read` and the result have NaN for gaps."""
        if step > 1:
            thinned, found = self.nearest(lambda *at: (read(*at), None), count, np.dtype("f4"), window, step)
            return np.where(found, thinned, np.nan)
        stride = max(int(self.scale / _SAMPLES), 1)
        merged = max(int(self.scale / stride), 1)
        cell = stride * merged  # source pixels along one side of an average
        values = np.full((count, *thinned_shape(window, 1)), np.nan, np.float32)
        for at, area, rows, cols, inside in self._pieces(window, 1, stride, count):
            cells = coarsened(area, cell)
            stored = np.full((count, cells.height * merged, cells.width * merged), np.nan, np.float32)
            if shared := overlap(
                moved(scaled(cells, cell), stride // 2, stride // 2), self.source.window, stride
            ):
                stored[:, *shared[1]] = read(shared[0], stride)
            axes = (cols / cell, cells.col_off), (rows / cell, cells.row_off)
            # Rounded to OpenCV's own precision before the window's corner is taken off.
            xs, ys = (np.full(inside.shape, np.rint(32 * x - 16) / 32 - first, "f4") for x, first in axes)
            under = [np.full(inside.shape, np.floor(x) - first, "f4") for x, first in axes]
            last = None
            for band, out in zip(stored, values[:, *at], strict=True):
                known = ~np.isnan(band)
                if last is None or not np.array_equal(known, last):  # most bands have the same gaps
                    last, share = known, _averaged(known.astype(np.float32), merged)
                    weight = cv2.remap(share, xs, ys, cv2.INTER_LINEAR)
                    seen = inside & (cv2.remap(share, under[0], under[1], cv2.INTER_NEAREST) > 0)
                total = cv2.remap(_averaged(np.where(known, band, 0), merged), xs, ys, cv2.INTER_LINEAR)
                np.divide(total, weight, out=out, where=seen)
        return values


def _averaged(band: np.ndarray, side: int) -> np.ndarray:
    size = band.shape[1] // side, band.shape[0] // side
    return band if side == 1 else cv2.resize(band, size, interpolation=cv2.INTER_AREA)


class Resampled(View):
    """A raster on another grid, by nearest neighbour."""

    def __init__(self, raster: Raster, grid: Grid) -> None:
        super().__init__(raster, replace(raster.header, grid=grid))
        self.warp = Warp(raster.header.grid, grid, str(raster))

    def read(self, indexes: Sequence[int], window: Window, step: int = 1) -> Pixels:
        dtype = np.dtype(self.header.bands[indexes[0]].dtype)
        return self.warp.nearest(partial(self.raster.read, indexes), len(indexes), dtype, window, step)

    def is_unwritten(self, window: Window) -> bool:
        area = self.warp.reach(window)
        return area is None or self.raster.is_unwritten(area)

    def reaches(self, window: Window) -> bool:
        area = self.warp.reach(window)
        return area is not None and self.raster.reaches(area)


def on_grid(raster: Raster, grid: Grid) -> Raster:
    """The raster on `grid`. One without georeferencing is taken to lie on a grid of its own shape."""
    own = raster.header.grid
    return raster if own == grid or (own.is_picture and own.shape == grid.shape) else Resampled(raster, grid)

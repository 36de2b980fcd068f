"""Read pixels of one grid on another.

GDAL's warper needs a GDAL dataset, and its result depends on the window. Here the source is any function
that reads windows, and a pixel gets the same value in whichever window it is read.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np
import pyproj
from rasterio.windows import Window

from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid, overlap, thinned_shape
from rsgeo.scene.raster import Pixels, Raster, View

_LATTICE = 32  # pixels between the points that are projected exactly
_SAMPLES = 4  # the fewest source pixels, along each side, that a coarser pixel is averaged from
_MOST_VALUES = 2**24  # read from the source at once
_LONGEST = 2**14  # side of an array that OpenCV resamples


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
        # Measured at nine places, since some may lie on the antimeridian or off the Earth.
        places = self.locate(
            *(np.add.outer(np.array([0.3, 0.5, 0.7]) * n, (0, 1)).ravel() for n in target.shape)
        )
        with np.errstate(invalid="ignore"):
            down, across = (
                part - places[:, ::2, ::2] for part in (places[:, 1::2, ::2], places[:, ::2, 1::2])
            )
            areas = np.abs(down[0] * across[1] - down[1] * across[0])
        areas = areas[np.isfinite(areas)]
        self.scale = (
            math.sqrt(np.median(areas)) + 1e-6 if areas.size else 1
        )  # source pixels to a target pixel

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

    def _centres(self, window: Window, step: int) -> np.ndarray:
        """Source rows and columns [2,H,W] of the centres of every `step`-th pixel of a window."""
        rows, cols = (np.arange(start, stop, step) + 0.5 for start, stop in window.toranges())
        if step < _LATTICE:
            knots = [
                np.arange(axis[0] // _LATTICE, axis[-1] // _LATTICE + 3) * _LATTICE for axis in (rows, cols)
            ]
            places = self.locate(*knots)
            with np.errstate(invalid="ignore"):
                straight = all((np.abs(np.diff(places, 2, axis)) < 0.2).all() for axis in (1, 2))
            if straight:
                for axis, wanted in ((2, cols), (1, rows)):
                    cell, share = np.divmod((wanted - knots[axis - 1][0]) / _LATTICE, 1)
                    rise = np.diff(places, axis=axis).take(cell.astype(int), axis)
                    rise *= share if axis == 2 else share[:, None]
                    places = np.add(places.take(cell.astype(int), axis), rise, out=rise)
                return places
        return np.nan_to_num(self.locate(rows, cols), nan=-1, posinf=-1, neginf=-1)

    def reach(self, window: Window) -> Window | None:
        """A window of the source that holds all that a window of the target needs, or None if nothing."""
        places = self.locate(*(np.linspace(start, stop, 17) for start, stop in window.toranges()))
        if not np.isfinite(places).all():
            return self.source.window
        low, high = places.min(axis=(1, 2)), places.max(axis=(1, 2))
        margin = 2 + 2 * self.scale + (0.01 * (high - low) if self._project else 0)
        (top, left), (bottom, right) = np.floor(low - margin), np.ceil(high + margin)
        found = overlap(Window(left, top, right - left, bottom - top), self.source.window)
        return found[0] if found else None

    def _pieces(
        self, places: np.ndarray, stride: int, cell: int, count: int, corner: tuple[int, int] = (0, 0)
    ) -> Iterator[tuple[tuple[slice, slice], Window, np.ndarray]]:
        """Parts of `places` small enough to read at once, each with its source window and what is inside it.

        Windows start on multiples of `cell` and have a margin of one cell, so they may overhang.
        """
        rows, cols = places
        inside = (rows >= 0) & (rows < self.source.height) & (cols >= 0) & (cols < self.source.width)
        if not inside.any():
            return
        where = True if inside.all() else inside
        top, left = (int(axis.min(where=where, initial=np.inf) // cell - 1) * cell for axis in places)
        bottom, right = (int(axis.max(where=where, initial=0) // cell + 2) * cell for axis in places)
        sides = (bottom - top) // stride, (right - left) // stride
        if inside.size == 1 or (
            count * math.prod(sides) <= _MOST_VALUES and max(*sides, *rows.shape) < _LONGEST
        ):
            at = np.s_[corner[0] : corner[0] + rows.shape[0], corner[1] : corner[1] + rows.shape[1]]
            yield at, Window(left, top, right - left, bottom - top), inside
            return
        axis = int(rows.shape[1] > rows.shape[0])
        first, second = np.array_split(places, 2, axis + 1)
        yield from self._pieces(first, stride, cell, count, corner)
        corner = corner[0] + first.shape[1] * (1 - axis), corner[1] + first.shape[2] * axis
        yield from self._pieces(second, stride, cell, count, corner)

    def nearest(
        self, read: Callable[[Window, int], Pixels], count: int, dtype: np.dtype, window: Window, step: int
    ) -> Pixels:
        """The source pixel under each centre, for values that must not be blended."""
        stride = max(int(self.scale * step if step > 1 else self.scale / _SAMPLES), 1)
        if stride == 1 and self.scale < 2 and (quick := self._by_rows_and_columns(read, window, step)):
            return quick
        places = self._centres(window, step) + 1e-6
        cell = stride if step == 1 else 1  # a thinned read starts on the first pixel wanted
        values = np.zeros((count, *places.shape[1:]), dtype)
        found = np.zeros(places.shape[1:], bool)
        for at, area, inside in self._pieces(places, stride, cell, count):
            area = Window(area.col_off + cell, area.row_off + cell, area.width - cell, area.height - cell)
            stored, present = read(area.crop(*self.source.shape), stride)
            rows, cols = (
                ((axis[at] - start) / stride).astype(np.intp)
                for axis, start in zip(places, (area.row_off, area.col_off), strict=True)
            )
            flat = rows * stored.shape[2] + cols
            np.copyto(values[:, *at], stored.reshape(count, -1).take(flat, axis=1, mode="clip"), where=inside)
            found[at] = inside if present is None else inside & present.take(flat, mode="clip")
        return values, found

    def _by_rows_and_columns(
        self, read: Callable[[Window, int], Pixels], window: Window, step: int
    ) -> Pixels | None:
        """The quick way for a window inside the source, where the rows of both grids are parallel."""
        relative = ~self.source.transform @ self.target.transform
        if self._project or relative.b or relative.d:
            return None
        rows, cols = (np.arange(start, stop, step) + 0.5 for start, stop in window.toranges())
        rows, cols = (
            np.floor(axis + 1e-6).astype(int)
            for axis in (relative.e * rows + relative.f, relative.a * cols + relative.c)
        )
        top, left, bottom, right = int(rows.min()), int(cols.min()), int(rows.max()) + 1, int(cols.max()) + 1
        if min(top, left) < 0 or bottom > self.source.height or right > self.source.width:
            return None
        stored, present = read(Window(left, top, right - left, bottom - top), 1)
        values = stored.take(cols - left, axis=2).take(rows - top, axis=1)
        return values, None if present is None else present.take(cols - left, axis=1).take(rows - top, axis=0)

    def blended(
        self, read: Callable[[Window, int], np.ndarray], count: int, window: Window, step: int = 1
    ) -> np.ndarray:
        """Bilinear values, from averages if the source is finer. `read` and the result have NaN for gaps."""
        if step > 1:
            thinned, found = self.nearest(
                lambda *part: (read(*part), None), count, np.dtype("f4"), window, step
            )
            return thinned if found is None else np.where(found, thinned, np.nan)
        places, stride = self._centres(window, 1), max(int(self.scale / _SAMPLES), 1)
        merged = max(int(self.scale / stride), 1)
        cell = stride * merged
        values = np.full((count, *places.shape[1:]), np.nan, np.float32)
        for at, area, inside in self._pieces(places, stride, cell, count):
            stored = np.full((count, *thinned_shape(area, stride)), np.nan, np.float32)
            middle = Window(area.col_off + stride // 2, area.row_off + stride // 2, area.width, area.height)
            if shared := overlap(middle, self.source.window, stride):
                stored[:, *shared[1]] = read(shared[0], stride)
            cells, corner = (
                places[:, *at] / cell,
                np.array([area.row_off, area.col_off])[:, None, None] // cell,
            )
            # Rounded to OpenCV's own precision before the window's corner is taken off.
            rows, cols = (np.rint((cells - 0.5) * 32) / 32 - corner).astype(np.float32)
            under = (np.floor(cells + 1e-6) - corner).astype(np.float32)[::-1]
            last = None
            for band, out in zip(stored, values[:, *at], strict=True):
                known = ~np.isnan(band)
                if last is None or not np.array_equal(known, last):  # most bands have the same gaps
                    last, share = known, _averaged(known.astype(np.float32), merged)
                    weight = cv2.remap(share, cols, rows, cv2.INTER_LINEAR)
                    seen = inside & (cv2.remap(share, under[0], under[1], cv2.INTER_NEAREST) > 0)
                total = cv2.remap(_averaged(np.where(known, band, 0), merged), cols, rows, cv2.INTER_LINEAR)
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
        def read(area: Window, stride: int) -> Pixels:
            return self.raster.read(indexes, area, stride)

        return self.warp.nearest(
            read, len(indexes), np.dtype(self.header.bands[indexes[0]].dtype), window, step
        )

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

"""Find the black or white fill around an image whose file does not mark it.

Value alone cannot tell fill from black water or saturated snow, so patches of it are judged by place and
outline. Fill reaches the edge of the image, and ends along straight lines or abruptly. Real extremes have
ragged outlines, and fade into pixels that are nearly as extreme.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from rasterio.windows import Window

from rsgeo.core.grid import thinned_shape
from rsgeo.core.windows import coarsened
from rsgeo.scene.stack import Stack

_MAP_SIDE = 4096  # larger scenes are judged on every n-th pixel
_PROBES = 16  # along each side
_JPEG_NOISE = 10
_JPEG_RINGING = 48  # beside the outline
_SQUARE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Collar:
    """A pixel is collar if it lies in the region and every band holds the fill."""

    fill: float
    tolerance: int
    step: int
    region: np.ndarray  # one bit for each square of `step` pixels

    def covers(self, window: Window, values: np.ndarray, step: int = 1) -> np.ndarray:
        """For the `values` of every `step`-th pixel of a window."""
        inside = self._inside(window)
        if not inside.any():
            return np.zeros(values.shape[1:], bool)
        if self.step > 1 or step > 1:
            rows, cols = (np.arange(start, stop, step) // self.step for start, stop in window.toranges())
            inside = inside[rows - rows[0]][:, cols - cols[0]]
        return inside & _within(values, self.fill, self.tolerance).all(axis=0)

    def spans(self, window: Window) -> bool:
        return bool(self._inside(window).all())

    def _inside(self, window: Window) -> np.ndarray:
        """The region's squares that meet the window."""
        (top, bottom), (left, right) = coarsened(window, self.step).toranges()
        bits = np.unpackbits(self.region[top:bottom, left // 8 : math.ceil(right / 8)], axis=1)
        return bits[:, left % 8 : left % 8 + right - left].view(bool)


def find_collars(stack: Stack) -> tuple[Collar, ...]:
    tolerance = _JPEG_NOISE if stack.lossy else 0
    step = math.ceil(math.sqrt(stack.grid.width * stack.grid.height) / _MAP_SIDE)
    collars = []
    for fill in _fills_on_edge(stack, tolerance):
        filled, nearly = _map_fill(stack, fill, tolerance, step)
        region = _judge_patches(filled, nearly, stack.tagged)
        if region.any():
            if stack.lossy:
                region = cv2.morphologyEx(region.view(np.uint8), cv2.MORPH_CLOSE, _SQUARE, iterations=3)
            if step > 1:  # reach into the squares that the outline crosses; the values settle each pixel
                region = cv2.dilate(region.view(np.uint8), _SQUARE, iterations=2)[1:-1, 1:-1]
            collars.append(Collar(fill, _JPEG_RINGING * stack.lossy, step, np.packbits(region, axis=1)))
    return tuple(collars)


def _within(values: np.ndarray, fill: float, tolerance: float) -> np.ndarray:
    return (values >= fill - tolerance) & (values <= fill + tolerance) if tolerance else values == fill


def _fills_on_edge(stack: Stack, tolerance: int) -> list[float]:
    """Black or white, if a few probes of the edge meet it. Most scenes need nothing more read."""
    height, width = stack.grid.shape
    lines = [Window(0, 0, width, 1)]
    for row in np.unique(np.linspace(0, height - 1, _PROBES).astype(int)).tolist():
        lines += [Window(0, row, 1, 1), Window(width - 1, row, 1, 1)]
    lines.append(Window(0, height - 1, width, 1))
    probes = [stack.read(line) for line in lines]
    edge = np.hstack([values[:, stack.covered(present)] for values, present in probes])
    fills = {0, 255, np.iinfo(edge.dtype).max if edge.dtype.kind in "iu" else 65535}
    return [fill for fill in sorted(fills) if _within(edge, fill, tolerance).all(axis=0).any()]


def _map_fill(stack: Stack, fill: float, tolerance: int, step: int) -> tuple[np.ndarray, np.ndarray]:
    """Where every band holds the fill, and where pixels come close to it.

    A thinned map is framed by the image's own outermost pixels, so that a thin collar shows too.
    """
    height, width = stack.grid.shape
    dtype = np.dtype(stack.bands[0].dtype)
    close = 0.005 if dtype.kind == "f" else 12 if dtype.itemsize == 1 else 50

    def look(window: Window) -> np.ndarray:
        if fill == 0 and not stack.tagged and stack.is_unwritten(window):
            return np.ones((2, *thinned_shape(window, step)), bool)
        values, _ = stack.read(window, step)
        same = _within(values, fill, tolerance)
        nearly = same.any(axis=0) | _within(values, fill, close).all(axis=0)
        # Compression blurs even a collar's outline, so fading proves nothing there.
        return np.stack([same.all(axis=0), nearly & (not stack.lossy)])

    side = step * max(16, 512 // step)
    maps = np.empty((2, math.ceil(height / step), math.ceil(width / step)), bool)
    for window in stack.grid.windows(side):
        top, left = window.row_off // step, window.col_off // step
        maps[:, top : top + side // step, left : left + side // step] = look(window)
    if step > 1:
        maps = np.pad(maps, ((0, 0), (1, 1), (1, 1)), mode="edge")
        for at, row, col in ((0, 0, 0), (-1, height - 1, width - 1)):
            maps[:, at] = np.pad(look(Window(0, row, width, 1))[:, 0], ((0, 0), (1, 1)), mode="edge")
            maps[:, 1:-1, at] = look(Window(col, 0, 1, height))[:, :, 0]
            maps[:, at, [0, -1]] = np.hstack([look(Window(end, row, 1, 1))[:, 0] for end in (0, width - 1)])
    return maps[0], maps[1]


@dataclass(frozen=True)
class _Patch:
    box: tuple[slice, slice]
    pixels: np.ndarray
    in_corner: bool
    straight: bool
    abrupt: bool


def _judge_patches(filled: np.ndarray, nearly: np.ndarray, tagged: bool) -> np.ndarray:
    if filled.all():
        return filled
    edge = np.ones_like(filled)
    edge[1:-1, 1:-1] = False
    patches = _patches(filled, edge, filled, nearly)
    # Where the file marks its own gaps, only the plainest collar overrules it.
    chosen = [
        one for one in patches if one.in_corner and (all if tagged else any)((one.straight, one.abrupt))
    ]
    if not tagged:  # away from the corners: a tile missing from a mosaic, or a bay in a ragged boundary
        clipped = not all(one.straight for one in chosen)
        chosen += [one for one in patches if one.abrupt and (one.straight or clipped)]
    region = np.zeros_like(filled)
    for patch in chosen:
        region[patch.box] |= patch.pixels
    if region.any():  # give back a lake or snowfield that runs into the collar
        pockets = region & _hull(~region)
        for patch in _patches(pockets, pockets, filled, nearly):
            if not patch.abrupt:
                region[patch.box] &= ~patch.pixels
    return region


def _hull(pixels: np.ndarray) -> np.ndarray:
    """The inside of the convex hull, without its rim."""
    outlines, _ = cv2.findContours(pixels.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hull = cv2.fillConvexPoly(np.zeros(pixels.shape, np.uint8), cv2.convexHull(np.vstack(outlines)), (1,))
    return cv2.erode(hull, _SQUARE).view(bool)


def _patches(
    pixels: np.ndarray, touching: np.ndarray, filled: np.ndarray, nearly: np.ndarray
) -> list[_Patch]:
    """The connected parts of `pixels` that meet `touching`."""
    if not pixels.any():
        return []
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(pixels.view(np.uint8), connectivity=8)
    corners = labels[[0, 0, -1, -1], [0, -1, 0, -1]]
    patches = []
    for label in map(int, np.unique(labels[touching & pixels])):
        left, top, width, height, _ = boxes[label]
        box = np.s_[max(top - 1, 0) : top + height + 1, max(left - 1, 0) : left + width + 1]
        inside = labels[box] == label
        shore = cv2.dilate(inside.view(np.uint8), _SQUARE).view(bool) & ~filled[box]
        abrupt = not shore.any() or nearly[box][shore].mean() < 0.5
        patches.append(_Patch(box, inside, label in corners, _is_straight(shore), bool(abrupt)))
    return patches


def _is_straight(shore: np.ndarray) -> bool:
    """Whether most of an outline runs along a few long lines."""
    outlines, _ = cv2.findContours(shore.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        return False
    corners = [cv2.approxPolyDP(outline, 2, closed=True)[:, 0] for outline in outlines]
    sides = np.concatenate([np.hypot(*(points - np.roll(points, 1, axis=0)).T) for points in corners])
    # A thin line is traced along both of its banks, so a tenth of the total is a fifth of the shore.
    long = sides >= np.clip(sides.sum() / 10, 24, 200)
    return bool(sides[long].sum() > 0.6 * sides.sum())

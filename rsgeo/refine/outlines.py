"""From clicks or a box to the outlines of one object. Everything here is in the scene's pixels."""

from typing import NamedTuple

import numpy as np
import shapely
from cachetools import LRUCache
from rasterio.windows import Window

from rsgeo import progress
from rsgeo.core.errors import InputError
from rsgeo.encoders import sam
from rsgeo.refine.overlaps import overlap_of
from rsgeo.refine.segmenter import EncodedSquare, Segmenter

LEAST_SIDE = 256
"""Of the ground that SAM is shown, in pixels. It gains nothing from a closer look."""
QUICK_SIDE = 512
"""Of the picture for a click that nothing was encoded for: a sixth of the time of a full one."""
MOST_GROWTHS = 2
"""How often the ground shown is doubled for an object that runs out of it."""
SAME_OUTLINE = 0.95
"""The intersection over union above which an alternative is not worth showing."""


class Outline(NamedTuple):
    shape: shapely.Geometry
    quality: float


class Outliner:
    """Keeps the last few encoded squares, so that further clicks in them are quick."""

    def __init__(self, segmenter: Segmenter) -> None:
        self.segmenter = segmenter
        self._squares: LRUCache[tuple[Window, int], EncodedSquare] = LRUCache(4)

    def prepare(self, view: Window) -> EncodedSquare:
        """Encode the square around a view."""
        side = max(round(view.width), round(view.height), LEAST_SIDE)
        left, top = view.col_off + (view.width - side) / 2, view.row_off + (view.height - side) / 2
        return self._square(Window(round(left), round(top), side, side), sam.TRAINED_SIDE)

    def outlines(
        self, inside: np.ndarray, outside: np.ndarray, box: np.ndarray, view: Window | None
    ) -> list[Outline]:
        """Up to three, best first, for clicks [N, 2] on and off the object and no or two corners of a box."""
        if not len(inside) + len(box):
            raise InputError("Give `points` on the object, or a `box` around it.")
        points = np.concatenate([box, inside, outside])
        kinds = [sam.FIRST_CORNER, sam.LAST_CORNER][: len(box)]
        kinds += [sam.INSIDE] * len(inside) + [sam.OUTSIDE] * len(outside)
        if view is not None:
            square = self.prepare(view)
            if _bounds(square.window).covers(shapely.multipoints(points)):
                return _ranked(square, points, np.array(kinds))
        side, centre = LEAST_SIDE, (points.min(0) + points.max(0)) / 2
        while side < 2 * np.ptp(points, axis=0).max():
            side *= 2
        for _ in range(MOST_GROWTHS + 1):
            # On a lattice, so that clicks near each other share a square.
            left, top = np.rint(4 * centre / side - 2).astype(int) * side // 4
            square = self._square(Window(left, top, side, side), QUICK_SIDE)
            found = _ranked(square, points, np.array(kinds))
            if not found or _bounds(square.window).buffer(-side / 100).covers(found[0].shape):
                break
            side *= 2
        return found

    def shows(self, point: shapely.Point) -> bool:
        """Whether the pixel there is valid."""
        return bool(self.segmenter.scene.read(Window(int(point.x // 1), int(point.y // 1), 1, 1)).valid.any())

    def _square(self, window: Window, side: int) -> EncodedSquare:
        if (window, side) not in self._squares:
            for _ in progress.track([window], "Encoding for outlines", 1):
                self._squares[window, side] = self.segmenter.encode(window, side)
        return self._squares[window, side]


def _bounds(window: Window) -> shapely.Polygon:
    (top, bottom), (left, right) = window.toranges()
    return shapely.box(left, top, right, bottom)


def _ranked(square: EncodedSquare, points: np.ndarray, kinds: np.ndarray) -> list[Outline]:
    """Of each mask, the parts that were clicked, or else the largest."""
    masks = square.masks(points[None], kinds[None])
    clicks = shapely.multipoints(points[kinds == sam.INSIDE])
    found: list[Outline] = []
    for number in np.argsort(-masks.quality[0]):
        parts = square.trace(masks.logits[0, number], masks.corners[0])
        if not len(parts):
            continue
        clicked = parts[shapely.intersects(parts, clicks)]
        shape = shapely.union_all(clicked) if len(clicked) else parts[shapely.area(parts).argmax()]
        if all(overlap_of(shape, other.shape) < SAME_OUTLINE for other in found):
            found.append(Outline(shape, float(masks.quality[0, number])))
    return found

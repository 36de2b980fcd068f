"""From clicks or a box to the outlines of one object. Everything here is in the scene's pixels."""

from operator import attrgetter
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
"""Of the ground that SAM is first shown, in pixels."""
QUICK_SIDE = 512
"""Of the picture for a click that no view was encoded for: a sixth of the time of a full one."""
SMALL = 0.1
"""An outline narrower than this share of the ground shown is worth a closer look."""
WIDER = 2, 4, 8
SAME_OUTLINE = 0.8
"""The intersection over union above which an alternative is not worth showing."""


class Outline(NamedTuple):
    shape: shapely.Geometry
    quality: float
    is_cut: bool  # by the edge of what SAM saw


class Outliner:
    """Keeps the last few encoded squares, so that further clicks in them are quick."""

    def __init__(self, segmenter: Segmenter) -> None:
        self.segmenter = segmenter
        self._squares: LRUCache[tuple[Window, int], EncodedSquare] = LRUCache(8)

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
                return _best(_offered(square, points, np.array(kinds)))
        return _best(self._at_several_scales(points, np.array(kinds)))

    def _at_several_scales(self, points: np.ndarray, kinds: np.ndarray) -> list[Outline]:
        """With no view the size is unknown. Look closer if it may be small, and wider until it fits."""
        side, centre, span = LEAST_SIDE, (points.min(0) + points.max(0)) / 2, np.ptp(points, axis=0).max()
        while side < 2 * span:
            side *= 2

        def look(side: int) -> list[Outline]:
            # On a lattice, so that clicks near each other share a square.
            left, top = np.rint(4 * centre / side - 2).astype(int) * side // 4
            return _offered(self._square(Window(left, top, side, side), QUICK_SIDE), points, kinds)

        found = look(side)
        if 4 * span < side and any(one.shape.area < (SMALL * side) ** 2 for one in found):
            found += look(side // 2)
        for factor in WIDER:
            found += (wider := look(factor * side))
            if not (wider and max(wider, key=attrgetter("quality")).is_cut):
                break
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


def _offered(square: EncodedSquare, points: np.ndarray, kinds: np.ndarray) -> list[Outline]:
    """Of each of SAM's masks, the parts that were clicked, or else the largest."""
    masks = square.masks(points[None], kinds[None])
    clicks = shapely.multipoints(points[kinds == sam.INSIDE])
    interior, found = _bounds(square.window).buffer(-square.window.width / 100), []
    for logits, quality in zip(masks.logits[0], masks.quality[0], strict=True):
        if len(parts := square.trace(logits, masks.corners[0])):
            clicked = parts[shapely.intersects(parts, clicks)]
            shape = shapely.union_all(clicked) if len(clicked) else parts[shapely.area(parts).argmax()]
            found.append(Outline(shape, float(quality), not interior.covers(shape)))
    return found


def _best(offered: list[Outline]) -> list[Outline]:
    """The three best that differ. Whole outlines come before those that are cut."""
    found: list[Outline] = []
    for one in sorted(offered, key=lambda one: (one.is_cut, -one.quality)):
        if all(overlap_of(one.shape, other.shape) < SAME_OUTLINE for other in found):
            found.append(one)
    return found[:3]

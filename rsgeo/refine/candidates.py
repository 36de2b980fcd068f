"""Every mask that SAM offers on a tile, and how each looks. Everything here is in the scene's pixels."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np
from affine import Affine
from rasterio.features import rasterize
from rasterio.windows import Window

from rsgeo.core.windows import coarsened, grown, squares_over
from rsgeo.encoders import sam
from rsgeo.features.cells import Describer
from rsgeo.features.sites import Site
from rsgeo.refine.segmenter import EncodedSquare, Segmenter

if TYPE_CHECKING:
    import shapely
    from scipy.sparse import csr_array

# These lengths are in the pixels of the enlarged picture that SAM sees.
OBJECT_SIDE = 48
"""What the side of a usual example is enlarged to."""
MARGIN, CORE = 96, 576
"""Tiles overlap by two margins, so that an object up to that long is whole on one of them."""
SPACING = 20
"""Between prompts."""
REACH = 256
"""The side of the square that one prompt sees."""
MOST_ZOOM = 3
SIDE = (CORE + 2 * MARGIN) // sam.MASK_STEP
"""Of a tile, in the masks' pixels."""
LEAST_QUALITY, LEAST_PIXELS = 0.1, 4
SAME, AGREEING = 0.85, 0.7
"""The intersection over union above which masks are one candidate, and above which they vote for it."""


class Appearance(NamedTuple):
    """The mean features [N, D] under N masks."""

    tokens: np.ndarray  # SAM's
    cells: np.ndarray  # the map's, which know every band and layer


class Candidates(NamedTuple):
    pixels: csr_array  # [N, SIDE * SIDE]
    quality: np.ndarray  # SAM's own estimate
    votes: np.ndarray  # the number of prompts that gave much the same mask
    logits: np.ndarray
    corners: np.ndarray


@dataclass(frozen=True, eq=False)
class Tiling:
    """A lattice of tiles over a site, at the scale that suits objects of `side` pixels."""

    site: Site
    segmenter: Segmenter
    describer: Describer
    side: float

    @property
    def margin(self) -> int:
        return max(round(MARGIN * self.side / OBJECT_SIDE), MARGIN // MOST_ZOOM)

    @property
    def core_side(self) -> int:
        return CORE // MARGIN * self.margin

    def cores(self, window: Window) -> list[Window]:
        return [core for core in squares_over(window, self.core_side) if not self.site.is_empty(core)]


class Tile:
    """The map's cells on one tile. SAM encodes it only when it is asked for masks."""

    def __init__(self, tiling: Tiling, core: Window) -> None:
        self.window, self._segmenter = grown(core, tiling.margin), tiling.segmenter
        self.step = self.window.width / SIDE
        self._corner = np.array([self.window.col_off, self.window.row_off])
        self._square: EncodedSquare | None = None
        describer = tiling.describer
        tokens = coarsened(self.window.intersection(tiling.site.grid.window), describer.token)
        described = describer.describe(tiling.site, tokens)
        places = self._corner + self.step * (np.arange(SIDE)[:, None] + 0.5)
        first = np.array([tokens.col_off, tokens.row_off]) * describer.token
        cols, rows = ((places - first) // describer.cell).astype(int).T
        height, width = described.cover.shape
        at = np.ix_(rows.clip(0, height - 1), cols.clip(0, width - 1))
        self.cells = described.cells[at].reshape(SIDE * SIDE, -1)
        on_scene = ((rows >= 0) & (rows < height))[:, None] & (cols >= 0) & (cols < width)
        self._valid = (on_scene & (described.cover[at] > 0)).ravel()

    @property
    def square(self) -> EncodedSquare:
        self._square = self._square or self._segmenter.encode(self.window, SIDE * sam.MASK_STEP)
        return self._square

    def prompts(self) -> tuple[np.ndarray, np.ndarray]:
        """A lattice of points [N, 2] on the valid ground in and just around the core, and their cells."""
        along = np.arange(MARGIN - SPACING // 2, MARGIN + CORE + SPACING, SPACING) // sam.MASK_STEP
        rows, cols = (values.ravel() for values in np.meshgrid(along, along, indexing="ij"))
        points, pixels = self._corner + self.step * (np.column_stack([cols, rows]) + 0.5), rows * SIDE + cols
        return points[self._valid[pixels]], self.cells[pixels[self._valid[pixels]]]

    def under(self, shape: shapely.Geometry) -> np.ndarray:
        """The numbers of the pixels that a shape touches."""
        transform = Affine.translation(*self._corner) @ Affine.scale(self.step)
        is_thin = shape.area < shape.length * self.step
        return np.flatnonzero(rasterize([shape], (SIDE, SIDE), transform=transform, all_touched=is_thin))

    def appearance(self, pixels: csr_array) -> Appearance:
        tokens, factor = self.square.features["tokens"], sam.TOKEN // sam.MASK_STEP
        spread = tokens.transpose(1, 2, 0).astype(np.float32).repeat(factor, 0).repeat(factor, 1)
        areas = pixels.sum(1)[:, None]
        return Appearance(pixels @ spread.reshape(SIDE * SIDE, -1) / areas, pixels @ self.cells / areas)

    def candidates(self, points: np.ndarray) -> Candidates:
        """The distinct masks for clicks [N, 2]. Those that run out of what their prompt sees are left out."""
        masks = self.square.masks(points[:, None], np.full((len(points), 1), sam.INSIDE), REACH // sam.TOKEN)
        found, pixels = [], []
        for prompt, answer in np.argwhere(masks.quality > LEAST_QUALITY):
            mask = _largest_part(masks.logits[prompt, answer] > 0)
            if mask.sum() >= LEAST_PIXELS and not (mask[[0, -1]].any() or mask[:, [0, -1]].any()):
                rows, cols = np.nonzero(mask) + masks.corners[prompt, ::-1, None] // sam.MASK_STEP
                found.append((prompt, answer))
                pixels.append(rows * SIDE + cols)
        prompts, answers = np.array(found, int).reshape(-1, 2).T
        matrix, quality = as_matrix(pixels), masks.quality[prompts, answers]
        kept, votes = _distinct(matrix, quality, prompts)
        logits = masks.logits[prompts[kept], answers[kept]]
        return Candidates(matrix[kept], quality[kept], votes, logits, masks.corners[prompts[kept]])


def as_matrix(pixels: list[np.ndarray]) -> csr_array:
    """A row of ones and zeros for each list of a tile's pixels."""
    from scipy.sparse import csr_array

    numbers, starts = np.concatenate([np.empty(0, int), *pixels]), np.cumsum([0, *map(len, pixels)])
    return csr_array((np.ones(len(numbers), np.float32), numbers, starts), (len(pixels), SIDE * SIDE))


def _largest_part(mask: np.ndarray) -> np.ndarray:
    count, parts, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)
    return mask if count < 3 else parts == 1 + statistics[1:, cv2.CC_STAT_AREA].argmax()


def _distinct(pixels: csr_array, quality: np.ndarray, prompts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best of each set of nearly equal masks, and its votes."""
    areas, shared = pixels.sum(1), (pixels @ pixels.T).toarray()
    overlaps = shared / (areas[:, None] + areas - shared)
    repeated, kept, votes = np.zeros(len(areas), bool), [], []
    for number in np.argsort(-quality):
        if not repeated[number]:
            repeated |= overlaps[number] > SAME
            kept.append(number)
            votes.append(len(set(prompts[overlaps[number] > AGREEING])))
    return np.array(kept, int), np.array(votes)

"""How far to trust a pixel near cloud, whose edge, shadow and haze no quality band marks in full."""

import cv2
import numpy as np
from rasterio.windows import Window

from rsgeo.core.windows import grown, slices
from rsgeo.features.sites import Image
from rsgeo.scene import Block, Scene

FRINGE_METRES = 500
FRINGE_PIXELS = 3, 32
"""The least and the most."""


def read_with_clearness(image: Image, window: Window) -> tuple[Block, np.ndarray]:
    """A window, and [H, W] the share of the ground around each pixel that is clear. It is 0 in gaps."""
    if not (isinstance(image, Scene) and image.cloud_share):
        block = image.read(window)
        return block, block.valid.astype(np.float32)
    fringe = int(np.clip(FRINGE_METRES / (image.grid.resolution or 1), *FRINGE_PIXELS))
    seen = grown(window, fringe)
    block, inner = image.read(seen), slices(window, seen)
    rows, cols = np.ogrid[: seen.height, : seen.width]
    height, width = image.grid.shape
    inside = ((rows + seen.row_off) // height == 0) & ((cols + seen.col_off) // width == 0)
    clear, whole = (cv2.blur(one.astype(np.float32), (2 * fringe + 1,) * 2) for one in (block.valid, inside))
    share = clear / np.maximum(whole, 1e-6) * block.valid
    return Block(block.bands[:, *inner], block.rgb[inner], block.valid[inner]), share[inner]

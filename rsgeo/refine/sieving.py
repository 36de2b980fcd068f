"""Merges small patches into their largest neighbours, with GDAL's sieve."""

import math

import numpy as np
import rasterio.features

from rsgeo.core.plane import Plane

SIEVE_PIXELS = 2**25
"""Pixels in a strip. The rows that are read around it can be three times as many."""


def sieve(classes: Plane, confidence: Plane, size: int, *, thorough: bool = True) -> None:
    """Remove patches of fewer than `size` pixels, rewriting both planes. Nodata is nobody's neighbour.

    Unless it is `thorough`, it takes one pass in place of many, and leaves a few.
    """
    rows = max(1, SIEVE_PIXELS // classes.grid.width)
    reach = min(size, rows)  # a patch that spans `size` rows is not small, even if it is cut off there
    for top in range(0, classes.grid.height, rows):
        # The end of the strip above is written again, to join what the seam split.
        first, start = max(0, top - 2 * reach), max(0, top - reach)
        before = classes.read(first, top + rows + reach - first)
        kept = slice(start - first, top + rows - first)
        after = (_repeated if thorough else _once)(before, before != classes.nodata, size)[kept]
        percent, changed = confidence.read(start, len(after)), after != before[kept]
        # The model gave the new class no more than it gave its own choice, nor than that choice left over.
        percent[changed] = np.minimum(percent[changed], 100 - percent[changed])
        classes.write(after, start)
        confidence.write(percent, start)


def _once(codes: np.ndarray, valid: np.ndarray, size: int) -> np.ndarray:
    size = min(size, codes.size - 1)  # rasterio allows no more
    return rasterio.features.sieve(codes, size, mask=valid).reshape(codes.shape) if size > 1 else codes


def _repeated(codes: np.ndarray, valid: np.ndarray, size: int) -> np.ndarray:
    # GDAL only merges into a patch that is large enough already, so the smallest go first to make some.
    for smaller in sorted({math.ceil(size / 8**power) for power in range(1, 7)}):
        codes = _once(codes, valid, smaller)
    while not np.array_equal(codes, codes := _once(codes, valid, size)):
        pass
    return codes

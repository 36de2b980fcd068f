"""Hand corrections: polygons that set the class of their pixels, whatever the model says."""

from collections.abc import Sequence

import geopandas as gpd
import numpy as np
from rasterio.windows import Window

from rsgeo.core.grid import Grid
from rsgeo.products.overlay import NO_CLASS, Overlay
from rsgeo.vectors import in_pixels


def burn_overrides(
    classes: np.ndarray,
    confidence: np.ndarray,
    grid: Grid,
    overrides: gpd.GeoDataFrame | None,
    codes: Sequence[int] | np.ndarray,
) -> np.ndarray:
    """Set the pixels under each polygon to `codes[index]` and their confidence to 100, in place.

    `index` is the column of `overrides` that holds a place in the legend. Where rows overlap, the last wins.
    Returns which pixels were set.
    """
    if overrides is None or overrides.empty:
        return np.zeros(classes.shape, bool)
    overlay = Overlay(in_pixels(overrides.geometry, grid))
    rows = overlay.burn(Window(0, 0, grid.width, grid.height))
    covered = rows != NO_CLASS
    classes[covered] = np.take(codes, overrides["index"].to_numpy(int))[rows[covered]]
    confidence[covered] = 100
    return covered

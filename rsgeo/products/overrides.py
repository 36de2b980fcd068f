"""Hand corrections: polygons that set the class of their pixels, whatever the model says."""

from collections.abc import Sequence

import geopandas as gpd
import numpy as np

from rsgeo.core.grid import Grid
from rsgeo.core.legend import NO_CLASS
from rsgeo.vectors import in_pixels
from rsgeo.vectors.overlay import Overlay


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
    rows = overlay.burn(grid.window)
    covered = rows != NO_CLASS
    classes[covered] = np.take(codes, overrides["index"].to_numpy(int))[rows[covered]]
    confidence[covered] = 100
    return covered

"""Labels that give one spot two classes."""

from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from rsgeo.core.grid import Grid
from rsgeo.labels.dates import when
from rsgeo.vectors import in_pixels


def contested(
    table: gpd.GeoDataFrame, indices: np.ndarray, grids: Sequence[Grid]
) -> tuple[np.ndarray, np.ndarray]:
    """Rows that lose their spot (one shape, or one pixel for points) to a newer label, and rows that tie.

    Labels for different dates do not dispute each other.
    """
    shapes = table.geometry.to_numpy()
    spots = shapely.to_wkb(shapely.normalize(shapely.force_2d(shapes)))
    points = np.flatnonzero((shapely.get_type_id(shapes) == shapely.GeometryType.POINT) & (indices >= 0))
    for number, grid in enumerate(grids):
        col, row = np.floor(shapely.bounds(in_pixels(table.geometry.iloc[points], grid))[:, :2]).T
        on = (col >= 0) & (col < grid.width) & (row >= 0) & (row < grid.height)
        spots[points[on]] = [f"{number} {pixel}" for pixel in (row * grid.width + col)[on].tolist()]
        points = points[~on]
    spots = pd.factorize(spots)[0] * len(table) + pd.factorize(when(table))[0]
    superseded, tied = np.zeros((2, len(table)), bool)
    if len(np.unique(spots[indices >= 0])) == np.sum(indices >= 0):
        return superseded, tied
    claims = pd.DataFrame({"spot": spots, "index": indices, "revision": table["revision"]})
    claims = claims[indices >= 0]
    newest = claims["revision"] == claims.groupby("spot")["revision"].transform("max")
    winners = claims["index"].where(newest).groupby(claims["spot"])
    agreed = (winners.transform("min") == claims["index"]) & (winners.transform("max") == claims["index"])
    superseded[claims.index], tied[claims.index] = ~agreed & ~newest, ~agreed & newest
    return superseded, tied

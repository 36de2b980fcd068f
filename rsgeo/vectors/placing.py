"""Use the image to find a missing CRS, and to notice swapped axes."""

import logging
from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import pyproj
import shapely

from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.vectors.geometry import DEGREES, mirrored, touches

log = logging.getLogger(__name__)


def place(frame: gpd.GeoDataFrame, origin: object, grids: Sequence[Grid]) -> gpd.GeoDataFrame:
    """The features with a usable CRS, if the grids tell one. Swapped axes are refused."""
    frame = _with_crs(frame, origin, grids)
    if grids and all(grid.is_picture for grid in grids) and len(frame):
        # QGIS draws a picture at negative y, but other programs count its rows downwards.
        flipped = mirrored(frame.geometry)
        if sum(touches(flipped, grid).sum() - touches(frame.geometry, grid).sum() for grid in grids) > 0:
            frame = frame.set_geometry(flipped.rename("geometry"))
    sample = frame.geometry.iloc[:: len(frame) // 200 + 1]
    if (
        not _on_image(sample, grids)
        and _on_image(sample.affine_transform([0, 1, 1, 0, 0, 0]), grids)
        and not _on_image(frame.geometry, grids)
    ):
        raise InputError(
            f"{origin} misses the image, but would lie on it with x and y (longitude and latitude) swapped. "
            "Swap them."
        )
    return frame


def _on_image(shapes: gpd.GeoSeries, grids: Sequence[Grid]) -> bool:
    return any(touches(shapes, grid).any() for grid in grids)


def _with_crs(frame: gpd.GeoDataFrame, origin: object, grids: Sequence[Grid]) -> gpd.GeoDataFrame:
    """Give a CRS to a file that has none, or that claims degrees (as any GeoJSON does) but holds metres."""
    corners = np.abs(shapely.bounds(frame.geometry.to_numpy()))
    corners = corners[~np.isnan(corners).any(axis=1)]
    fits_degrees = not len(corners) or np.median(corners.max(axis=1)) <= 360
    undefined = frame.crs is None or frame.crs.name.lower().startswith("undefined")
    guesses = [pyproj.CRS.from_user_input(grid.crs) for grid in grids if grid.crs]
    if not undefined and guesses and frame.crs not in guesses and len(corners):
        # Nothing can be reprojected to or from a local grid, but the numbers may be the image's own.
        is_local = all(crs.geodetic_crs is None for crs in guesses)
        if is_local and frame.crs.is_geographic and fits_degrees:
            raise InputError(
                f"{origin} is in degrees, but the image is on a local grid with no place on Earth. "
                "Draw it on the image, and save it as a GeoPackage in the image's CRS."
            )
        undefined = is_local or frame.crs.geodetic_crs is None
    if not undefined and (fits_degrees or not frame.crs.is_geographic):
        return frame
    frame = frame.set_crs(None, allow_override=True)
    if not len(corners) or not guesses:
        return frame
    for crs in dict.fromkeys(guesses + [DEGREES] * bool(fits_degrees)):
        placed = frame.set_crs(crs)
        if _on_image(placed.geometry, grids):
            log.warning("%s names no usable CRS. Assuming %s, which puts it on the image.", origin, crs.name)
            return placed
    raise InputError(
        f"{origin} names no usable CRS, and its coordinates miss the image both in the image's CRS and as "
        "longitude and latitude. Check that x and y are not swapped, or save it as a GeoPackage with its CRS."
    )

"""Repair geometries and bring them to a grid's pixels, anywhere on the globe."""

from collections.abc import Callable
from functools import lru_cache

import geopandas as gpd
import numpy as np
import pyproj
import shapely

from rsgeo.core.grid import Grid

DEGREES = pyproj.CRS("EPSG:4326")

_NEAR = np.radians(15)  # a projection can be trusted this far beyond the image


def repaired(geometries: np.ndarray) -> np.ndarray:
    """Flat, valid copies; None where a geometry is missing, empty or not finite."""
    flat = _moved(geometries, lambda x, y: (x, y))
    broken = ~shapely.is_valid(flat)
    flat[broken] = shapely.make_valid(flat[broken], method="structure")
    flat[shapely.is_empty(flat)] = None
    return flat


def in_pixels(geometries: gpd.GeoSeries, grid: Grid) -> np.ndarray:
    """Repaired geometries in a grid's (column, row) coordinates. Without two CRSs nothing is reprojected.

    Of a shape that reaches too far for the grid's projection, only the part around the grid is kept.
    """
    shapes = geometries.to_numpy()
    if geometries.crs is not None and grid.crs:
        shapes = _reprojected(shapes, geometries.crs.srs, grid)
    return repaired(_moved(shapes, lambda x, y: ~grid.transform @ (x, y)))


def touches(geometries: gpd.GeoSeries, grid: Grid) -> np.ndarray:
    """Whether each geometry reaches the grid."""
    return shapely.intersects(in_pixels(geometries, grid), shapely.box(0, 0, grid.width, grid.height))


def mirrored(geometries: gpd.GeoSeries) -> gpd.GeoSeries:
    return geometries.affine_transform([1, 0, 0, -1, 0, 0])


def _moved(shapes: np.ndarray, move: Callable) -> np.ndarray:
    """Flat copies with `move(x, y)` applied; None where that leaves a vertex without a place."""
    flat = shapely.force_2d(shapes)
    xy, owners = shapely.get_coordinates(flat, return_index=True)
    with np.errstate(invalid="ignore"):
        # pyproj takes an array of one for a number, so a spare vertex rides along.
        xy = np.column_stack(move(*np.vstack([xy, xy[:1]]).T))[: len(xy)]
    lost = np.isin(owners, owners[~np.isfinite(xy).all(axis=1)])
    flat[owners[lost]] = None
    return shapely.set_coordinates(flat, xy[~lost])


@lru_cache(maxsize=64)
def _transformer(source: str, target: str) -> pyproj.Transformer | None:
    """None if the two are the same, or if one is a local system with no place on Earth."""
    first, second = pyproj.CRS(source), pyproj.CRS(target)
    if first.geodetic_crs is None or second.geodetic_crs is None or (first == second and first.is_projected):
        return None
    return pyproj.Transformer.from_crs(first, second, always_xy=True)


def _reprojected(shapes: np.ndarray, source: str, grid: Grid) -> np.ndarray:
    target = grid.crs.to_wkt()  # type: ignore[union-attr]
    if (direct := _transformer(source, target)) is None:
        return shapes
    moved = _moved(shapes, _onto(grid, direct))
    extended = np.flatnonzero(shapely.get_dimensions(shapes) > 0)
    if not len(extended):
        return moved
    to_degrees, from_degrees = _transformer(source, DEGREES.srs), _transformer(DEGREES.srs, target)
    assert to_degrees and from_degrees
    corners = np.array(grid.xy([-9, -9, grid.height + 8, grid.height + 8], [-9, grid.width + 8] * 2))
    (x0, y0), (x1, y1) = corners.min(axis=1), corners.max(axis=1)
    bounds = from_degrees.transform_bounds(x0, y0, x1, y1, direction="INVERSE")
    if not np.isfinite(bounds).all():  # the grid reaches past the edge of the Earth
        return moved
    west, south, east, north = bounds
    box = west, south, east + 360 * (east < west), north
    lonlat = _moved(shapes[extended], to_degrees.transform)
    far, wrapped, polar = _reach(lonlat, box)
    left, right = (from_degrees.transform(lon, np.clip(south, -89, 89)) for lon in (-179.999999, 179.999999))
    has_seam = not np.allclose(left, right, rtol=0, atol=1)
    lonlat[wrapped] = _moved(lonlat[wrapped], lambda x, y: (x % 360, y))
    # Projecting such a shape vertex by vertex would smear it across the image, or miss the image.
    torn = (far | (wrapped & has_seam)) & ~polar
    moved[extended[torn]] = _moved(_clipped(lonlat[torn], box), _onto(grid, from_degrees))
    return moved


def _onto(grid: Grid, transformer: pyproj.Transformer) -> Callable:
    """The transformation, with longitudes brought to the turn of the globe that the grid is on."""
    if not (grid.crs and grid.crs.is_geographic):
        return transformer.transform
    middle = (grid.transform @ (grid.width / 2, grid.height / 2))[0]

    def move(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lon, lat = transformer.transform(x, y)
        return lon - 360 * np.round((lon - middle) / 360), lat

    return move


def _reach(lonlat: np.ndarray, box: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which shapes go far from the box, which cross the antimeridian, and which circle the box's pole."""
    west, south, east, north = box
    parts, owners = single_parts(lonlat)
    outlines = np.where(shapely.get_dimensions(parts) == 2, shapely.get_exterior_ring(parts), parts)
    xy, part = shapely.get_coordinates(outlines, return_index=True)
    lat = np.radians(xy[:, 1])
    turn = np.radians(
        np.clip(np.abs((xy[:, 0] - (west + east) / 2 + 180) % 360 - 180) - (east - west) / 2, 0, 180)
    )
    nearest = np.clip(lat, *np.radians([south, north]))
    closeness = np.sin(lat) * np.sin(nearest) + np.cos(lat) * np.cos(nearest) * np.cos(turn)
    step = np.diff(xy[:, 0], append=0) * (np.diff(part, append=-1) == 0)
    whole_turn = np.abs(step) > 359.999999  # the edge of a box around the world

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(owners[part], values, len(lonlat))

    jumps = np.sign(step) * ((np.abs(step) > 180) & ~whole_turn)
    far = total((closeness < np.cos(_NEAR)) | whole_turn) > 0
    _, low, _, high = shapely.bounds(lonlat).T
    # A long edge of a tall shape is meant as it is written, as in a box around most of the world.
    wrapped = (total(np.abs(jumps)) > 0) & (high - low < 90)
    polar = (total(jumps) != 0) & (shapely.get_dimensions(lonlat) == 2) & ~far
    return far, wrapped, polar


def _clipped(lonlat: np.ndarray, box: tuple[float, ...]) -> np.ndarray:
    west, south, east, north = box
    east = min(east, west + 360 - 1e-9)
    west += 1e-10
    turns = shapely.MultiPolygon([shapely.box(west + n, south, east + n, north) for n in (-360, 0, 360)])
    return shapely.segmentize(shapely.intersection(repaired(lonlat), turns), (east - west) / 360)


def single_parts(geometries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points, lines and polygons within geometries, and the geometry that each came from."""
    parts, owners = shapely.get_parts(geometries, return_index=True)
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts, inner = shapely.get_parts(parts, return_index=True)
        owners = owners[inner]
    return parts, owners

"""Straight walls and true corners for buildings."""

import cmath

import geopandas as gpd
import numpy as np
import shapely
from shapely.affinity import rotate

from rsgeo.refine.overlaps import overlap_of

LEAST_STEP = 0.15
"""Steps in a wall under this share of the building's side are straightened."""
LEAST_OVERLAP = 0.85
"""An outline that squaring would change more than this, such as a round one, stays as it is."""


def squared(outlines: gpd.GeoSeries) -> gpd.GeoSeries:
    """Angles in degrees of longitude and latitude are not true, so such outlines are squared in UTM."""
    if outlines.crs and outlines.crs.is_geographic and len(outlines):
        return squared(outlines.to_crs(outlines.estimate_utm_crs())).to_crs(outlines.crs)
    return gpd.GeoSeries([_squared(outline) for outline in outlines], outlines.index, outlines.crs)


def _squared(outline: shapely.Polygon) -> shapely.Polygon:
    """Lay lines along the walls, and keep the rectangles between them that are mostly inside."""
    step, centre = LEAST_STEP * np.sqrt(outline.area), outline.centroid
    edges: np.ndarray = np.diff(outline.exterior.simplify(step / 4).coords, axis=0) @ [1, 1j]
    # Four times an angle is the same for all four walls of a rectangle. Long edges count most.
    turned: np.ndarray = edges**4 / abs(edges).clip(1e-12) ** 2
    angle = cmath.phase(turned.sum()) / 4
    upright = rotate(outline, -angle, centre, use_radians=True)
    xs, ys = (_walls(upright, axis, step) for axis in (0, 1))
    boxes = shapely.box(xs[:-1], ys[:-1, None], xs[1:], ys[1:, None])
    inside = boxes[shapely.area(shapely.intersection(boxes, upright)) > shapely.area(boxes) / 2]
    best = max(shapely.get_parts(shapely.union_all(inside)), key=shapely.area, default=upright)
    if overlap_of(best, upright) < LEAST_OVERLAP:
        return outline
    result = rotate(best.normalize().simplify(step / 100), angle, centre, use_radians=True)
    return result if result.is_valid else outline


def _walls(upright: shapely.Polygon, axis: int, step: float) -> np.ndarray:
    """Where walls cross an axis: wherever much of the outline runs square to it, and at both ends."""
    rings: list[np.ndarray] = [
        np.array(one.coords) for one in shapely.get_rings(upright.segmentize(step / 4))
    ]
    middles: list[np.ndarray] = [(ring[1:, axis] + ring[:-1, axis]) / 2 for ring in rings]
    places = np.concatenate(middles)
    steps: list[np.ndarray] = [ring[1:] - ring[:-1] for ring in rings]
    runs = abs(np.concatenate(steps))
    lengths: np.ndarray = (runs[:, 1 - axis] - runs[:, axis]).clip(0)
    near: np.ndarray = abs(places[:, None] - places) < step / 2
    walls: list[float] = []
    while (support := near @ lengths).max() > step:
        weights = lengths * near[support.argmax()]
        walls.append(float(places @ weights / weights.sum()))
        beside = abs(places - walls[-1]) < step
        lengths[beside] = 0
    ends = [end for end in upright.bounds[axis::2] if all(abs(end - wall) > step for wall in walls)]
    return np.sort(walls + ends)

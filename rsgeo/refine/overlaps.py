"""Keeps objects apart."""

import numpy as np
import shapely

MOST_SHARED = 0.3
"""Two outlines that share more of the smaller one are the same object."""


def overlap_of(first: np.ndarray | shapely.Geometry, second: np.ndarray | shapely.Geometry) -> np.ndarray:
    """Intersection over union."""
    both = shapely.area(shapely.intersection(first, second))
    return both / (shapely.area(first) + shapely.area(second) - both)


def distinct(shapes: np.ndarray) -> np.ndarray:
    """Whether each polygon is another object than all that are kept before it."""
    tree, kept = shapely.STRtree(shapes), np.zeros(len(shapes), bool)
    for number, shape in enumerate(shapes):
        near = tree.query(shape)
        earlier = shapes[near[kept[near]]]
        shared = shapely.area(shapely.intersection(shape, earlier))
        kept[number] = (shared <= MOST_SHARED * np.minimum(shape.area, shapely.area(earlier))).all()
    return kept


def trimmed(shapes: np.ndarray, fixed: int) -> np.ndarray:
    """Each polygon after the first `fixed`, less those before it. Of what remains the largest part stays."""
    tree, result = shapely.STRtree(shapes), shapes.copy()
    for number in range(fixed, len(shapes)):
        near = tree.query(shapes[number], "intersects")
        rest = shapes[number].difference(shapely.union_all(result[near[near < number]]))
        result[number] = max(shapely.get_parts(rest), key=shapely.area, default=shapely.Polygon())
    return result


def ruled_out(shapes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Whether each polygon holds a point of `others`, or lies mostly within one of their polygons."""
    rows, marks = shapely.STRtree(others).query(shapes, "intersects")
    shared = shapely.area(shapely.intersection(shapes[rows], others[marks]))
    hit = (shapely.area(others[marks]) == 0) | (shared > shapely.area(shapes[rows]) / 2)
    return np.isin(np.arange(len(shapes)), rows[hit])

"""Takes the stair steps out of polygons, keeping shared borders and each class's area."""

import numpy as np
import shapely

TOLERANCE = 1.5
"""In pixels: the root of the area of the largest triangle that is cut from a border."""
AREA_TOLERANCE = 0.009


def smoothed(polygons: np.ndarray, codes: np.ndarray, classified: np.ndarray) -> np.ndarray:
    """`polygons` tile a raster, nodata included, in its pixel coordinates.

    Small patches lose the most. So while a class's area is off, ever larger ones of its patches are kept
    as they are, which fixes their neighbours' borders with them too.
    """
    # Neighbours must have the same vertices along a border, which GDAL does not give them.
    noded = shapely.transform(shapely.segmentize(polygons, 1), np.rint)
    areas, kept_below = shapely.area(polygons), np.ones(codes.max() + 1)
    while True:
        result, free = noded.copy(), areas >= kept_below[codes]
        result[free] = shapely.coverage_simplify(noded[free], TOLERANCE, simplify_boundary=False)
        errors = np.abs(np.bincount(codes, (shapely.area(result) - areas) * classified))
        if not (off := errors > AREA_TOLERANCE * np.bincount(codes, areas)).any():
            return shapely.coverage_simplify(result, 1e-3)  # drops the vertices along straight borders
        kept_below[off] *= 3

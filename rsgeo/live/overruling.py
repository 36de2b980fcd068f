"""Shapes that overrule the map: one of its patches, or an object's outline with the spill around it."""

import math

import geopandas as gpd
import numpy as np
import shapely
from rasterio import features
from scipy import ndimage
from shapely.geometry import shape

from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.core.legend import grouped
from rsgeo.core.windows import grown
from rsgeo.live.views import EXACT_PIXELS, window_over
from rsgeo.mapper import Mapper
from rsgeo.products import View

SPILL_REACH = 0.25
"""How far a map spills over an object's edge, as a share of the side of a square of its area."""
LEAST_REACH = 3
"""In pixels."""


def patch_at(view: View, point: shapely.Point) -> shapely.Geometry:
    """The connected pixels of one class around a point in the view's CRS, as far as the view reaches."""
    col, row = map(math.floor, ~view.grid.transform @ (point.x, point.y))
    if not (0 <= row < view.grid.height and 0 <= col < view.grid.width):
        raise InputError("That is outside the map.")
    patches, _ = ndimage.label(view.classes == view.classes[row, col])
    return _polygons(patches == patches[row, col], view.grid)


def exact_object(mapper: Mapper, outline: shapely.Geometry, name: str) -> gpd.GeoDataFrame:
    """The overrides that make one object of the class `name` exact: its `outline`, and the spill around it.

    Spill is a rim of the object's class, or of its group, just outside the outline. It gets the likeliest
    other class. Ground that is wider than a rim is a neighbouring object, and stays.
    """
    grid, legend = mapper.grid, mapper.legend
    if (window := window_over(grid, outline.bounds)) is None:
        raise InputError("That is outside the map.")
    if window.width * window.height > EXACT_PIXELS:
        raise InputError("That outline is too large for one object. Draw a polygon that overrules the map.")
    reach = max(SPILL_REACH * math.sqrt(outline.area / abs(grid.transform.determinant)), LEAST_REACH)
    view = mapper.predict(grown(window, math.ceil(3 * reach)))
    groups = np.array(grouped(legend)[1])
    kindred = groups == groups[[entry.name for entry in legend].index(name)]

    inside = _covered([outline], view.grid)
    alike = np.isin(view.classes, [entry.code for entry, kin in zip(legend, kindred, strict=True) if kin])
    outside = alike & ~inside
    cores = ndimage.distance_transform_edt(outside) > reach / 2 + 1
    neighbours = cores.any() and ndimage.distance_transform_edt(~cores) <= reach
    rim = outside & ~neighbours & (ndimage.distance_transform_edt(~inside) <= reach)
    shots = mapper.shots
    if shots["override"].any():  # what was overruled before stays
        earlier = shots.geometry[shots["override"]]
        rim &= ~_covered(list(earlier.to_crs(grid.crs) if grid.crs else earlier), view.grid)
    spill = ndimage.binary_propagation(inside, mask=inside | rim) & rim & ~kindred.all()

    others = np.where(kindred[:, None, None], -1, view.probabilities).argmax(0)
    rows = [(legend[k].name, _polygons(spill & (others == k), view.grid)) for k in np.unique(others[spill])]
    return gpd.GeoDataFrame([*rows, (name, outline)], columns=["class", "geometry"], crs=grid.crs)


def _covered(shapes: list[shapely.Geometry], grid: Grid) -> np.ndarray:
    return features.geometry_mask(shapes, grid.shape, grid.transform, invert=True)


def _polygons(mask: np.ndarray, grid: Grid) -> shapely.Geometry:
    parts = features.shapes(mask.astype(np.uint8), mask, transform=grid.transform)
    return shapely.MultiPolygon([shape(part) for part, _ in parts])

"""Turns the labels of objects, whether outlines, boxes or points, into outlines."""

import logging

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from rsgeo import progress
from rsgeo.core.errors import InputError
from rsgeo.core.legend import NO_CLASS, OTHER, name_key
from rsgeo.labels import Labels
from rsgeo.labels.matching import label_texts, match_labels
from rsgeo.refine.candidates import SAME
from rsgeo.refine.outlines import Outliner
from rsgeo.refine.overlaps import distinct, overlap_of
from rsgeo.refine.segmenter import on_ground
from rsgeo.vectors import in_pixels, single_parts

log = logging.getLogger(__name__)

EXAMPLE, ACCEPTED, REJECTED = REVIEWS = "example", "accepted", "rejected"
LEAST_SIDE, MOST_SIDE = 4, 400
"""Pixels along the side of an object. Fewer give no outline, and more need too large a tile."""
BOX = 0.99
"""A polygon that fills this share of its bounds is a box around an object, not its outline."""


def outlined_examples(labels: Labels, outliner: Outliner) -> gpd.GeoDataFrame:
    """A row for each object or mark of `other`, in the scene's CRS, with its `class` and `review`.

    `place` is in the legend, or NO_CLASS for `other`. `pixels` is the shape in the scene's pixels, `usable`
    says that it lies on valid ground, and `traced` that SAM drew it. An object given twice is kept once.
    """
    scene = outliner.segmenter.scene
    grid, table = scene.grid, labels.table
    review = table.get("review", pd.Series(None, table.index, object))
    review = review.where(review.isin(REVIEWS)).to_numpy(object, na_value=None)
    # A review stands even where a label disputes it.
    places = np.where(
        pd.isna(review), labels.indices, match_labels(label_texts(table["class"]), labels.legend)
    )
    shapes, rows = single_parts(np.where(places >= 0, in_pixels(table.geometry, grid), np.array(None)))
    shapes = np.where(shapely.area(shapes) > 0, shapes, shapely.point_on_surface(shapes))
    places, reviews, is_reviewed = places[rows], review[rows], pd.notna(review[rows])
    names = np.array([entry.name for entry in labels.legend], object)[places]
    is_object = np.array([name_key(name) != OTHER for name in names], bool)

    on_grid = shapely.intersection(shapes, shapely.box(0, 0, grid.width, grid.height))
    usable = np.array(
        [not shape.is_empty and outliner.shows(shape.representative_point()) for shape in on_grid], bool
    )
    fills_bounds = shapely.area(shapes) >= BOX * shapely.area(shapely.envelope(shapes))
    traced = is_object & usable & fills_bounds & ~(is_reviewed & (shapely.area(shapes) > 0))
    _check_sizes(shapes[is_object & usable], names[is_object & usable], grid.resolution)
    for row in progress.track(np.flatnonzero(traced), "Outlining the examples", traced.sum()):
        with progress.listening(None):
            on_grid[row] = shapes[row] = _traced(on_grid[row], outliner)
    usable &= ~is_object | (shapely.area(on_grid) > 0)
    if lost := (~usable).sum():
        log.warning("%d of the examples lie off the image, or on nothing that can be outlined.", lost)

    examples = gpd.GeoDataFrame(
        {
            "class": names,
            "review": np.where(is_reviewed, reviews, EXAMPLE),
            "place": np.where(is_object, places, NO_CLASS),
            "pixels": pd.Series(on_grid, dtype=object),
            "usable": usable,
            "traced": traced,
        },
        geometry=on_ground(shapes, grid),
    )
    # The labels may still hold an example that was since rejected.
    rejected = shapely.STRtree(shapes[reviews == REJECTED])
    rows, marks = rejected.query(np.where(is_object & ~is_reviewed, shapes, np.array(None)), "intersects")
    undone = rows[overlap_of(shapes[rows], rejected.geometries[marks]) > SAME]
    # What a person has reviewed or drawn comes before what SAM makes of the same object.
    examples = examples.iloc[np.lexsort([~is_reviewed, traced])].drop(undone)
    examples = examples[
        ~examples[["place"]].assign(wkt=shapely.to_wkt(shapes[examples.index], 2)).duplicated()
    ]
    objects = examples[examples["usable"] & (examples["place"] != NO_CLASS)]
    repeats = objects.index[~distinct(objects["pixels"].to_numpy())]
    if not objects.drop(repeats)["place"].duplicated().any():
        raise InputError(
            f"No class of {labels.origin} has two objects on the image, so their likeness cannot be "
            "judged. Mark five or six of each class."
        )
    return examples.drop(repeats)


def _traced(mark: shapely.Geometry, outliner: Outliner) -> shapely.Geometry:
    """SAM's outline for a point or a box, or else the mark itself."""
    corners, none = np.reshape(mark.bounds, (2, 2)), np.empty((0, 2))
    inside, box = (none, corners) if mark.area else (corners[:1], none)
    found = outliner.outlines(inside, none, box, None)
    return found[0].shape if found else mark


def _check_sizes(shapes: np.ndarray, names: np.ndarray, resolution: float | None) -> None:
    sides = pd.Series(np.sqrt(shapely.area(shapes)), names)
    for name, side in sides[sides > 0].groupby(level=0).median().items():
        if side < LEAST_SIDE:
            finer = f"pixels of {side * resolution / (2 * LEAST_SIDE):.2g} m" if resolution else "more pixels"
            raise InputError(
                f"The image is too coarse for '{name}': the examples are about {side:.1f} pixels wide, and "
                f"an outline needs {LEAST_SIDE}. Use imagery with {finer}, or map the class as land cover."
            )
        if side > MOST_SIDE:
            raise InputError(
                f"The examples of '{name}' are about {side:,.0f} pixels wide, and the limit is {MOST_SIDE}. "
                "Mark single objects, or resample the image to larger pixels."
            )

"""The GeoPackage of objects, and what a person has accepted or rejected in it."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from rsgeo.core.errors import InputError
from rsgeo.core.legend import OTHER, Legend, name_key
from rsgeo.labels.matching import label_texts, quoted
from rsgeo.products.geopackage import write_layer
from rsgeo.products.previous import read_previous
from rsgeo.products.styles import objects_style
from rsgeo.refine.examples import ACCEPTED, REJECTED, REVIEWS
from rsgeo.vectors import Source, read_vector

FORMAT_TAG, FORMAT = "RSGEO_OBJECTS", 1
LAYER, EXAMPLES = "objects", "examples"
"""The second layer holds what teaches but is not counted: `other`, and objects outside the area."""
ABOUT = "One polygon for each object. Set review to accepted or rejected to teach the next run."


def write_objects(path: Path, objects: gpd.GeoDataFrame, examples: gpd.GeoDataFrame, legend: Legend) -> None:
    more = {EXAMPLES: examples} if len(examples) else {}
    style = objects_style(legend, REVIEWS)
    write_layer(path, LAYER, objects, ABOUT, style, kind="Polygon", tags={FORMAT_TAG: str(FORMAT)}, more=more)


def wanted(objects: gpd.GeoDataFrame) -> np.ndarray:
    """Which rows count: those with a class that nobody has rejected."""
    classes = np.array([*map(name_key, label_texts(objects["class"]))], object)
    return (classes != "") & (classes != OTHER) & (_reviews(objects) != REJECTED)


def read_reviews(source: Source) -> gpd.GeoDataFrame | None:
    """The `class` and `review` of all that teaches in a file of objects; None for any other file.

    A row that a person drew has no confidence, and is accepted. A rejected one has the class `other`.
    """
    version = source.metadata(LAYER).get(FORMAT_TAG)
    if version is None or source.layer not in (None, LAYER, EXAMPLES):
        return None
    if version != str(FORMAT):
        raise InputError(f"{source.path} was written by a newer rsgeo. Upgrade rsgeo to read it.")
    objects = read_vector(source.path, layer=LAYER)
    if not {"class", "confidence", "review"} <= {*objects.columns}:
        raise InputError(f"The objects in {source.path} lack the field class, confidence or review.")
    reviews = _reviews(objects)
    if unknown := sorted({*reviews} - {"", *REVIEWS}):
        raise InputError(f"{source.path} has the review {quoted(unknown)}. Write {ACCEPTED} or {REJECTED}.")
    reviews[(reviews == "") & objects["confidence"].isna()] = ACCEPTED
    reviews[~wanted(objects) & (label_texts(objects["class"]) != "")] = REJECTED
    objects = objects.assign(review=reviews, **{"class": objects["class"].mask(reviews == REJECTED, OTHER)})
    tables = [objects[reviews != ""]]
    if EXAMPLES in source.layers():
        tables.append(read_vector(source.path, layer=EXAMPLES))
    return pd.concat(tables, ignore_index=True).filter(["class", "review", "geometry"])


def keep_work(path: Path, *, was_read: bool) -> None:
    """Back up a file that is about to be replaced, unless the new one holds all that people put into it."""
    if previous := read_previous(path):
        reviews = read_reviews(Source(path)) if not (previous.edited or previous.additions) else None
        if reviews is None or (not was_read and reviews["review"].isin([ACCEPTED, REJECTED]).any()):
            previous.back_up("edits or other data")


def _reviews(objects: gpd.GeoDataFrame) -> np.ndarray:
    texts = label_texts(objects["review"]) if "review" in objects else [""] * len(objects)
    return np.array([*map(name_key, texts)], object)

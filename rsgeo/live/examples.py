"""The examples of one kind of object, among the labels of a land-cover map."""

import geopandas as gpd
import numpy as np

from rsgeo.core.errors import InputError
from rsgeo.core.legend import OTHER, Legend


def object_examples(shots: gpd.GeoDataFrame, legend: Legend, name: str) -> gpd.GeoDataFrame:
    """Objects of the class `name`, or of its group if it has one, and as `other` what is none of them.

    `shots` are as `Mapper.shots`. Their column `outline` marks whole objects, without which the class's
    points serve. Their column `rejected` holds the code of a class that a shape was found not to be.
    """
    sought = next(entry.group or entry.name for entry in legend if entry.name == name)
    kindred = [entry for entry in legend if (entry.group or entry.name) == sought]
    marks = shots.reindex(columns=["outline", "rejected"])
    own = shots["class"].isin([entry.name for entry in kindred])
    outlines = own & marks["outline"].isin([True])
    examples = outlines if outlines.any() else own & (shots.geom_type == "Point")
    if not examples.any():
        raise InputError(f"Outline a few examples of '{sought}' first.")
    others = (shots["used"] & ~own) | marks["rejected"].isin([entry.code for entry in kindred])
    columns = {"class": np.where(examples, sought, OTHER), "review": outlines.map({True: "accepted"})}
    return gpd.GeoDataFrame(columns, shots.index, geometry=shots.geometry)[examples | others]

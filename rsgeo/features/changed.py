"""The classes of a map of where the ground changed, and the examples that the images alone give of them."""

from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd

from rsgeo.core.legend import OTHER, LandClass, Legend, name_key
from rsgeo.features.alteration import Alteration
from rsgeo.labels import Labels

# Both are described alike, so that their names say nothing.
WHERE_CHANGED = (
    LandClass("unchanged", 1, (200, 200, 200), ("ground",)),
    LandClass("changed", 2, (220, 40, 40), ("ground",)),
)
GUESSES = 64
"""The examples of a class that the images give. Each label of the class halves them twice."""
QUIET = 0.7
"""Until a label says what counts as change, ground below this ratio is unchanged, whatever it resembles."""


def asks_where(legend: Legend) -> bool:
    """Whether the classes are `unchanged` and `changed`, or one of them beside "other"."""
    return {name_key(entry.name) for entry in legend} - {OTHER} <= {entry.name for entry in WHERE_CHANGED}


def as_where(labels: Labels) -> Labels:
    """Labels that ask where the ground changed, under `WHERE_CHANGED` in their own colours."""
    names = [name_key(entry.name) for entry in labels.legend]
    places = np.array([name == "changed" or (name == OTHER and "changed" not in names) for name in names])
    chosen = {
        n: entry.colour
        for n, entry in zip(names, labels.legend, strict=True)
        if "colour" not in entry.defaults
    }
    legend = tuple(replace(entry, colour=chosen.get(entry.name, entry.colour)) for entry in WHERE_CHANGED)
    return replace(labels, legend=legend, indices=np.append(places, -1)[labels.indices])


def with_guesses(labels: Labels, alteration: Alteration) -> Labels:
    """The labels, and model picks of any class that has few, from either side of the threshold.

    If nothing passes the threshold, the most altered pixel stands for change.
    """
    wanted = GUESSES // 4 ** np.bincount(labels.indices[labels.indices >= 0], minlength=2).clip(max=8)
    labels = replace(labels, picks=0)
    if not wanted.any():
        return labels
    ratios = np.concatenate([alteration.ratio(tile).ravel() for tile in alteration.tiles])
    places = np.hstack([np.mgrid[tile.toslices()].reshape(2, -1) for tile in alteration.tiles])
    rng, grid = np.random.default_rng(0), alteration.before.grid
    sides = ratios < 1, ratios >= min(1, np.nanmax(ratios))
    picks = [rng.permutation(np.flatnonzero(side))[:count] for side, count in zip(sides, wanted, strict=True)]
    indices = np.repeat([0, 1], [*map(len, picks)])
    guesses = gpd.GeoDataFrame(
        {
            "class": [WHERE_CHANGED[i].name for i in indices],
            "source": "model",
            "revision": 0,
            "override": False,
        },
        geometry=gpd.points_from_xy(*grid.xy(*places[:, np.concatenate(picks)]), crs=grid.crs),
    )
    if len(labels.table) and grid.crs:
        guesses = guesses.to_crs(labels.table.crs)
    table = pd.concat([labels.table.set_crs(guesses.crs, allow_override=True), guesses], ignore_index=True)
    return replace(labels, table=table, indices=np.concatenate([labels.indices, indices]))

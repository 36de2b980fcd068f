"""Pairs a site's dates, bands and layers with those that taught a saved classifier, or refuses it."""

import logging
import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import combinations
from typing import Any

import numpy as np

from rsgeo.classifiers.saved import SavedClassifier
from rsgeo.core.errors import InputError
from rsgeo.features.cells import CELLS
from rsgeo.features.layers import sampled_cells
from rsgeo.features.sites import Site
from rsgeo.scene import Layer, Scene
from rsgeo.scene.sensors.dates import date_in

log = logging.getLogger(__name__)

RESOLUTION_RATIO = 2.5
"""How many times finer or coarser an image may be than the one that taught."""
YEAR = 365.25
SEASON = 45
"""The most days of the year between a date of a stack and the one that it stands for."""
RELIEF = 3, 150
"""The range of a layer of heights. An index has less. With more, altitude itself tells classes apart."""
NAMES_COUNT, CLEARLY = 20, 0.5
"""In the cost of a pairing, where values a whole range apart cost about 1: equal names, and a clear lead."""


def matched(saved: SavedClassifier, site: Site, chosen_rgb: bool) -> Site:
    """The site as the classifier's own was laid out, under the stretch that makes it most like that."""
    then, now = saved.about["resolution"], site.grid.resolution
    if then and now and not 1 / RESOLUTION_RATIO <= now / then <= RESOLUTION_RATIO:
        raise InputError(
            f"{saved.origin} was taught on pixels of {then:.3g} m, and {site.scenes[0].source} has "
            f"{now:.3g} m. Resample the image, or label it afresh."
        )
    dates = {n: _with_bands(saved, n, scene, chosen_rgb) for n, scene in enumerate(_dates(saved, site))}
    return Site(site.grid, {**dates}, _layers(saved, site.layers))


def _dates(saved: SavedClassifier, site: Site) -> list[Scene]:
    """A stack's dates in the order of the seasons that taught. The dates of a change stay as they are."""
    scenes, days = site.scenes, [one["date"] for one in saved.about["dates"]]
    if len(scenes) != len(days):
        raise InputError(
            f"{saved.origin} was taught on {len(days)} date(s), not {len(scenes)}. "
            "Give as many, in the same seasons, and join several with `stack`."
        )
    given = [scene.date for scene in scenes]
    if len(days) == 1 or None in days + given or not all(isinstance(one, Layer) for one in site.layers):
        return scenes
    apart = np.array([[(now - then).days for now in given] for then in days])
    gaps = np.abs((apart + YEAR / 2) % YEAR - YEAR / 2)
    order = np.arange(len(days)) if gaps.diagonal().max() <= SEASON else _cheapest(gaps**2)
    if gaps[range(len(days)), order].max() > SEASON:
        raise InputError(
            f"{saved.origin} was taught on {_some([*map(str, days)])}, and these dates are in other seasons: "
            f"{_some([*map(str, given)])}. Give a date within {SEASON} days of each, in any year."
        )
    return [scenes[number] for number in order]


def _with_bands(saved: SavedClassifier, number: int, scene: Scene, chosen_rgb: bool) -> Scene:
    """Bands are paired by what the files call them, and failing that by what they measure."""
    taught, layout = saved.about["dates"][number], scene.layout
    then, now = taught.get("stored", []), layout["stored"]
    if not (
        len(set(now)) == len(now) and sorted(then) == sorted(now) and taught["sensor"] == layout["sensor"]
    ):
        then, now = _roles(taught["bands"]), _roles(scene.band_names)
        if sorted(then) != sorted(now):
            if saved.space.settings["bands"] == "rgb":
                return scene
            raise InputError(
                f"{saved.origin} was taught on the bands {_some(then)}, and {scene.source} has {_some(now)}. "
                "Give an image with the same bands, or label this one afresh."
            )
        if scene.guessed and not chosen_rgb and scene.settings["rgb"] != taught["rgb"]:
            raise InputError(
                f"{saved.origin} was taught with the bands {','.join(map(str, taught['rgb']))} as red, green "
                f"and blue, and {scene.source} seems to have others. Give them as `rgb`."
            )
    elif chosen_rgb and scene.guessed and sorted(taught["bands"]) == sorted(scene.band_names):
        then, now = taught["bands"], scene.band_names
    order = range(len(now)) if list(then) == list(now) else [now.index(name) for name in then]
    scene = scene.arranged(order, None if chosen_rgb else taught.get("shown"))
    return saved.brightness[number].matched(scene)


def _roles(bands: Sequence[str]) -> list[str]:
    """Format 1 could call the only near infrared band nir08."""
    return ["nir" if name == "nir08" and "nir" not in bands else name for name in bands]


def _layers(saved: SavedClassifier, layers: tuple[Layer, ...]) -> tuple[Layer, ...]:
    """Layers are paired by their names, and where those say too little, by their values."""
    if sorted(layer.count for layer in layers) != sorted(one["bands"] for one in saved.about["layers"]):
        wanted = ", ".join(f"{one['name']} ({one['bands']} bands)" for one in saved.about["layers"])
        raise InputError(f"{saved.origin} was taught with {wanted or 'no layer'}. Give the like as `layer`.")
    given = [layer for layer in layers if isinstance(layer, Layer)]  # the alteration of a change comes last
    if not given:
        return layers
    taught, cell = saved.about["layers"][: len(given)], saved.space.settings["token_size"] // CELLS
    limits = [saved.space.arrays[f"layers.{number}.limits"] for number in range(len(given))]
    costs, readings = np.full((len(given), len(given)), np.inf), {}
    percentiles = cache(partial(_percentiles, cell=cell))
    for i, j in np.argwhere([[layer.count == one["bands"] for layer in given] for one in taught]).tolist():
        layer = _as_taught(given[j], taught[i], limits[i], percentiles)
        readings[i, j] = layer, (found := percentiles(layer))
        misfit = np.log1p(
            np.abs(found[[0, 2]] - limits[i]).mean() / (np.ptp(limits[i], axis=0).mean() + 1e-9)
        )
        costs[i, j] = np.nan_to_num(misfit) - NAMES_COUNT * _likeness(taught[i]["name"], layer.name)
    if [layer.name for layer in given] == [one["name"] for one in taught]:
        costs -= np.eye(len(given))
    order = _cheapest(costs)
    for (i, j), (k, m) in combinations(enumerate(order), 2):
        if costs[i, m] + costs[k, j] < costs[i, j] + costs[k, m] + CLEARLY:
            raise InputError(
                f"{saved.origin} was taught with the layers {taught[i]['name']} and {taught[k]['name']}, and "
                f"nothing tells which of {given[j].name} and {given[m].name} is which. Give them those names."
            )
    levelled = [_levelled(saved.origin, *readings[i, j], limits[i]) for i, j in enumerate(order)]
    return (*levelled, *layers[len(given) :])


def _as_taught(
    layer: Layer, taught: dict[str, Any], limits: np.ndarray, percentiles: Callable[[Layer], np.ndarray]
) -> Layer:
    """With its bands in the same order, and radar as it was read then. Format 1 read power as it is."""
    if names := taught.get("names"):
        likeness = np.array([[_likeness(one, other) for other in layer.band_names] for one in names])
        layer = layer.arranged(_cheapest(-likeness - 1e-3 * np.eye(len(names))))
    powers = {band for band in layer.powers if limits[0, band] < -1}
    if expected := set(taught.get("powers", ())) - powers:  # a small clip may not show that it is power
        powers |= {band for band in expected if percentiles(layer)[1, band] > 0}
    return layer.in_decibels(sorted(powers))


def _levelled(origin: str, layer: Layer, found: np.ndarray, limits: np.ndarray) -> Layer:
    """Heights whose lowest and highest have both moved are on another datum. Other ground moves only one."""
    span, (low, high) = np.ptp(limits, axis=0), found[[0, 2]] - limits
    if layer.count == 1 and not layer.powers and RELIEF[0] < span[0] < RELIEF[1]:
        together = np.abs(low - high) < np.minimum(np.abs(low), np.abs(high))
        apart = (found[0] > limits[1]) | (found[2] < limits[0])
        if (together & (np.abs(low) > span / 20) | apart & (high - low < span)).all():
            log.info("Adding %.3g to %s, to bring its ground to the level that taught.", -low[0], layer.name)
            return layer.raised(-low[0])
    if np.mean((span > 0) & (np.abs(found[1] - limits.mean(0)) > 1.5 * span)) >= 0.5:
        raise InputError(
            f"{origin} was taught with a layer from {limits.min():.3g} to {limits.max():.3g}, and "
            f"{layer.name} runs from {found.min():.3g} to {found.max():.3g}. Give the like, in the same unit."
        )
    return layer


def _percentiles(layer: Layer, cell: int) -> np.ndarray:
    """[3, B] the lower limit, the median and the upper limit, or NaN if no value is found."""
    cells = sampled_cells(layer, cell)
    return np.percentile(cells, [0.2, 50, 99.8], axis=0) if len(cells) else np.full((3, layer.count), np.nan)


def _likeness(name: str, other: str) -> float:
    """The share of words that two names have in common. Of a date, the month counts."""
    ours, theirs = (
        {*re.findall(r"[^\W\d_]+|\d+", text.casefold()), *([f"{day:%B}"] if (day := date_in(text)) else [])}
        for text in (name, other)
    )
    return len(ours & theirs) / max(len(ours | theirs), 1)


def _cheapest(costs: np.ndarray) -> list[int]:
    """The column of each row in the pairing that costs least."""
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(costs)[1].tolist()


def _some(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= 14 else f"{names[0]} to {names[-1]} ({len(names)})"

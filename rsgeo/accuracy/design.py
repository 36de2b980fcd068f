"""The record of how a sample was drawn, and whether its filled-in points still form that sample."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rsgeo.accuracy.estimates import StratifiedSample
from rsgeo.accuracy.mapset import MapSet

FIELD = "design"
FORMAT = 1
MIN_POINTS = 10
"""In each stratum that is not sampled whole. With fewer, a normal interval means little."""
MAX_SKIPPED = 0.05
NOT_A_SAMPLE = "the reference is not a stratified random sample of this map. `rsgeo sample` draws one."


class Unsupported(Exception):
    """Why a reference cannot give estimates, and the remedy."""


class Draw(NamedTuple):
    """How one point was drawn. It is kept in a text field, so that it survives saving in any format.

    A stratum is the map class `code`, with `pixels` to draw from and an `area` in square metres (pixels
    without a CRS). `number` is the point's place, from 1, in the sample's random order. In a folder of maps,
    `row` counts on from one map to the next.
    """

    extent: str
    seed: int
    size: int
    strata: int
    number: int
    row: int
    col: int
    code: int
    pixels: int
    area: float

    def __str__(self) -> str:
        return "/".join(map(str, (f"rsgeo{FORMAT}", *self[:-1], f"{self.area:.9g}")))

    @classmethod
    def parse(cls, text: str) -> Draw | None:
        if not (found := re.match(r"rsgeo(\d+)/", text)):
            return None
        if int(found[1]) > FORMAT:
            raise Unsupported(
                f"the sample has format {found[1]}, and this rsgeo reads {FORMAT}. Upgrade rsgeo."
            )
        try:
            _, extent, *numbers, area = text.split("/")
            return cls._make([extent, *map(int, numbers), float(area)])
        except TypeError, ValueError:
            return None


def homes(texts: np.ndarray, maps: MapSet) -> np.ndarray:
    """The number of the map that each point was drawn on, or -1 if it is from no sample of this folder."""
    own = f"rsgeo{FORMAT}/{maps.census.extent}/" if maps.is_folder else None
    draws = [Draw.parse(text) if own and text.startswith(own) else None for text in texts]
    return maps.owners(np.array([draw.row if draw else -1 for draw in draws], int))


def recover_sample(
    texts: Iterable[str], points: np.ndarray, maps: MapSet
) -> tuple[np.ndarray, StratifiedSample]:
    """Which of the filled-in (column, row) points are where they were drawn, and the sample they form."""
    draws = list(map(Draw.parse, texts))
    samples = {(draw.extent, draw.seed, draw.size) for draw in draws if draw}
    if not samples:
        raise Unsupported(NOT_A_SAMPLE)
    if len(samples) > 1:
        raise Unsupported("the reference mixes several samples. Use one alone.")
    if samples.pop()[0] != maps.census.extent:
        raise Unsupported("the sample was drawn for a map that classifies other pixels. Draw a new one.")
    in_place = {
        draw: position
        for position, (draw, pixel) in enumerate(zip(draws, np.floor(points).tolist(), strict=True))
        if draw and pixel == [draw.col, draw.row]
    }
    # The order is random, so stopping early passes over nothing. Gaps may be the hard cases.
    last = max((draw.number for draw in in_place), default=0)
    if not last or (skipped := last - len(in_place)) > MAX_SKIPPED * last:
        lost = f"{skipped:,} of the first {last:,}" if last else "all the"
        raise Unsupported(
            f"{lost} sample points are empty, moved, deleted or used as shots, so the rest may not be "
            f"random. Fill them in by `number`, from 1 on, passing over at most {MAX_SKIPPED:.0%}."
        )
    return np.array(list(in_place.values())), _stratify(list(in_place), maps)


def _stratify(draws: list[Draw], maps: MapSet) -> StratifiedSample:
    _, first, strata, filled = np.unique([draw.code for draw in draws], True, True, True)
    examples = [draws[i] for i in first]
    remedy = "Fill in more of the sample, or draw a larger one."
    if len(examples) < draws[0].strata:
        raise Unsupported(f"a class of the map has no point filled in. {remedy}")
    names = {c.code: c.name for c in maps.legend}
    for draw, count in zip(examples, filled, strict=True):
        if count < (needed := min(MIN_POINTS, draw.pixels)):
            raise Unsupported(
                f"{needed} points mapped as '{names.get(draw.code, draw.code)}' are needed, and only "
                f"{count} are filled in. {remedy}"
            )
    pixel_areas = maps.pixel_areas(*np.transpose([(draw.row, draw.col) for draw in draws]))
    areas, pixels = np.transpose([(draw.area, draw.pixels) for draw in examples])
    return StratifiedSample(strata, pixel_areas, areas, pixels)

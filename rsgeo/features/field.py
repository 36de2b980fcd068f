"""A site's cells, described square by square, so that sampling and painting share the work."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
from rasterio.windows import Window

from rsgeo.core.windows import coarsened, grown, squares_over
from rsgeo.core.workers import Workers
from rsgeo.features.cells import Describer
from rsgeo.features.sites import Cells, Marked, Site, gather
from rsgeo.features.tiles import STRIDE

OFFSET = STRIDE // 2
"""Squares that start mid-tile need the fewest tiles beyond their own."""
RIM = 2
"""Tokens read around a window, as far as smoothing reaches."""
SQUARE_VALUES = 12_000_000


@dataclass(frozen=True, eq=False)
class Field:
    """`whole` says that every tile of the site is encoded. Otherwise sampling touches as few as it can."""

    site: Site
    describer: Describer
    workers: Workers
    whole: bool
    overviews: dict[tuple[Window, int], tuple[np.ndarray, ...]] = field(default_factory=dict, repr=False)

    @cached_property
    def side(self) -> int:
        """Tokens along one side of a square."""
        site = self.site
        count = max([len(scene.band_names) for scene in site.scenes] + [layer.count for layer in site.layers])
        tokens = math.sqrt(SQUARE_VALUES / (count + len(site.dates))) / self.describer.token
        # On a cluster, larger squares share fewer border tiles between workers.
        return STRIDE * int(np.clip(tokens // STRIDE, 1, 3 if self.workers.local else 6))

    def squares(self, window: Window) -> Iterator[Window]:
        """The squares of tokens that a window of pixels meets."""
        return squares_over(coarsened(window, self.describer.token), self.side, OFFSET)

    def described(self, square: Window, site: Site | None = None) -> Window:
        """The tokens that are described for a square."""
        return grown(
            square.intersection(coarsened((site or self.site).grid.window, self.describer.token)), RIM
        )

    def cells(self, marked: Sequence[Marked], step: str = "Sampling the scene") -> tuple[Cells, np.ndarray]:
        """The cells of the valid pixels, of any site, and where these stand among all that were marked."""
        token = self.describer.token
        groups = gather(marked, *((self.side * token, OFFSET * token) if self.whole else (STRIDE * token, 0)))
        tasks = []
        for (site, places), _ in groups:
            (top, left), (bottom, right) = places.min(0).tolist(), places.max(0).tolist()
            pixels = Window(left, top, right + 1 - left, bottom + 1 - top)
            if self.whole:  # the very window that is painted, so that it is described once
                tasks.append((site, self.described(next(self.squares(pixels)), site), places))
            else:
                tasks.append((site, grown(coarsened(pixels, token), 1), places))
        width = sum(group.width for group in self.describer.groups)
        parts = [Cells(np.empty((0, width), np.float32), np.empty((0, 2), int), np.empty(0))]
        found = [np.empty(0, int)]
        results = self.workers.map(step, partial(_sample, self.describer), tasks)
        for (cells, valid), (_, positions) in zip(results, groups, strict=True):
            parts.append(cells.at(valid))
            found.append(positions[valid])
        order = np.argsort(np.concatenate(found))
        return Cells(*map(np.concatenate, zip(*parts, strict=True))).at(order), np.concatenate(found)[order]

    def overview(self, window: Window, step: int) -> tuple[np.ndarray, ...]:
        """As `Describer.overview`. The last one is kept, since a click seldom moves the view."""
        if (window, step) not in self.overviews:
            self.overviews.clear()
            self.overviews[window, step] = self.describer.overview(self.site, window, step)
        return self.overviews[window, step]


def _sample(describer: Describer, task: tuple[Site, Window, np.ndarray]) -> tuple[Cells, np.ndarray]:
    return describer.sample(*task)

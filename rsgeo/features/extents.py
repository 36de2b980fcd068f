"""From the scenes of a job to its sites, and to the extent of each map."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from rasterio.windows import Window, intersect

from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.core.windows import holds
from rsgeo.features.alignment import aligned, common_grid
from rsgeo.features.sites import Site
from rsgeo.scene import Failure, Part, Scene, open_layers
from rsgeo.scene.regions import Polygons

if TYPE_CHECKING:
    from geopandas import GeoSeries


@dataclass(frozen=True)
class Extent:
    """What one map covers: a window of the site of that number, and within it any area of interest."""

    site: int
    part: Part
    window: Window
    grid: Grid
    area: Polygons | None

    def holds(self, places: np.ndarray) -> np.ndarray:
        """Whether each pixel [N, 2] of the site is mapped."""
        inside = holds(self.window, places)
        if self.area:
            found = self.area.tree.query(shapely.points(places[:, ::-1] + 0.5), "intersects")[0]
            inside &= np.isin(np.arange(len(places)), found)
        return inside


def make_sites(scenes: Sequence[Scene], layers: Sequence[Any], stack: bool) -> list[Site]:
    """A site for each scene or, for a `stack`, one that covers them all, in order of date."""
    groups = [[scene] for scene in scenes]
    if stack:
        if len({scene.kind for scene in scenes}) > 1:
            raise InputError("`stack` takes dates of imagery. Give the embeddings as `layer`.")
        grid = common_grid([scene.grid for scene in scenes], [scene.source for scene in scenes], extend=True)
        groups = [sorted(aligned(scenes, grid), key=lambda scene: scene.date or datetime.date.min)]
    return [
        Site(
            dates[0].grid, dict(enumerate(dates)), tuple(open_layers(layers, dates[0].grid)) if layers else ()
        )
        for dates in groups
    ]


def find_extents(sites: Sequence[Site], aoi: GeoSeries | None, failures: list[Failure]) -> list[Extent]:
    """One for each tile of each site that the area reaches. A site that it misses is added to `failures`."""
    extents = []
    for number, site in enumerate(sites):
        area, parts = None if aoi is None else Polygons.on(site.grid, aoi), site.scenes[0].parts
        if len(site.scenes) > 1:
            locations = tuple(location for scene in site.scenes for location in scene.locations)
            parts = (replace(parts[0], name=f"{parts[0].name}.stack", locations=locations),)
        bounds = area.bounds() if area else site.grid.window
        windows = [
            (part, part.window.intersection(bounds))
            for part in parts
            if bounds and intersect(part.window, bounds)
        ]
        extents += [Extent(number, part, window, site.grid.crop(window), area) for part, window in windows]
        if not windows:
            source = site.scenes[0].source
            failures.append(
                Failure(source, f"`aoi` lies outside {source}. Check its place and its coordinate system.")
            )
    if not extents:
        raise InputError("\n".join(failure.error for failure in failures))
    return extents

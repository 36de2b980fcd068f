"""Joins the stages that give objects: the map says where and what, and SAM gives the outlines."""

from typing import Any

import geopandas as gpd
import numpy as np
import shapely
from rasterio.windows import Window

from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.core.windows import moved
from rsgeo.encoders.sam import Sam
from rsgeo.features.extents import Extent
from rsgeo.job import Job
from rsgeo.refine.outlines import Outliner
from rsgeo.refine.segmenter import Segmenter
from rsgeo.vectors import in_pixels


class ObjectFinder:
    """Takes windows of a map's grid and shapes in any CRS. Within, it works in the site's pixels."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._outliners: dict[int, Outliner] = {}

    def prepare(self, extent: Extent, view: Window) -> None:
        self._outliner(extent).prepare(_on_site(view, extent))

    def outline(
        self, extent: Extent, points: Any, exclude: Any, box: Any, view: Window | None
    ) -> gpd.GeoDataFrame:
        outliner = self._outliner(extent)
        grid = outliner.segmenter.scene.grid
        inside, outside = _vertices(points, "points", grid), _vertices(exclude, "exclude", grid)
        if len(corners := _vertices(box, "box", grid)):
            corners = np.array([corners.min(0), corners.max(0)]).clip(0, (grid.width, grid.height))
        off = ((inside < 0) | (inside > (grid.width, grid.height))).any()
        if off or (len(corners) and not np.ptp(corners, axis=0).all()):
            raise InputError("The click or box is not on the image. Check its place and its CRS.")
        found = outliner.outlines(inside, outside, corners, view and _on_site(view, extent))
        return gpd.GeoDataFrame(
            {"rank": np.arange(len(found)) + 1, "confidence": [round(one.quality, 2) for one in found]},
            geometry=_on_ground([one.shape for one in found], grid),
        )

    def _outliner(self, extent: Extent) -> Outliner:
        if extent.site not in self._outliners:
            self._outliners[extent.site] = Outliner(self._segmenter(extent))
        return self._outliners[extent.site]

    def _segmenter(self, extent: Extent) -> Segmenter:
        """Of a stack, SAM sees the clearest date."""
        fitter, options = self.job.fitter, self.job.options
        scene = min(fitter.sites[extent.site].scenes, key=lambda scene: scene.cloud_share)
        return Segmenter(scene, Sam(options.device, options.precision), fitter.runtime.cache)


def _on_site(window: Window, extent: Extent) -> Window:
    return moved(window, extent.window.row_off, extent.window.col_off)


def _on_ground(shapes: Any, grid: Grid) -> gpd.GeoSeries:
    return gpd.GeoSeries(shapes, crs=grid.crs).affine_transform(grid.transform.to_shapely())


def _vertices(shapes: Any, name: str, grid: Grid) -> np.ndarray:
    """[N, 2] columns and rows."""
    if shapes is None:
        return np.empty((0, 2))
    if not isinstance(shapes, gpd.GeoSeries | gpd.GeoDataFrame):
        raise InputError(f"`{name}` takes a GeoSeries or a GeoDataFrame, not {type(shapes).__name__}.")
    if name != "box" and shapely.get_dimensions(shapes.geometry.to_numpy()).max(initial=0) > 0:
        raise InputError(f"`{name}` takes points. Give a shape around the object as `box`.")
    return shapely.get_coordinates(in_pixels(shapes.geometry, grid))

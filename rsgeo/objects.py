"""Joins the stages that give objects: the map's features say where and what, and SAM gives the outlines."""

from dataclasses import dataclass
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from rasterio.windows import Window, intersect

from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.core.legend import NO_CLASS, OTHER, Legend, name_key
from rsgeo.core.staging import same_file, staged
from rsgeo.core.windows import moved
from rsgeo.encoders.sam import Sam
from rsgeo.features.cells import Describer
from rsgeo.features.extents import Extent
from rsgeo.features.sites import Site
from rsgeo.features.survey import fit_describer, survey
from rsgeo.features.tiles import TileReader, token_size
from rsgeo.job import Job, label_inputs, paths_among
from rsgeo.labels import Labels, read_labels
from rsgeo.products.objects import keep_work, read_reviews, write_objects
from rsgeo.refine.candidates import Tiling
from rsgeo.refine.chooser import Chooser, Found
from rsgeo.refine.examples import outlined_examples
from rsgeo.refine.outlines import Outliner
from rsgeo.refine.overlaps import distinct, ruled_out, trimmed
from rsgeo.refine.segmenter import Segmenter, on_ground
from rsgeo.refine.squaring import squared
from rsgeo.vectors import Source, in_pixels
from rsgeo.writing import checked_output


@dataclass(frozen=True)
class Settings:
    square: bool
    min_confidence: float

    def __post_init__(self) -> None:
        if not (isinstance(self.min_confidence, Real) and 0 <= self.min_confidence <= 1):
            raise InputError(f"`min_confidence` is {self.min_confidence}. Give 0 to 1, such as 0.3.")


@dataclass(frozen=True)
class ObjectsResult:
    """The file that was written, and the number of objects of each class."""

    path: Path
    counts: dict[str, int]


class ObjectFinder:
    """Takes windows of a map's grid and shapes in any CRS. Within, it works in the site's pixels."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._outliners: dict[int, Outliner] = {}
        self._describers: dict[str, Describer] = {}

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
            geometry=on_ground([one.shape for one in found], grid),
        )

    def find(
        self, extent: Extent, window: Window | None, examples: Any, settings: Settings
    ) -> gpd.GeoDataFrame:
        return self._find(extent, window or extent.grid.window, self._labels(extent, examples), settings)[0]

    def write(
        self, extent: Extent, output: Any, overwrite: bool, examples: Any, settings: Settings
    ) -> ObjectsResult:
        if self.job.several:
            raise InputError("There are several scenes or tiles. Give one of them, or a VRT that joins them.")
        path = checked_output(output) or (extent.part.folder or Path()) / f"{extent.part.name}.objects.gpkg"
        if path.suffix.lower() != ".gpkg":
            raise InputError(f"`output` is {path}. Give a GeoPackage, such as objects.gpkg.")
        labels = self._labels(extent, examples)
        sources = [Source.parse(given).path for given in paths_among(label_inputs(examples))]
        with staged([path], overwrite=overwrite, inputs=[*self.job.files, *labels.files]) as (draft,):
            objects, uncounted = self._find(extent, extent.grid.window, labels, settings)
            write_objects(draft, objects, uncounted, labels.legend)
            keep_work(path, was_read=any(same_file(path, source) for source in sources))
        names = [entry.name for entry in labels.legend if name_key(entry.name) != OTHER]
        return ObjectsResult(path, {name: int((objects["class"] == name).sum()) for name in names})

    def _labels(self, extent: Extent, examples: Any) -> Labels:
        if examples is None:
            if not self.job.labels:
                raise InputError("Give `examples`, or fit some labels first.")
            return self.job.solution.labels
        field, inputs = self.job.options.label_field, []
        for given in label_inputs(examples):
            reviews = read_reviews(Source.parse(given)) if paths_among([given]) else None
            inputs.append(given if reviews is None else reviews.rename(columns={"class": field or "class"}))
        return read_labels(inputs, field=field, grids=[self._segmenter(extent).scene.grid])

    def _find(
        self, extent: Extent, window: Window, labels: Labels, settings: Settings
    ) -> tuple[gpd.GeoDataFrame, gpd.GeoDataFrame]:
        """The objects whose middle is in the window, and the examples that are not among them."""
        grid, window = self._site(extent).grid, _on_site(window, extent)
        examples = outlined_examples(labels, self._outliner(extent))
        usable = examples[examples["usable"]]
        found = self._search(extent, window, usable, settings.min_confidence)
        found = found.assign(traced=True, geometry=on_ground(found["pixels"].to_numpy(), grid).array)
        given = usable[usable["place"] != NO_CLASS].assign(confidence=1.0)
        table = pd.concat([given, found.set_axis(examples.index.max() + 1 + found.index)])
        table = table[distinct(table["pixels"].to_numpy())]

        middles = shapely.get_coordinates(shapely.point_on_surface(table["pixels"].to_numpy()))[:, ::-1]
        low, high = np.transpose(window.toranges())
        inside = ((middles >= low) & (middles < high)).all(1) & extent.holds(middles.astype(int))
        table = table[inside].assign(pixel_area=grid.pixel_area(*middles[inside].T))
        uncounted = examples.drop(table.index, errors="ignore")[["class", "review", "geometry"]]
        return _as_layer(table, grid, labels.legend, settings.square), uncounted

    def _search(self, extent: Extent, window: Window, examples: pd.DataFrame, least: float) -> pd.DataFrame:
        """The `pixels`, `place` and `confidence` of the likely objects on a window's tiles, best first."""
        site, workers = self._site(extent), self.job.fitter.runtime.workers
        shapes, places = examples["pixels"].to_numpy(), examples["place"].to_numpy()
        side = float(np.median(shapely.area(shapes[places != NO_CLASS])) ** 0.5)
        tiling = Tiling(site, self._segmenter(extent), self._describer(site), side)
        chooser = Chooser.learn(tiling, shapes, places, workers)
        cores = tiling.cores(window.intersection(extent.window)) if intersect(window, extent.window) else []
        cores = [core for core in cores if not extent.area or len(extent.area.touching(core))]
        parts = workers.map("Finding objects", partial(chooser.search, least), cores)
        found = pd.DataFrame([one for part in parts for one in part], columns=Found._fields)
        found = found[~ruled_out(found["pixels"].to_numpy(), shapes[places == NO_CLASS])]
        return found.sort_values("confidence", ascending=False, kind="stable")

    def _site(self, extent: Extent) -> Site:
        return self.job.fitter.sites[extent.site]

    def _describer(self, site: Site) -> Describer:
        """The map's features of every cell."""
        if site.key not in self._describers:
            runtime = self.job.fitter.runtime
            tiles = TileReader(
                runtime.models.second or runtime.models.first, runtime.cache, token_size(site.grid)
            )
            bands = "embedding" if site.scenes[0].kind == "embedding" else "all"
            sample, dates = survey(site, site.grid.window, tiles, bands, runtime.workers)
            self._describers[site.key] = fit_describer(site, sample, dates, tiles, bands, runtime.workers)
        return self._describers[site.key]

    def _outliner(self, extent: Extent) -> Outliner:
        if extent.site not in self._outliners:
            self._outliners[extent.site] = Outliner(self._segmenter(extent))
        return self._outliners[extent.site]

    def _segmenter(self, extent: Extent) -> Segmenter:
        """Of a stack, SAM sees the clearest date."""
        fitter, options = self.job.fitter, self.job.options
        scene = min(self._site(extent).scenes, key=lambda scene: scene.cloud_share)
        return Segmenter(scene, Sam(options.device, options.precision), fitter.runtime.cache)


def _as_layer(table: pd.DataFrame, grid: Grid, legend: Legend, square: bool) -> gpd.GeoDataFrame:
    """The rows that a person drew or accepted come first, and their shapes stay as they are."""
    shapes, traced = gpd.GeoSeries(table["geometry"], crs=grid.crs), table["traced"].to_numpy(bool)
    if square:
        shapes[traced] = squared(shapes[traced])
    shapes[:] = trimmed(shapes.to_numpy(), (~traced).sum())
    pixels = shapely.area(shapes.to_numpy()) / abs(grid.transform.determinant)
    columns = {
        "class": pd.array([legend[place].name for place in table["place"]], "str"),
        "area_m2": (pixels * table["pixel_area"]).round(2),
        "confidence": table["confidence"].astype(float).round(2),
        "review": table["review"].astype("str"),
    }
    return gpd.GeoDataFrame(columns, geometry=shapes)[pixels > 0].reset_index(drop=True)


def _on_site(window: Window, extent: Extent) -> Window:
    return moved(window, extent.window.row_off, extent.window.col_off)


def _vertices(shapes: Any, name: str, grid: Grid) -> np.ndarray:
    """[N, 2] columns and rows."""
    if shapes is None:
        return np.empty((0, 2))
    if not isinstance(shapes, gpd.GeoSeries | gpd.GeoDataFrame):
        raise InputError(f"`{name}` takes a GeoSeries or a GeoDataFrame, not {type(shapes).__name__}.")
    if name != "box" and shapely.get_dimensions(shapes.geometry.to_numpy()).max(initial=0) > 0:
        raise InputError(f"`{name}` takes points. Give a shape around the object as `box`.")
    return shapely.get_coordinates(in_pixels(shapes.geometry, grid))

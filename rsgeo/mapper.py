"""`Mapper` and `map_scene`: from scenes and labels to maps."""

from dataclasses import replace
from html import escape
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import geopandas as gpd
import numpy as np
import pandas as pd
from affine import Affine
from rasterio.windows import Window

from rsgeo.classifiers.classifier import Classifier
from rsgeo.classifiers.units import Painted
from rsgeo.core.errors import InputError, hiding_credentials
from rsgeo.core.grid import Grid, overlap, thinned_shape
from rsgeo.core.legend import Legend, nodata_of
from rsgeo.features.extents import Extent
from rsgeo.features.signatures import signatures
from rsgeo.job import Job, label_inputs
from rsgeo.objects import ObjectFinder, ObjectsResult, Settings
from rsgeo.options import Options
from rsgeo.products import View, burn_overrides, check_min_area
from rsgeo.products.geotiff import CONFIDENCE_NODATA
from rsgeo.products.results import MapResult
from rsgeo.rerun import with_earlier_settings
from rsgeo.scene.memory import listed
from rsgeo.writing import checked_paths, write_maps

MOST_VIEW_PIXELS = 2**30
SHOWN_SIDE = 480
"""Pixels along the longer side of a notebook's picture."""


class Mapper:
    """Keeps a scene's features while the labels change: `fit`, then `predict`, `suggest` or `write`.

    Args:
        scene: A path or URL, a rasterio dataset, an xarray DataArray or Dataset, `(array, transform, crs)`,
            a TorchGeo dataset, or a list of these.
        classes: A class list: its path or its lines. Without one, the labels or the classifier name them.
        change: The scenes are dates to compare. They are aligned, and each gets a map. With no classes, or
            with `unchanged` and `changed`, there is one map, of where the ground changed.
        classifier: The `.rsgeo` file of an earlier map, to which any labels add.
        label_field: The labels' field that holds the class, if it cannot be told.
        shots: Use at most so many labels of a class. Without labels, the model picks so many itself.
        detail: "pixel" for land cover, or "chip" for land use that shows only as a whole.
        chip_size: The side of a chip in pixels.
        rgb: The red, green and blue bands, counted from 1.
        aoi: Polygons, as paths or GeoDataFrames, outside which nothing is mapped. They change no class.
        mask: Polygons or rasters of what to leave out.
        layer: Further rasters on any grid: height, an index, radar or embeddings.
        stack: Whether the scenes are dates of one place, and give one map.
        keep_clouds: Ignore the product's quality band.
        model: The CLIP that reads the names, or the folder of a DSVA run.
        second_model: A second image encoder, or "none".
        method: The solver: "lc-tim-adaptive", or one of the papers'.
        precision: "auto", "fp32", "fp16" or "int8".
        min_area: In written maps, merge patches under so many square metres into their surroundings.
        min_confidence: Leave pixels below this, from 0 to 1, unclassified.
        smooth: Give the written polygons smooth, shared borders.
        attention: With a DSVA run, a PNG to write that shows where it sees each class's attributes.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        scheduler: The address of a Dask cluster to spread the work over.
        seed: Of the sample of cells that is solved jointly.

    Every method raises a subclass of `RsgeoError` for whatever the caller can mend. Messages go to the
    `rsgeo` logger, and progress to `rsgeo.progress.listening`.
    """

    @hiding_credentials
    def __init__(self, scene: Any, classes: Any = None, *, change: bool = False, **options: Any) -> None:
        self._job = Job(listed(scene), classes, Options.of(options), change)
        self._objects = ObjectFinder(self._job)

    def __repr__(self) -> str:
        job, more = self._job, len(self._job.extents) - 1
        source = job.extents[0].part.source + f" and {more} more" * bool(more)
        state = f"{job.solution.used.sum():,} labels" if job.is_fitted else "not fitted"
        return f"<Mapper of {source}, {self.grid.width:,} x {self.grid.height:,} pixels, {state}>"

    def _repr_html_(self) -> str:
        view = self.predict(step=max(self.grid.shape) // SHOWN_SIDE + 1) if self._job.is_fitted else None
        return f"<p>{escape(repr(self)[1:-1])}</p>{view._repr_html_() if view else ''}"

    @property
    def grid(self) -> Grid:
        """The grid of the first map: the scene's, cropped to `aoi`."""
        return self._job.extents[0].grid

    @property
    @hiding_credentials
    def legend(self) -> Legend:
        """The classes of the map."""
        return self._job.solution.labels.legend

    @property
    @hiding_credentials
    def shots(self) -> gpd.GeoDataFrame:
        """The labels, with whether each is `used`, and a `note` if it is not or looks like another class."""
        solution = self._job.solution
        table, notes = solution.labels.table, pd.Series(solution.notes, dtype=object)
        return table.assign(used=solution.used, note=table["note"].where(table["note"].notna(), notes))

    @hiding_credentials
    def signatures(self, *, scene: int = 0) -> pd.DataFrame:
        """The quartiles `low`, `median` and `high` of each `band` under the labels of each `class`."""
        return signatures(self._job.fitter.sites[self._extent(scene).site], self._job.solution.labels)

    @hiding_credentials
    def fit(self, labels: Any = None, classes: Any = None) -> Self:
        """Learn from `labels`, in place of any earlier ones, or with none from the names alone.

        `labels` is a GeoDataFrame, a path, or a list of them. `classes` replaces the class list. The first
        call encodes a bounded sample of the scene; later ones encode only what lies under new labels.
        """
        self._job.fit(label_inputs(labels), classes)
        return self

    @hiding_credentials
    def predict(self, window: Window | None = None, step: int = 1, *, scene: int = 0) -> View:
        """Classify a window of `grid`, or all of it. Pixels that overhang it are nodata.

        With a `step`, only every so many pixels are given. For a scene over about 10 megapixels these are
        a quick estimate from the spectrum alone. Of several maps, `scene` is the number of one.
        """
        sound = window is None or (isinstance(window, Window) and np.isfinite(window.flatten()).all())
        if not sound or not isinstance(step, Integral) or step < 1:
            raise InputError("predict takes a rasterio.windows.Window, and a step of 1 or more.")
        extent, legend = self._extent(scene), self.legend
        window = extent.grid.window if window is None else Window(*map(round, window.flatten()))
        shape, nodata = thinned_shape(window, step), nodata_of(legend)
        if not 0 < shape[0] * shape[1] <= MOST_VIEW_PIXELS:
            raise InputError(
                f"A view holds 1 to {MOST_VIEW_PIXELS:,} pixels. Give another window or step, or use write."
            )
        codes = np.array([nodata, *(entry.code for entry in legend)])
        codes = codes.astype(np.uint8 if codes.max() <= 255 else np.uint16)
        classes, confidence = np.full(shape, nodata, codes.dtype), np.full(shape, CONFIDENCE_NODATA, np.uint8)
        if inside := overlap(window, extent.grid.window, step):
            for part in self._job.paint(extent, inside[0], step):
                where = _place(part, window, step)
                values = part.classes * part.valid
                classes[where] = codes.take(values)
                confidence[where] = np.where(values, np.rint(100 * part.confidence), CONFIDENCE_NODATA)
        grid = extent.grid.crop(window)
        grid = Grid(grid.crs, grid.transform @ Affine.scale(step), shape[1], shape[0])
        if inside:
            at = inside[1]
            part_grid = grid.crop(Window.from_slices(*at, *shape))
            burn_overrides(classes[at], confidence[at], part_grid, self._job.overrides(extent), codes[1:])

        solution = self._job.solution

        def probabilities() -> np.ndarray:
            found = np.zeros((len(legend), *shape), np.float32)
            for part in self._job.paint(extent, inside[0], step, True, solution) if inside else ():
                assert part.probabilities is not None
                found[:, *_place(part, window, step)] = part.probabilities / np.float32(100)
            return found

        return View(classes, confidence, grid, legend, probabilities)

    @hiding_credentials
    def suggest(self, count: int = 10, skip: Any = None, *, scene: int = 0) -> gpd.GeoDataFrame:
        """The places most worth labelling next, best first, with their two likeliest classes.

        None is near a label, or near a place in `skip`, a GeoDataFrame.
        """
        if not isinstance(count, Integral) or count < 0:
            raise InputError(f"suggest takes a count of 0 or more, not {count!r}.")
        if not isinstance(skip, gpd.GeoDataFrame | gpd.GeoSeries | None):
            raise InputError(f"skip takes a GeoDataFrame, not {type(skip).__name__}.")
        return self._job.suggest(self._extent(scene), count, [] if skip is None else [skip.geometry])

    @hiding_credentials
    def outline(
        self,
        points: Any = None,
        *,
        exclude: Any = None,
        box: Any = None,
        window: Window | None = None,
        scene: int = 0,
    ) -> gpd.GeoDataFrame:
        """Up to three outlines of one object, by `rank`, with SAM's `confidence` in each. Needs no `fit`.

        `points` lie on the object, `exclude` lie off it, and the bounds of `box` enclose it. Each is a
        GeoSeries or a GeoDataFrame. `window` is the part of `grid` that the user sees, which sets the scale.
        """
        return self._objects.outline(self._unfitted_extent(scene), points, exclude, box, _checked(window))

    @hiding_credentials
    def objects(
        self,
        window: Window | None = None,
        *,
        examples: Any = None,
        square: bool = False,
        min_confidence: float = 0.5,
        scene: int = 0,
    ) -> gpd.GeoDataFrame:
        """The objects whose middle is in a window of `grid`, with `class`, `area_m2` and `confidence`.

        They are like `examples`, which are labels as for `fit` or an earlier file of objects, or else like
        the fitted labels. The class `other` marks what is not wanted. `square` straightens buildings.
        """
        settings = Settings(square, min_confidence)
        return self._objects.find(self._unfitted_extent(scene), _checked(window), examples, settings)

    @hiding_credentials
    def write_objects(
        self,
        output: str | Path | None = None,
        overwrite: bool = False,
        *,
        examples: Any = None,
        square: bool = False,
        min_confidence: float = 0.5,
    ) -> ObjectsResult:
        """Write all `objects` as a GeoPackage, by default beside the scene, and count them."""
        settings = Settings(square, min_confidence)
        return self._objects.write(self._unfitted_extent(0), output, overwrite, examples, settings)

    @hiding_credentials
    def prepare_outlines(self, window: Window, *, scene: int = 0) -> None:
        """Encode a window of `grid` ahead, so that `outline` answers at once for that `window`."""
        self._objects.prepare(self._unfitted_extent(scene), _checked(window))

    @hiding_credentials
    def write(
        self,
        output: str | Path | None = None,
        overwrite: bool = False,
        *,
        min_area: float | None = None,
        smooth: bool | None = None,
    ) -> MapResult:
        """Write each map's GeoTIFFs, GeoPackage, picture and classifier.

        `output` is the map's file, or a folder for several. By default a map goes beside its scene.
        `min_area` and `smooth` stand in for the options of those names, for this call.
        """
        job, options = self._job, self._job.options
        for extent in job.extents:
            check_min_area(extent.grid, min_area)
        given: dict[str, Any] = {"min_area": min_area, "smooth": smooth}
        job.options = replace(options, **{name: value for name, value in given.items() if value is not None})
        try:
            return write_maps(job, output, overwrite)
        finally:
            job.options = options

    @hiding_credentials
    def classifier(self, scene: int = 0) -> Classifier:
        """The fitted classifier behind a map. Its `solver` and `smoothing` may be replaced before a `fit`."""
        return self._job.solution.sites[self._extent(scene).site].classifier

    def _unfitted_extent(self, scene: int) -> Extent:
        extents = self._job.extents
        if not isinstance(scene, Integral) or not 0 <= scene < len(extents):
            raise InputError(f"There is no map {scene!r}. They are counted from 0 to {len(extents) - 1}.")
        return extents[scene]

    def _extent(self, scene: int) -> Extent:
        extent = self._unfitted_extent(scene)
        if extent.site not in self._job.solution.sites:
            raise InputError("\n".join(failure.error for failure in self._job.fitter.failures))
        return extent


def _checked[W: Window | None](window: W) -> W:
    if window is not None and not (isinstance(window, Window) and np.isfinite(window.flatten()).all()):
        raise InputError("`window` takes a rasterio.windows.Window.")
    return window


def _place(part: Painted, window: Window, step: int) -> tuple[slice, slice]:
    """Where a painted part lies in the array of a window."""
    top, left = (part.window.row_off - window.row_off) // step, (part.window.col_off - window.col_off) // step
    return slice(top, top + part.valid.shape[0]), slice(left, left + part.valid.shape[1])


@hiding_credentials
def map_scene(
    scene: Any,
    classes: Any = None,
    *,
    labels: Any = None,
    output: str | Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> MapResult:
    """Make and write the map of a scene, or of each of several: `Mapper(...).fit(labels).write(output)`.

    If `labels` holds the GeoPackage of an earlier map of the scene, that map's options fill in for those
    that are not given. Of several scenes, those that cannot be read are listed in the result's `failures`,
    unless none can.
    """
    scenes, given = listed(scene), label_inputs(labels)
    job = Job(scenes, classes, Options.of(with_earlier_settings(scenes, given, options)))
    checked_paths(job, output, overwrite, given)
    job.fit(given)
    return write_maps(job, output, overwrite)

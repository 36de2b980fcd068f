"""Writes a map block by block, then turns it into its files."""

import logging
import math
import sqlite3
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import rasterio
from rasterio.errors import NotGeoreferencedWarning
from rasterio.windows import Window

from rsgeo import progress
from rsgeo.core.grid import Grid
from rsgeo.core.legend import Legend, nodata_of
from rsgeo.core.plane import GDAL_CACHE_BYTES, Plane
from rsgeo.core.staging import same_file, staged, write_error
from rsgeo.core.tags import map_tags
from rsgeo.products.areas import ClassArea, Ground, check_min_area, class_areas
from rsgeo.products.geopackage import write_geopackage
from rsgeo.products.geotiff import CONFIDENCE_NODATA, write_classes, write_confidence
from rsgeo.products.overrides import burn_overrides
from rsgeo.products.overview import NOTHING, Overview
from rsgeo.products.paths import LAYER_SEPARATOR, MapPaths, check_outputs, own_labels, untouchable
from rsgeo.products.picture import write_picture
from rsgeo.products.polygons import ClassLayer, class_layer
from rsgeo.products.previous import CORRECTED, read_previous
from rsgeo.refine.sieving import sieve

log = logging.getLogger(__name__)

STEP = "Writing the map"


class MapWriter:
    """Call `write` for each block, then `finish`. The files appear if the `with` block succeeds."""

    def __init__(
        self,
        paths: MapPaths,
        grid: Grid,
        legend: Legend,
        settings: Mapping[str, Any],
        *,
        overwrite: bool,
        inputs: Sequence[Path],
        labels: Sequence[str | Path] = (),
    ) -> None:
        check_outputs(paths, overwrite=overwrite, inputs=inputs, labels=labels)
        self.paths, self.grid, self.legend, self.settings = paths, grid, legend, settings
        self._labels = labels
        self._staging = staged(
            paths.all,
            overwrite=overwrite,
            inputs=untouchable(paths, inputs, labels),
            optional=[paths.classifier],
        )
        self._replaces_classifier = any(same_file(path, paths.classifier) for path in inputs)
        codes = [nodata_of(legend), *(c.code for c in legend)]
        self._codes = np.array(codes, np.uint8 if max(codes) <= 255 else np.uint16)
        self._image = Overview(grid, NOTHING)
        self._layers: set[str] = set()

    def __enter__(self) -> MapWriter:
        with ExitStack() as stack, self._explaining():
            self._drafts = MapPaths.beside(stack.enter_context(self._staging)[0])
            scratch = self._drafts.classes.with_name
            self._classes = Plane(scratch("classes.raw"), self.grid, self._codes.dtype, int(self._codes[0]))
            self._confidence = Plane(scratch("confidence.raw"), self.grid, np.uint8, CONFIDENCE_NODATA)
            stack.push(self._before_publishing)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._stack.__exit__(*exception)

    def write(
        self,
        window: Window,
        classes: np.ndarray,
        confidence: np.ndarray,
        rgb: np.ndarray | None = None,
        valid: np.ndarray | None = None,
    ) -> None:
        """`classes` is the legend index + 1, or 0 for none; `confidence` runs from 0 to 1."""
        valid = classes > 0 if valid is None else valid
        top, left = int(window.row_off), int(window.col_off)
        bottom, right = top + int(window.height), left + int(window.width)
        if min(top, left) < 0 or bottom > self.grid.height or right > self.grid.width:
            raise ValueError(f"{window} overhangs the grid of {self.grid.shape}")
        if not classes.shape == confidence.shape == valid.shape == (bottom - top, right - left):
            raise ValueError(f"Arrays of {classes.shape} do not fill {window}")
        with self._explaining():
            self._classes.write(self._codes.take(classes * valid), top, left)
            self._confidence.write(np.rint(100 * np.fmin(np.fmax(confidence, 0), 1)), top, left)
        if rgb is not None:
            self.show(window, rgb, valid)

    def show(self, window: Window, rgb: np.ndarray, valid: np.ndarray) -> None:
        """Give the picture a window of the image."""
        self._image.add(rgb, int(window.row_off), int(window.col_off), valid)

    def finish(
        self,
        shots: gpd.GeoDataFrame | None = None,
        review: gpd.GeoDataFrame | None = None,
        *,
        min_area: float | None = None,
        smooth: bool = False,
        overrides: gpd.GeoDataFrame | None = None,
        shapes: Mapping[str, gpd.GeoSeries | None] | None = None,
        layers: Mapping[str, gpd.GeoDataFrame] | None = None,
        describe: Callable[[gpd.GeoDataFrame], gpd.GeoDataFrame] | None = None,
        classifier: bytes | None = None,
    ) -> list[ClassArea]:
        """Remove patches under `min_area` m², burn in the `overrides`, and make the files.

        `shapes` holds the `aoi` and `mask` that the map was made with, and `layers` further tables for
        the GeoPackage: `changes` and `parcels`. `describe` may add fields to the polygons. `classifier`
        is the content of `OUT.rsgeo`.
        """
        check_min_area(self.grid, min_area)
        tags = map_tags(self.legend, self.settings)
        tables = {"shots": shots, "review": review, **(layers or {})}
        layers = {name: table for name, table in tables.items() if table is not None}
        for name, geometry in (shapes or {}).items():
            if geometry is not None:
                layers[name] = gpd.GeoDataFrame(geometry=geometry.reset_index(drop=True))
        with (
            self._explaining(),
            warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
            rasterio.Env(GDAL_CACHEMAX=GDAL_CACHE_BYTES),
            ThreadPoolExecutor(1) as pool,
        ):
            progress.report(STEP, 0, 4)
            if min_area:
                sieve(self._classes, self._confidence, math.ceil(min_area / (self.grid.resolution or 1) ** 2))
            for top, strip in self._classes.strips():
                percent = self._confidence.read(top, len(strip))
                percent[strip == self._classes.nodata] = CONFIDENCE_NODATA
                if overrides is not None:
                    part = self.grid.crop(Window(0, top, self.grid.width, len(strip)))
                    burn_overrides(strip, percent, part, overrides, self._codes[1:])
                    self._classes.write(strip, top)
                self._confidence.write(percent, top)
            if classifier is None and self._replaces_classifier:
                classifier = self.paths.classifier.read_bytes()
            if classifier is not None:
                self._drafts.classifier.write_bytes(classifier)
            progress.report(STEP, 1, 4)

            # GDAL and Pillow release the interpreter's lock, so the rasters cost little beside the polygons.
            rasters = pool.submit(self._write_rasters, tags)
            areas = pool.submit(self._write_picture)
            layer = class_layer(self._classes, self._confidence, self.legend, smooth=smooth)
            progress.report(STEP, 2, 4)
            if describe and len(layer.table):
                layer = replace(layer, table=describe(layer.table))
            self._write_geopackage(layer, layers, tags)
            progress.report(STEP, 3, 4)
            rasters.result()
            result = areas.result()
            progress.report(STEP, 4, 4)
        if layer.generalised:
            log.info(
                "The map has too many patches for a quick polygon layer, so in %s %s. "
                "The GeoTIFF and the table of areas keep every pixel.",
                self.paths.geopackage.name,
                layer.generalised,
            )
        self._layers = {"classes", *layers}
        return result

    def _write_rasters(self, tags: dict[str, str]) -> None:
        write_classes(self._drafts.classes, self._classes, self.legend, tags)
        write_confidence(self._drafts.confidence, self._confidence, tags)

    def _write_picture(self) -> list[ClassArea]:
        codes = Overview(self.grid, self._codes[0])
        for top, strip in self._classes.strips():
            codes.add(strip, top)
        areas = class_areas(self._classes.strips(), Ground(self.grid), self.legend)
        write_picture(self._drafts.picture, self._image, codes, self.legend, areas)
        return areas

    def _write_geopackage(
        self, classes: ClassLayer, layers: dict[str, gpd.GeoDataFrame], tags: dict[str, str]
    ) -> None:
        own = own_labels(self.paths, self._labels)
        previous = read_previous(self.paths.geopackage) if own else None
        if previous and previous.holds_edits:
            tags = {**tags, CORRECTED: "yes"}
        base = previous if previous and previous.additions else None
        write_geopackage(self._drafts.geopackage, classes, layers, self.legend, tags, base)
        self._read_at = self.paths.chosen_at if any(LAYER_SEPARATOR not in source for source in own) else None

    def _before_publishing(self, failure: type[BaseException] | None, *_: Any) -> None:
        if failure:
            return
        if not self._layers:
            raise RuntimeError("MapWriter.finish was not called, so nothing was written")
        previous = read_previous(self.paths.geopackage)
        if previous and (work := previous.unsaved_work(read_at=self._read_at, rewritten=self._layers)):
            with self._explaining():
                previous.back_up(work)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.DatabaseError) as error:
            raise write_error(self.paths.classes, error) from error

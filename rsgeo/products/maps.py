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
import pandas as pd
import rasterio
from rasterio.errors import NotGeoreferencedWarning
from rasterio.windows import Window

from rsgeo import progress
from rsgeo.core.grid import Grid
from rsgeo.core.legend import Legend, grouped, nodata_of
from rsgeo.core.plane import GDAL_CACHE_BYTES, Plane
from rsgeo.core.staging import same_file, staged, write_error
from rsgeo.core.tags import map_tags
from rsgeo.products.areas import ClassArea, Ground, check_min_area, class_areas
from rsgeo.products.geopackage import write_geopackage
from rsgeo.products.geotiff import CONFIDENCE_NODATA, write_classes, write_percent
from rsgeo.products.overrides import burn_overrides
from rsgeo.products.overview import NOTHING, Overview
from rsgeo.products.paths import LAYER_SEPARATOR, MapPaths, check_outputs, own_labels, untouchable
from rsgeo.products.picture import write_picture
from rsgeo.products.polygons import ClassLayer, class_layer
from rsgeo.products.previous import CORRECTED, read_previous
from rsgeo.products.tables import area_table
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
            optional=[paths.confidence, paths.probabilities, paths.classifier],
        )
        self._replaces_classifier = any(same_file(path, paths.classifier) for path in inputs)
        codes = [nodata_of(legend), *(c.code for c in legend)]
        self._codes: np.ndarray = np.array(codes, np.uint8 if max(codes) <= 255 else np.uint16)
        self._image: Overview | None = None
        self._probabilities: Plane | None = None
        self._has_confidence = True
        self._layers: set[str] = set()

    def __enter__(self) -> MapWriter:
        with ExitStack() as stack, self._explaining():
            self._drafts = MapPaths.beside(stack.enter_context(self._staging)[0])
            self._classes = Plane(self._scratch("classes"), self.grid, self._codes.dtype, int(self._codes[0]))
            self._confidence = Plane(self._scratch("confidence"), self.grid, np.uint8, CONFIDENCE_NODATA)
            stack.push(self._before_publishing)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._stack.__exit__(*exception)

    def write(
        self,
        window: Window,
        classes: np.ndarray,
        confidence: np.ndarray | None,
        rgb: np.ndarray | None = None,
        valid: np.ndarray | None = None,
        probabilities: np.ndarray | None = None,
    ) -> None:
        """`classes` is the legend index + 1, or 0 for none. `confidence` runs from 0 to 1, if it is known.

        `probabilities` [classes, rows, columns] get a raster of their own, scaled to add up to 100.
        """
        if confidence is None:
            confidence, self._has_confidence = np.zeros(classes.shape, np.float32), False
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
            if probabilities is not None:
                self._probabilities = self._probabilities or Plane(
                    self._scratch("probabilities"), self.grid, np.uint8, CONFIDENCE_NODATA, len(self.legend)
                )
                scale = 100 / np.maximum(probabilities.sum(axis=0, dtype=np.float32), 1)
                for band, values in enumerate(probabilities):
                    percent = np.rint(values * scale)
                    self._probabilities.write(np.where(valid, percent, CONFIDENCE_NODATA), top, left, band)
        if rgb is not None:
            self.show(window, rgb, valid)

    def show(self, window: Window, rgb: np.ndarray, valid: np.ndarray) -> None:
        """Give the picture a window of the image."""
        self._image = self._image or Overview(self.grid, NOTHING)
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
        given = {"shots": shots, "review": review, **(layers or {})}
        tables: dict[str, pd.DataFrame] = {name: table for name, table in given.items() if table is not None}
        for name, geometry in (shapes or {}).items():
            if geometry is not None:
                tables[name] = gpd.GeoDataFrame(geometry=geometry.reset_index(drop=True))
        with (
            self._explaining(),
            warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
            rasterio.Env(GDAL_CACHEMAX=GDAL_CACHE_BYTES),
            ThreadPoolExecutor(1) as pool,
        ):
            progress.report(STEP, 0, 4)
            if min_area:
                sieve(self._classes, self._confidence, math.ceil(min_area / (self.grid.resolution or 1) ** 2))
            self._complete_pixels(overrides)
            if classifier is None and self._replaces_classifier:
                classifier = self.paths.classifier.read_bytes()
            if classifier is not None:
                self._drafts.classifier.write_bytes(classifier)
            progress.report(STEP, 1, 4)

            # GDAL and Pillow release the interpreter's lock, so the rasters cost little beside the polygons.
            areas = class_areas(self._classes.strips(), Ground(self.grid), self.legend)
            rasters = pool.submit(self._write_rasters, tags, areas)
            outlines = {name: self._outlines(*level, smooth) for name, level in self._levels().items()}
            layer = outlines["classes"]
            progress.report(STEP, 2, 4)
            if describe and len(layer.table):
                outlines["classes"] = replace(layer, table=describe(layer.table))
            tables["areas"] = area_table(self.legend, areas)
            self._write_geopackage(outlines, tables, tags)
            progress.report(STEP, 3, 4)
            rasters.result()
            progress.report(STEP, 4, 4)
        if layer.generalised:
            log.info(
                "The map has too many patches for a quick polygon layer, so in %s %s. "
                "The GeoTIFF and the table of areas keep every pixel.",
                self.paths.geopackage.name,
                layer.generalised,
            )
        self._layers = {*outlines, *tables}
        return areas

    def _scratch(self, name: str) -> Path:
        return self._drafts.classes.with_name(f"{name}.raw")

    def _complete_pixels(self, overrides: gpd.GeoDataFrame | None) -> None:
        """Take the confidence from unclassified pixels, and burn the overrides into every raster."""
        for top, strip in self._classes.strips():
            percent = self._confidence.read(top, len(strip))
            percent[strip == self._classes.nodata] = CONFIDENCE_NODATA
            part = self.grid.crop(Window(0, top, self.grid.width, len(strip)))
            if (drawn := burn_overrides(strip, percent, part, overrides, self._codes[1:])).any():
                self._classes.write(strip, top)
                if plane := self._probabilities:
                    for band, code in enumerate(self._codes[1:]):
                        values = np.where(drawn, 100 * (strip == code), plane.read(top, len(strip), band))
                        plane.write(values, top, 0, band)
            self._confidence.write(percent, top)

    def _levels(self) -> dict[str, tuple[Plane, Legend]]:
        """The map of classes, and that of their groups if they have any."""
        levels = {"classes": (self._classes, self.legend)}
        if any(c.group for c in self.legend):
            groups, places = grouped(self.legend)
            codes = np.zeros(int(self._codes.max()) + 1, self._codes.dtype)
            codes[self._codes[1:]] = np.add(places, 1)
            levels["groups"] = Plane(self._scratch("groups"), self.grid, codes.dtype), groups
            for top, strip in self._classes.strips():
                levels["groups"][0].write(codes.take(strip), top)
        return levels

    def _outlines(self, codes: Plane, legend: Legend, smooth: bool) -> ClassLayer:
        layer = class_layer(codes, self._confidence, legend, smooth=smooth)
        return layer if self._has_confidence else replace(layer, table=layer.table.assign(confidence=np.nan))

    def _write_rasters(self, tags: dict[str, str], areas: list[ClassArea]) -> None:
        write_classes(self._drafts.classes, self._classes, self.legend, tags)
        if self._has_confidence:
            write_percent(self._drafts.confidence, self._confidence, tags)
        if self._probabilities:
            write_percent(
                self._drafts.probabilities, self._probabilities, tags, [c.name for c in self.legend]
            )
        codes = Overview(self.grid, self._codes[0])
        for top, strip in self._classes.strips():
            codes.add(strip, top)
        write_picture(self._drafts.picture, self._image, codes, self.legend, areas)

    def _write_geopackage(
        self, outlines: dict[str, ClassLayer], layers: dict[str, pd.DataFrame], tags: dict[str, str]
    ) -> None:
        own = own_labels(self.paths, self._labels)
        previous = read_previous(self.paths.geopackage) if own else None
        if previous and previous.holds_edits:
            tags = {**tags, CORRECTED: "yes"}
        base = previous if previous and previous.additions else None
        write_geopackage(self._drafts.geopackage, outlines, layers, tags, base)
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

"""What `mask` leaves out: polygons, a raster's non-zero pixels, or the clouds of a quality band."""

import datetime
import logging
import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.windows import Window

from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.scene.ground import Cover
from rsgeo.scene.io.gdal import RasterFile
from rsgeo.scene.locations import public_path, subdataset
from rsgeo.scene.memory import in_memory, is_in_memory
from rsgeo.scene.raster import Raster
from rsgeo.scene.regions import Polygons, is_raster, read_polygons
from rsgeo.scene.resampling import on_grid
from rsgeo.scene.sensors.catalog import CLOUD_PROBABILITY, Quality
from rsgeo.scene.sensors.clouds import Clouds, clouds_in, quality_of
from rsgeo.scene.sensors.dates import date_in

logger = logging.getLogger(__name__)

_JUDGED_SIDE = 2048  # a mask's values are judged on about this many pixels each way
_MOST_LEVELS = 20  # a mask with more, all from 0 to 100, holds a score


@dataclass(frozen=True)
class _NonZero:
    """The pixels of a raster that are neither 0 nor nodata."""

    raster: Raster
    nodata: float | None

    def covers(self, window: Window, step: int = 1) -> np.ndarray:
        (values,), _ = self.raster.read([0], window, step)
        return (values != 0) & (values != self.nodata) & ~np.isnan(values)


class Masks:
    """Everything given as `mask`, ready to be placed on each scene."""

    def __init__(self, given: Sequence[Any]) -> None:
        self._rasters: list[_NonZero | Clouds] = []
        self.vectors: list[Any] = []
        self._shapes: list[Any] = []
        self.files: tuple[Path, ...] = ()
        for one in given:
            path = os.fspath(one) if isinstance(one, str | os.PathLike) else None
            if path and (is_raster(path) or subdataset(path)):
                self._add(RasterFile(path), (subdataset(path) or ("", public_path(path).stem))[1])
            elif is_in_memory(one):
                for delivery in in_memory(one, "`mask`"):
                    self._add(delivery.rasters[0], delivery.name)
            else:
                self.vectors.append(one)
                self.files += _vector_files(one)

    def _add(self, raster: Raster, name: str) -> None:
        self.files += raster.files
        grid, nodata = raster.header.grid, raster.header.bands[0].nodata
        values = raster.read([0], grid.window, math.ceil(max(grid.shape) / _JUDGED_SIDE))[0]
        levels = set(np.unique(values).tolist())
        # A mask made from a quality band often keeps its name.
        binary = len(raster.header.bands) == 1 and (levels <= {0, 1} or levels == {0, 255})
        found = () if binary else clouds_in(raster, name)
        if not found and (quality := _score_of(values, raster, name) or quality_of(values)):
            found = (Clouds(raster, (0,), quality),)
        if found:
            self._rasters += [replace(one, alone=False) for one in map(Clouds.checked, found) if one]
        else:  # in a mask of only 0 and its nodata value, the tag is there for display
            self._rasters.append(_NonZero(raster, None if levels == {0, nodata} else nodata))

    def read_vectors(self, grids: Sequence[Grid]) -> None:
        """Read the polygons, now that there are grids to place a file without a CRS on."""
        self._shapes = [read_polygons(one, "`mask`", grids) for one in self.vectors]

    def on(
        self, grid: Grid, source: str, date: datetime.date | None, dates: set[datetime.date | None]
    ) -> tuple[tuple[Cover, ...], tuple[Clouds, ...]]:
        """The masks and quality bands of one scene, without the quality bands of the other `dates`."""
        polygons = [Polygons.on(grid, shapes) for shapes in self._shapes if len(shapes)]
        rasters = [
            replace(mask, raster=on_grid(mask.raster, grid))
            for mask in self._rasters
            if not (date and isinstance(mask, Clouds) and _date(mask) in dates - {date, None})
        ]
        reach = [one.on_scene for one in polygons] + [one.raster.reaches(grid.window) for one in rasters]
        if not all(reach):
            logger.warning("`mask` covers no part of %s. Check its place and its coordinate system.", source)
        plain = [one for one in rasters if isinstance(one, _NonZero)]
        return (*polygons, *plain), tuple(one for one in rasters if isinstance(one, Clouds))


def _score_of(values: np.ndarray, raster: Raster, name: str) -> Quality | None:
    """The kind of score in a mask that is not named like one. Few pixels of a score are exactly 0."""
    band = raster.header.bands[0]
    levels = np.unique(values[np.isfinite(values) & ~band.is_nodata(values)])
    if len(levels) <= _MOST_LEVELS or levels[0] < 0 or levels[-1] > 100:
        return None
    if re.search(r"(?i)^(?!.*(score|clear|free)).*(cloud|cld|prob)", f"{name} {band.name}"):
        return CLOUD_PROBABILITY
    if np.mean(values == 0) < 0.5:
        raise InputError(
            f"The mask {raster} holds a score, but does not say which end of it is cloud. Put "
            "cloud_probability or cs_cdf (1 is clear) in its name, or give a mask that is 0 on clear ground."
        )
    return None


def _date(clouds: Clouds) -> datetime.date | None:
    return date_in(public_path(clouds.raster.location).name)


def _vector_files(given: Any) -> tuple[Path, ...]:
    """The files behind a vector input, which is none for a GeoDataFrame."""
    if not isinstance(given, str | os.PathLike):
        return ()
    from rsgeo.vectors import Source  # brings in pandas, which most runs do not need here

    return tuple(file.absolute() for file in Source.parse(os.fspath(given)).files)

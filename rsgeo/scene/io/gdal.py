"""Rasters that GDAL reads: shared handles, thinned reads, and GDAL's errors in plain words."""

import atexit
import os
import re
import threading
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property, lru_cache, partial
from pathlib import Path

import numpy as np
import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.env import set_gdal_config
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from rsgeo.core.errors import InputError
from rsgeo.core.grid import thinned_shape
from rsgeo.core.textfile import check_name
from rsgeo.scene.io.headers import needs_rectifying, read_header
from rsgeo.scene.io.occupancy import Occupancy, find_occupancy
from rsgeo.scene.locations import absolute, local_file, public_path
from rsgeo.scene.raster import Pixels, Raster

# GDAL's default is 5% of the machine's memory. This holds a row of windows of an untiled Sentinel-2 stack.
BLOCK_CACHE_BYTES = 512 * 2**20
_OPTIONS = {
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",  # without this a truncated JPEG reads as grey
    "GDAL_NETCDF_IGNORE_XY_AXIS_NAME_CHECKS": "YES",  # xarray seldom marks x and y as axes
    "CPL_VSIL_GZIP_WRITE_PROPERTIES": "NO",  # or an index is left beside a .tar.gz
}
_URL_OPTIONS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    "GDAL_HTTP_CONNECTTIMEOUT": "15",
    "GDAL_HTTP_LOW_SPEED_TIME": "15",
    "GDAL_HTTP_LOW_SPEED_LIMIT": "1",
    "GDAL_HTTP_MAX_RETRY": "3",
    "GDAL_HTTP_RETRY_DELAY": "1",
}
# Formats whose drivers most builds of GDAL leave out.
OPTIONAL_DRIVERS = {".ecw": "ECW", ".sid": "MrSID", ".hdf": "HDF4", ".kea": "KEA", ".jxl": "JPEGXL"}
# In pixels. GDAL's own approximation would make a pixel depend on the window it is read in.
_WARP_TOLERANCE = 1e-6
_OPEN_FILES = 160  # twelve dates of band files, and well within the 256 that macOS allows
_OPENING = threading.Lock()  # warnings.catch_warnings is not thread-safe


class NoAnswer(InputError):
    """A server kept silent, and is not worth waiting for again."""


class GdalRaster(Raster):
    """A raster behind a rasterio dataset."""

    def dataset(self) -> AbstractContextManager[DatasetReader]:
        """The open dataset, for this thread alone until the block ends."""
        raise NotImplementedError

    def read(self, indexes: Sequence[int], window: Window, step: int = 1) -> Pixels:
        numbers = [index + 1 for index in indexes]
        with self.dataset() as dataset:
            values = _thinned(partial(dataset.read, numbers), dataset, window, step)
            if not self.header.masked:
                return values, None
            return values, _thinned(partial(dataset.read_masks, numbers[0]), dataset, window, step) > 0


def _thinned(
    read: Callable[..., np.ndarray], dataset: DatasetReader, window: Window, step: int
) -> np.ndarray:
    """Every `step`-th pixel of a window, or its likeness in an overview."""
    if step == 1:
        return read(window=window)
    # GDAL takes the middle pixel of each square, so the squares are centred on the pixels wanted.
    height, width = thinned_shape(window, step)
    if any(factor <= step for factor in dataset.overviews(1)):
        squares = Window(window.col_off - step // 2, window.row_off - step // 2, width * step, height * step)
        return read(window=squares.crop(*dataset.shape), out_shape=(height, width))
    rows, cols = (
        _runs(start, stop, step, size)
        for (start, stop), size in zip(window.toranges(), dataset.shape, strict=True)
    )
    return np.block(
        [[read(window=Window(x, y, w, h), out_shape=(m, n)) for x, w, n in cols] for y, h, m in rows]
    )


def _runs(start: int, stop: int, step: int, size: int) -> list[tuple[int, int, int]]:
    """The start, length and pixel count of reads along one axis. A square that overhangs is read alone."""
    pixels = range(start, stop, step)
    first = [(start, 1, 1)] if start < step // 2 else []
    pixels = pixels[len(first) :]
    last = [(pixels[-1], 1, 1)] if pixels and pixels[-1] - step // 2 + step > size else []
    count = len(pixels) - len(last)
    return first + ([(pixels.start - step // 2, count * step, count)] if count else []) + last


class RasterFile(GdalRaster):
    """A file, URL, archive member or subdataset. A file of several variables has no bands of its own."""

    def __init__(self, location: str | Path) -> None:
        file = local_file(str(location))
        if file and not file.exists():
            raise InputError(f"There is no file {file}. Check the path.")
        self.location, self.remote = absolute(str(location)), file is None
        check_name(self.location)
        # Part of the handle's key, so that a file opened again after an edit is read afresh.
        self._opening = uuid.uuid4().hex
        with self.dataset() as dataset:
            if dataset.driver == "STACIT":  # GDAL would lay the last date over the others
                raise InputError(f"{self.location} lists STAC items. Save the list, and pass the .json file.")
            self.header = read_header(dataset, self.location)
            self.driver: str = dataset.driver
            self.variables: list[str] = [] if dataset.count else list(_subdatasets(dataset))
            self.files = self._files(dataset.files) if file else ()

    @contextmanager
    def dataset(self) -> Iterator[DatasetReader]:
        defaults = _OPTIONS | (_URL_OPTIONS if self.remote else {})
        opened = False
        try:
            with rasterio.Env(**{key: value for key, value in defaults.items() if key not in os.environ}):
                dataset, lock = _handle(self.location, self._opening, os.getpid())
                opened = True
                with lock:
                    yield dataset
        except (RasterioError, CPLE_BaseError) as error:
            if self.remote and re.search("too slow|timed out|Timeout", str(error)):
                raise NoAnswer(f"The server of {self.location} does not answer. Try again later.") from None
            raise InputError(self._explain(error, opened)) from None

    def _explain(self, error: BaseException, opened: bool) -> str:
        while error.__cause__:
            error = error.__cause__
        driver = OPTIONAL_DRIVERS.get(public_path(self.location).suffix.lower())
        with rasterio.Env() as env:
            if driver and driver not in env.drivers():
                return (
                    f"{self.location} is in the {driver} format, for which this GDAL has no driver. "
                    "Export it as a GeoTIFF from a program that opens it, such as QGIS."
                )
        if self.remote:
            remedy = "Check the address, its credentials and the network, or download the file."
        elif self.location.lower().endswith(".gz"):
            remedy = "Unpack it first."
        elif opened:
            remedy = "The file is truncated or damaged: download or export it again."
        else:
            remedy = "It is damaged or not an image: pass a whole GeoTIFF, JPEG 2000, VRT or the like."
        return f"Cannot read {self.location} ({' '.join(str(error).split()).rstrip('.')}). {remedy}"

    def _files(self, names: list[str]) -> tuple[Path, ...]:
        """Every local file behind this raster: sidecars, and the sources of a VRT however deep."""
        found = [path for name in (self.location, *names) if (path := local_file(name))]
        for path in found[1:]:
            if not path.exists():
                raise InputError(
                    f"{self.location} refers to {path}, which is missing. Restore it or rebuild the VRT."
                )
            if path.suffix.lower() == ".vrt" and path != found[0]:
                found += RasterFile(path).files
        if found[0].with_suffix(".prj").is_file():
            found.append(found[0].with_suffix(".prj"))
        return tuple(dict.fromkeys(found))

    @cached_property
    def _occupancy(self) -> Occupancy | None:
        with self.dataset() as dataset:
            return None if isinstance(dataset, WarpedVRT) else find_occupancy(dataset)

    def is_unwritten(self, window: Window) -> bool:
        return self._occupancy is not None and not self._occupancy.meets(window)


def _subdatasets(dataset: DatasetReader) -> Iterator[str]:
    # `dataset.subdatasets` drops the quotes, without which a path with a colon cannot be opened.
    return (name for key, name in dataset.tags(ns="SUBDATASETS").items() if key.endswith("_NAME"))


@lru_cache(maxsize=_OPEN_FILES)
def _handle(location: str, opening: str, process: int) -> tuple[DatasetReader, threading.RLock]:
    """One handle a file and process: threads share its decoded blocks, and few files stay open.

    rasterio's `thread_safe` opens the file again in each thread. With eight threads, that took over six
    times the processor time on a striped GeoTIFF, and band files would pass the limit of open files.
    """
    if "GDAL_CACHEMAX" not in os.environ:
        set_gdal_config("GDAL_CACHEMAX", BLOCK_CACHE_BYTES)
    with _OPENING, warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        url = re.sub(r"^(?=https?://)", "/vsicurl/", location)  # or rasterio drops a ";jsessionid="
        dataset = rasterio.open(Path(location) if local_file(location) == Path(location) else url)
        return rectified(dataset, location), threading.RLock()


# Closed any later, they call rasterio 1.5's error handler after Python has taken it apart.
atexit.register(_handle.cache_clear)


def rectified(dataset: DatasetReader, location: str) -> DatasetReader:
    """The dataset itself, or warped if it has control points that no affine grid fits."""
    if not needs_rectifying(dataset, location):
        return dataset
    crs = dataset.gcps[1]
    return WarpedVRT(dataset, src_crs=crs, crs=crs, tolerance=_WARP_TOLERANCE)

"""A scratch raster on disk."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import rasterio
from numpy.typing import DTypeLike
from rasterio.dtypes import dtype_rev, typename_fwd
from rasterio.io import DatasetReader

from rsgeo.core.grid import Grid

STRIP_PIXELS = 2**20
GDAL_CACHE_BYTES = 128 * 2**20


class Plane:
    """Raw rows in a file, band after band, `nodata` until written.

    Plain reads and writes rather than a memory map or GDAL's cache: memory stays flat, and a full disk is
    an OSError at once rather than a crash or a silently short file.
    """

    def __init__(self, path: Path, grid: Grid, dtype: DTypeLike, nodata: int = 0, bands: int = 1) -> None:
        self.path, self.grid, self.dtype, self.nodata = path, grid, np.dtype(dtype), nodata
        self.bands, self.strip_rows = bands, max(1, STRIP_PIXELS // grid.width)
        rows = bands * grid.height
        with path.open("wb") as file:
            for top in range(0, rows, self.strip_rows):
                file.write(np.full((min(self.strip_rows, rows - top), grid.width), nodata, dtype).data)

    def write(self, values: np.ndarray, top: int, left: int = 0, band: int = 0) -> None:
        values = np.ascontiguousarray(values, self.dtype)
        pieces = [values] if values.shape[1] == self.grid.width else values
        with self.path.open("rb+") as file:
            for row, piece in enumerate(pieces, top):
                file.seek(self._offset(band, row, left))
                file.write(piece.data)

    def read(self, top: int, rows: int, band: int = 0) -> np.ndarray:
        count = min(rows, self.grid.height - top) * self.grid.width
        values = np.fromfile(self.path, self.dtype, count, offset=self._offset(band, top, 0))
        return values.reshape(-1, self.grid.width)

    def strips(self, band: int = 0) -> Iterator[tuple[int, np.ndarray]]:
        """Each strip of whole rows, after the number of its first row."""
        for top in range(0, self.grid.height, self.strip_rows):
            yield top, self.read(top, self.strip_rows, band)

    def vrt(self) -> Element:
        """A VRT over the file, to be saved beside it. It is not georeferenced."""
        dataset = Element("VRTDataset", rasterXSize=str(self.grid.width), rasterYSize=str(self.grid.height))
        kind = {"dataType": typename_fwd[dtype_rev[self.dtype.name]], "subClass": "VRTRawRasterBand"}
        for number in range(self.bands):
            band = SubElement(dataset, "VRTRasterBand", kind, band=str(number + 1))
            SubElement(band, "SourceFilename", relativeToVRT="1").text = self.path.name
            SubElement(band, "ImageOffset").text = str(self._offset(number, 0, 0))
            SubElement(band, "NoDataValue").text = str(self.nodata)
        return dataset

    def open(self) -> DatasetReader:
        """The plane as a rasterio dataset in pixel coordinates."""
        path = self.path.with_suffix(".pixels.vrt")
        path.write_bytes(tostring(self.vrt()))
        return rasterio.open(path)

    def _offset(self, band: int, row: int, col: int) -> int:
        return ((band * self.grid.height + row) * self.grid.width + col) * self.dtype.itemsize

"""Ready-made embeddings, such as AlphaEarth's and TESSERA's, with their quantisation undone."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from rsgeo.core.errors import InputError
from rsgeo.scene.io.gdal import RasterFile
from rsgeo.scene.raster import Band, Header, Pixels, Raster, View
from rsgeo.scene.sensors import spectra

_ALPHAEARTH_AXIS = re.compile(r"A[0-6]\d")
_AXIS = re.compile(rf"{_ALPHAEARTH_AXIS.pattern}|(?i:tessera|emb(edding)?s?[ _]?\d).*")
_FEWEST_AXES = 16  # for an embedding that is known only by its values


def is_embedding(bands: Sequence[Band], sample: Callable[[], np.ndarray]) -> bool:
    """By the names of the bands, or else by many signed values with no wavelengths."""
    if len(bands) >= 3 and all(_AXIS.fullmatch(band.name) for band in bands):
        return True
    unsigned = any(band.nanometres or (band.dtype.startswith("u") and band.offset >= 0) for band in bands)
    if len(bands) < _FEWEST_AXES or unsigned:
        return False
    scale, offset = np.array([(band.scale, band.offset) for band in bands]).T[..., None]
    return spectra.is_centred(sample() * scale + offset)


def dequantised(raster: Raster) -> Raster:
    """The raster, with its true values if it is one of AlphaEarth's 8-bit files."""
    bands = raster.header.bands
    named = all(_ALPHAEARTH_AXIS.fullmatch(band.name) for band in bands)
    quantised = bands[0].dtype == "int8" or (named and bands[0].nodata == -128)
    alphaearth = quantised and bands[0].scale == 1 and (named or len(bands) == 64)
    return _AlphaEarth(raster) if alphaearth else raster


class _AlphaEarth(View):
    """Each axis is stored as 127.5 times its signed square root, and -128 is a gap."""

    def __init__(self, raster: Raster) -> None:
        names = (band.name or f"A{i:02}" for i, band in enumerate(raster.header.bands))
        super().__init__(
            raster, replace(raster.header, bands=tuple(Band(n, "float32", np.nan) for n in names))
        )

    def read(self, indexes: Sequence[int], window: Window, step: int = 1) -> Pixels:
        stored, inside = self.raster.read(indexes, window, step)
        roots = stored.astype(np.float32) / np.float32(127.5)
        return np.where(stored == -128, np.nan, roots * np.abs(roots)), inside


class Scaled(View):
    """TESSERA's 8-bit values times the scale of each pixel, multiplied only where they are read."""

    def __init__(self, raster: Raster, scales: Raster) -> None:
        bands = tuple(Band(band.name, "float32", np.nan) for band in raster.header.bands)
        super().__init__(raster, replace(raster.header, bands=bands))
        self.scales = scales

    def read(self, indexes: Sequence[int], window: Window, step: int = 1) -> Pixels:
        stored, inside = self.raster.read(indexes, window, step)
        with np.errstate(invalid="ignore"):
            return stored * self.scales.read([0], window, step)[0].astype(np.float32), inside


class _Npy(Raster):
    """An array [H,W,B] or [H,W] in NumPy's format, opened for each read so that it pickles as a path."""

    def __init__(self, path: Path, landmask: RasterFile, files: tuple[Path, ...] = ()) -> None:
        self.location, self.files = str(path), (path, *files, *landmask.files)
        try:
            array = np.atleast_3d(np.load(path, mmap_mode="r"))
        except (OSError, ValueError, EOFError) as error:
            raise InputError(f"Cannot read {path} ({error}). Download the tile again.") from None
        if array.shape[:-1] != landmask.header.grid.shape:
            raise InputError(f"{path} and {landmask} differ in size. Download the tile again.")
        bands = tuple(Band(f"Tessera_Band_{i}", array.dtype.name) for i in range(array.shape[2]))
        self.header = Header(landmask.header.grid, bands)

    def read(self, indexes: Sequence[int], window: Window, step: int = 1) -> Pixels:
        stored = np.atleast_3d(np.load(self.location, mmap_mode="r")[window.toslices()][::step, ::step])
        return np.moveaxis(stored, 2, 0)[list(indexes)], None


def open_tessera(location: str) -> Raster:
    """A TESSERA tile in NumPy's format, placed by its land mask as GeoTessera lays them out."""
    path = Path(location).expanduser().absolute()
    scales = path.with_name(f"{path.stem}_scales.npy")
    masks = [path.with_name(f"{path.stem}{ending}.tiff") for ending in ("_landmask", "")]
    masks += [folder / "global_0.1_degree_tiff_all" / f"{path.stem}.tiff" for folder in path.parents[:4]]
    landmask = next((mask for mask in masks if mask.is_file()), None)
    if landmask is None or not scales.is_file():
        raise InputError(
            f"{location} does not say where it lies. A TESSERA tile needs {scales.name} and its land mask "
            f"{path.stem}.tiff beside it. Save any other array as a GeoTIFF."
        )
    placing = RasterFile(landmask)
    return Scaled(_Npy(path, placing, (scales,)), _Npy(scales, placing))

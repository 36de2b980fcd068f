"""Read a rasterio dataset's header: its grid, its bands and its tags."""

import re
from pathlib import Path

import numpy as np
from affine import Affine
from rasterio.crs import CRS
from rasterio.enums import MaskFlags
from rasterio.errors import CRSError
from rasterio.io import DatasetReader
from rasterio.vrt import WarpedVRT

from rsgeo.core.errors import InputError
from rsgeo.core.grid import PICTURE, Grid
from rsgeo.scene.raster import Band, Header

MAX_SIDE = 500_000
MAX_PIXELS = 40_000_000_000
MAX_BANDS = 512
_NAME_TAGS = ("bandname", "common_name", "name", "dim_band_value")


def read_header(dataset: DatasetReader, location: str) -> Header:
    tags = {
        re.sub(r"^nc_global#", "", key.lower()): value
        for domain in ("ENVI", None, "IMAGERY")
        for key, value in dataset.tags(ns=domain).items()
    }
    if not dataset.count:
        return Header(Grid(None, PICTURE, 0, 0), (), tags)
    grid = _grid(dataset, location)
    check_limits(grid, dataset.count, dataset.dtypes[0], location)
    if dataset.driver == "ENVI" and Path(location).is_file() and tags.get("file_compression") != "1":
        needed = dataset.count * dataset.width * dataset.height * np.dtype(dataset.dtypes[0]).itemsize
        if Path(location).stat().st_size < needed:  # GDAL would read the missing part as zeros
            raise InputError(f"{location} is truncated: it should hold {needed:,} bytes. Copy it again.")
    flags = dataset.mask_flag_enums[0]
    compression = dataset.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION", dataset.driver)
    table = dataset.colormap(1) if dataset.colorinterp[0].name == "palette" else {}
    return Header(
        grid,
        _bands(dataset, tags),
        tags,
        lossy=compression in ("JPEG", "YCbCr JPEG", "WEBP"),
        masked=MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags,
        palette=tuple(table[value] for value in range(len(table))),
    )


def check_limits(grid: Grid, count: int, dtype: str, name: str) -> None:
    if max(grid.shape) > MAX_SIDE or grid.width * grid.height > MAX_PIXELS:
        raise InputError(
            f"{name} is {grid.width:,} x {grid.height:,} pixels; the limit is {MAX_SIDE:,} a side and "
            f"{MAX_PIXELS:,} in all. Cut it into parts or resample it."
        )
    if count > MAX_BANDS:
        raise InputError(f"{name} has {count} bands; the limit is {MAX_BANDS}. Export fewer.")
    if "complex" in dtype:
        raise InputError(f"{name} holds complex numbers, not an optical image. Export its amplitude.")
    if grid.transform.is_degenerate:
        raise InputError(f"{name} has pixels of no size. Georeference it again.")


def _bands(dataset: DatasetReader, tags: dict[str, str]) -> tuple[Band, ...]:
    good = [float(flag) for flag in re.findall(r"\d+(?:\.\d*)?(?:e[+-]?\d+)?", tags.get("bbl", "").lower())]
    columns = dataset.descriptions, dataset.dtypes, dataset.nodatavals, dataset.scales, dataset.offsets
    bands = []
    for i, (name, dtype, nodata, scale, offset, colour) in enumerate(
        zip(*columns, dataset.colorinterp, strict=True)
    ):
        own = {
            key.lower(): value for ns in (None, "IMAGERY") for key, value in dataset.tags(i + 1, ns).items()
        }
        name = name or next((own[key] for key in _NAME_TAGS if re.search("[A-Za-z]", own.get(key, ""))), "")
        bad = (len(good) == dataset.count and not good[i]) or own.get("bbl") == "0"
        length = nanometres(own.get("wavelength") or own.get("central_wavelength_um"))
        bands.append(Band(name, dtype, nodata, scale or 1, offset, colour.name, length, bad))
    return tuple(bands)


def nanometres(wavelength: object) -> float | None:
    """A wavelength in micrometres or nanometres as nanometres, or None if it is not a number."""
    try:
        length = float(str(wavelength))
    except ValueError:
        return None
    return length * 1000 if length < 20 else length


def _grid(dataset: DatasetReader, location: str) -> Grid:
    crs, transform = dataset.crs or _sidecar_crs(location), dataset.transform
    if _has_control_points(dataset):
        crs, transform = dataset.gcps[1] or None, _fit(dataset, location)[0]
    return placed(Grid(crs, transform, dataset.width, dataset.height))


def placed(grid: Grid) -> Grid:
    """The grid, or for a picture with no georeferencing the one on which GIS programs draw it."""
    unplaced = grid.crs is None and grid.transform.is_identity
    return Grid(None, PICTURE, grid.width, grid.height) if unplaced else grid


def _sidecar_crs(location: str) -> CRS | None:
    """GDAL reads a picture's world file, but not the .prj that comes with it."""
    path = Path(location).with_suffix(".prj")
    if not Path(location).is_file() or not path.is_file():
        return None
    try:
        return CRS.from_user_input(path.read_text(encoding="utf-8-sig", errors="replace").strip())
    except CRSError:
        raise InputError(f"{path} does not hold a coordinate system. Mend or remove it.") from None


def _has_control_points(dataset: DatasetReader) -> bool:
    return not isinstance(dataset, WarpedVRT) and dataset.transform.is_identity and bool(dataset.gcps[0])


def needs_rectifying(dataset: DatasetReader, location: str) -> bool:
    """Whether the dataset is placed by control points that no affine grid fits within half a pixel."""
    return _has_control_points(dataset) and _fit(dataset, location)[1] > 0.5


def _fit(dataset: DatasetReader, location: str) -> tuple[Affine, float]:
    """The affine grid nearest to the control points, and its largest error in pixels."""
    points = dataset.gcps[0]
    pixels = np.array([(point.col, point.row, 1) for point in points])
    places = np.array([(point.x, point.y) for point in points])
    fit, _, rank, _ = np.linalg.lstsq(pixels, places)
    if rank < 3 or np.linalg.det(fit[:2]) == 0:
        raise InputError(
            f"The {len(points)} control points of {location} do not place it. "
            "Give it at least three that are not in a line."
        )
    return Affine(*fit.T.ravel().tolist()), np.abs((pixels @ fit - places) @ np.linalg.inv(fit[:2])).max()

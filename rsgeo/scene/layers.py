"""Further rasters to map with, such as height, radar or embeddings, read on the scene's grid."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.windows import Window

from rsgeo.core.errors import InputError, hiding_credentials
from rsgeo.core.grid import Grid, overlap, thinned_shape
from rsgeo.scene.delivery import Delivery
from rsgeo.scene.inputs import find_deliveries
from rsgeo.scene.io.embeddings import dequantised, is_embedding
from rsgeo.scene.mosaic import join_tiles
from rsgeo.scene.resampling import Warp, on_grid
from rsgeo.scene.sampling import glimpse, stored_sample
from rsgeo.scene.sensors.catalog import RADAR, Quality
from rsgeo.scene.sensors.clouds import quality_in
from rsgeo.scene.sensors.spectra import is_power
from rsgeo.scene.stack import Channel, Stack
from rsgeo.scene.zeros import untagged_fills

logger = logging.getLogger(__name__)

_LATTICE = 64  # places along each side of the scene at which tiles are checked for overlap
_FAINTEST_ECHO = 1e-5  # -50 dB; taking the noise off leaves some power below 0


@dataclass(frozen=True)
class _Piece:
    """One raster of a layer. It has no warp if it is on the scene's grid."""

    stack: Stack
    warp: Warp | None
    fills: np.ndarray  # [2,B] the stored values that mark gaps though no tag says so, or NaN
    powers: Sequence[int] = ()  # the bands of radar power, which are read in decibels

    def read(self, window: Window) -> np.ndarray:
        if self.warp is None:
            return self._calibrated(window, 1)
        return self.warp.blended(self._calibrated, len(self.stack.channels), window)

    def _calibrated(self, window: Window, step: int) -> np.ndarray:
        stored, present = self.stack.read(window, step)
        for end, band in np.argwhere(~np.isnan(self.fills)):
            present[band] &= stored[band] != self.fills[end, band]
        scale, offset = self.stack.calibration.astype(np.float32)[..., None, None]
        values = np.where(present, stored, np.float32(np.nan)).astype(np.float32, copy=False) * scale + offset
        for power in (values[band] for band in self.powers):
            power[:] = np.where(power == 0, np.nan, 10 * np.log10(np.maximum(power, _FAINTEST_ECHO)))
        return values

    def arranged(self, order: list[int]) -> _Piece:
        stack = replace(self.stack, channels=tuple(self.stack.channels[band] for band in order))
        return _Piece(stack, self.warp, self.fills[:, order], [order.index(band) for band in self.powers])

    def footprint(self, grid: Grid) -> np.ndarray:
        """Which places of a coarse lattice over the scene the raster spans."""
        rows, cols = ((np.arange(_LATTICE) + 0.5) * side / _LATTICE for side in grid.shape)
        if self.warp is None:
            return np.ones((_LATTICE, _LATTICE), bool)
        places = self.warp.locate(rows, cols)
        return np.logical_and(*((places >= 0) & (places < np.reshape(self.stack.grid.shape, (2, 1, 1)))))


@dataclass(frozen=True, eq=False, repr=False)
class Layer:
    """A raster on a scene's grid. Made by `open_layers`; picklable, and safe to read from several threads."""

    name: str
    kind: str  # "measurement" or "embedding"
    locations: tuple[str, ...]  # absolute paths, or URLs without credentials; none for a raster in memory
    files: tuple[Path, ...]
    grid: Grid
    _pieces: tuple[_Piece, ...]
    _rise: float = 0

    def __repr__(self) -> str:
        return f"Layer({self.name!r})"

    @property
    def count(self) -> int:
        return len(self._pieces[0].stack.channels)

    @property
    def band_names(self) -> list[str]:
        return [band.name for band in self._pieces[0].stack.bands]

    @property
    def powers(self) -> list[int]:
        """The bands that hold radar power, and are read in decibels."""
        return list(self._pieces[0].powers)

    def in_decibels(self, powers: list[int]) -> Layer:
        """With these bands, and no others, taken for power."""
        pieces = tuple(replace(piece, powers=powers) for piece in self._pieces)
        return self if powers == self.powers else replace(self, _pieces=pieces)

    def arranged(self, order: list[int]) -> Layer:
        """With its bands in another order."""
        pieces = tuple(piece.arranged(order) for piece in self._pieces)
        return self if order == sorted(order) else replace(self, _pieces=pieces)

    def raised(self, by: float) -> Layer:
        return replace(self, _rise=self._rise + float(by))

    def read(self, window: Window) -> np.ndarray:
        """Float32 values [B,H,W] in the layer's own unit, or decibels for radar, with NaN in gaps."""
        values = np.full((self.count, *thinned_shape(window, 1)), np.nan, np.float32)
        if found := overlap(window, self.grid.window):
            inner, out = found[0], values[:, *found[1]]
            for piece in self._pieces:
                if piece.warp is None or piece.warp.reach(inner):
                    np.copyto(out, piece.read(inner), where=np.isnan(out))
        return values + self._rise


@hiding_credentials
def open_layers(inputs: Any, grid: Grid) -> list[Layer]:
    """Open rasters on any grid, given in any way that a scene can be. The tiles of one layer are joined."""
    deliveries, failures = find_deliveries(inputs, "`layer`", bands=False)
    if failures:
        raise InputError("\n".join(failure.error for failure in failures))
    layers: list[tuple[Layer, np.ndarray]] = []
    missed = []
    for delivery in join_tiles(deliveries):
        piece = _piece(delivery, grid)
        if piece.warp and not piece.warp.reach(grid.window):
            missed.append(delivery)
            continue
        kind = (
            "embedding" if is_embedding(piece.stack.bands, partial(glimpse, piece.stack)) else "measurement"
        )
        if kind == "measurement":
            piece = _surveyed(piece, delivery)
        layer = Layer(delivery.name, kind, delivery.locations, delivery.files, grid, (piece,))
        _add(layers, layer, piece.footprint(grid))
    for delivery in missed:  # a folder of tiles may well reach beyond the scene
        if not (delivery.found and any(_alike(_piece(delivery, grid), one._pieces[0]) for one, _ in layers)):
            raise InputError(
                f"`layer` {delivery.source} covers no part of the scene. "
                "Check its place and its coordinate system."
            )
    return [layer for layer, _ in layers]


def _alike(piece: _Piece, other: _Piece) -> bool:
    return repr(piece.stack.bands) == repr(other.stack.bands)


def _add(layers: list[tuple[Layer, np.ndarray]], layer: Layer, footprint: np.ndarray) -> None:
    """Add a layer, or extend one with the same bands that lies beside it, as in the next UTM zone."""
    for i, (other, covered) in enumerate(layers):
        beside = np.sum(footprint & covered) <= 0.5 * min(footprint.sum(), covered.sum())
        if beside and _alike(layer._pieces[0], other._pieces[0]):
            locations, files = other.locations + layer.locations, other.files + layer.files
            joined = replace(other, locations=locations, files=files, _pieces=other._pieces + layer._pieces)
            layers[i] = joined, covered | footprint
            return
    layers.append((layer, footprint))


def _flags_in(name: str) -> Quality | None:
    """A score is no set of flags: a layer named "probability" may be that of anything."""
    return quality if (quality := quality_in(name)) and not quality.score else None


def _piece(delivery: Delivery, grid: Grid) -> _Piece:
    own, channels = delivery.grid, []
    names: Sequence[str] = delivery.bands or [""]
    for name, stored in zip(names, delivery.rasters, strict=True):
        raster = on_grid(dequantised(stored), own)
        bands = [replace(band, name=name or band.name) for band in raster.header.bands]
        alpha = len(bands) - 1 if len(bands) == 2 and bands[1].interpretation == "alpha" else None
        channels += [
            Channel(band, raster, i, alpha)
            for i, band in enumerate(bands)
            if not (i == alpha or band.bad or _flags_in(band.name))
        ]
    flags = _flags_in(delivery.name)
    if not channels or (flags and flags.count == len(channels)):
        raise InputError(f"`layer` {delivery.source} is a quality band. Pass it with `mask` instead.")
    same = own == grid or (own.is_picture and own.shape == grid.shape)
    warp = None if same else Warp(own, grid, f"`layer` {delivery.source}")
    return _Piece(Stack(own, tuple(channels)), warp, np.full((2, len(channels)), np.nan))


def _surveyed(piece: _Piece, delivery: Delivery) -> _Piece:
    """The piece with what only its values tell."""
    area, samples = piece.warp.reach(piece.warp.target.window) if piece.warp else None, []
    for raster, channels in groupby(piece.stack.channels, key=lambda channel: channel.raster):
        samples += list(stored_sample(raster, [channel.index for channel in channels], area))
    fills = np.transpose([untagged_fills(sample) for sample in samples])
    for fill in np.unique(fills[~np.isnan(fills)]):
        logger.info(
            "Taking the value %g in %s as nodata, as it lies far from all others.", fill, delivery.source
        )
    powers = []
    for i, (band, sample) in enumerate(zip(piece.stack.bands, samples, strict=True)):
        values = sample[~np.isin(sample, fills[:, i])] * band.scale + band.offset
        powers += [i] if is_power(values, bool(RADAR.search(f"{delivery.name} {band.name}"))) else []
    if powers:
        logger.info("Reading %s in decibels, as it holds radar power.", delivery.source)
    return replace(piece, fills=fills, powers=powers)

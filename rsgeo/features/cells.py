"""A descriptor for every cell of a site: its spectrum, its deep features, and any further layers."""

import threading
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

import cv2
import numpy as np
from cachetools import LRUCache, cached
from rasterio.windows import Window

from rsgeo.core.windows import grown, scaled, shrink, slices
from rsgeo.features.fusion import Fusion
from rsgeo.features.layers import LayerAxes, read_cells
from rsgeo.features.sites import Cells, Site, colours
from rsgeo.features.tiles import TileReader
from rsgeo.scene import Block
from rsgeo.solvers.axes import Axes
from rsgeo.solvers.relevance import Group, usual_weights

CELLS = 4
"""Cells along one side of a token."""
GUIDE_AXES = 3
MEMORY_BYTES = 500_000_000
DEEP = (0.15, 0.5, 1.1, 1.7), (-3.0, -2.0, 0.0, -2.0)
LAYER = (0.0, 0.4, 0.8, 1.5), (0.0, -1.0, -1.5, -2.5)
"""The weights that these may have beside the spectrum's 1, and the log-prior of each."""
_PARTS: dict[str, Any] = {"spectral": Axes, "deep": Axes, "fusion": Fusion, "layers": LayerAxes}
_AROUND = np.array([(i, j) for i in (-2, 0, 2) for j in (-2, 0, 2) if i or j])


class Described(NamedTuple):
    """A window's pixels and cells. In a stack, a pixel is that of the clearest date that shows it."""

    rgb: np.ndarray  # [H, W, 3]
    valid: np.ndarray  # [H, W]
    guide: np.ndarray  # [A, H, W] the spectrum's main axes, 0 where it is not valid
    cells: np.ndarray  # [h, w, D]
    cover: np.ndarray  # [h, w] the valid share of each cell

    @property
    def nbytes(self) -> int:
        return sum(values.nbytes for values in (self.rgb, self.valid, self.guide, self.cells, self.cover))

    def cut(self, window: Window, within: Window) -> Described:
        """A window of tokens, out of the window `within` that this describes."""
        token = len(self.valid) // within.height
        pixels, cells = (slices(scaled(window, side), scaled(within, side)) for side in (token, CELLS))
        return Described(
            self.rgb[pixels], self.valid[pixels], self.guide[:, *pixels], self.cells[cells], self.cover[cells]
        )


def spectra_of(block: Block, bands: str) -> np.ndarray:
    """[B, H, W] of `bands`: "all", "rgb", or "embedding".

    In logarithms shade shifts a spectrum instead of scaling it, and dark classes spread out.
    """
    if bands == "embedding":
        return block.bands
    values = np.maximum(block.bands if bands == "all" else colours(block.rgb), -0.1)
    values += 0.4
    return np.log(values, out=values)


@dataclass(frozen=True, eq=False)
class Describer:
    """A cell's descriptor depends on the ground around it, never on the window that it was asked in.

    `spectral` and `deep` have axes for each date, and `fusion` joins several dates' spectra and tokens.
    """

    tiles: TileReader
    bands: str
    spectral: tuple[Axes, ...]
    deep: tuple[Axes, ...]
    fusion: tuple[Fusion, ...] = ()
    layers: tuple[LayerAxes, ...] = ()
    key: str = field(init=False, default_factory=lambda: uuid.uuid4().hex)

    @property
    def token(self) -> int:
        """Pixels along one side of a token."""
        return self.tiles.token

    @property
    def cell(self) -> int:
        """Pixels along one side of a cell."""
        return self.token // CELLS

    @property
    def groups(self) -> tuple[Group, ...]:
        """The descriptor's columns: the spectrum, any deep features, then each layer."""
        spectrum, *deep = [len(fusion.gains) for fusion in self.fusion] or [
            axes.matrix.shape[1] for axes in (self.spectral[0], *self.deep[:1])
        ]
        layers = (Group(axes.matrix.shape[1], *LAYER) for axes in self.layers)
        return Group(spectrum), *(Group(width, *DEEP) for width in deep), *layers

    @property
    def usual_weights(self) -> np.ndarray:
        return usual_weights(self.groups)

    def arrays(self) -> dict[str, np.ndarray]:
        """All that was learnt, under names such as "spectral.0.mean"."""
        return {
            f"{kind}.{number}.{name}": values
            for kind in _PARTS
            for number, part in enumerate(getattr(self, kind))
            for name, values in part._asdict().items()
        }

    @classmethod
    def from_arrays(cls, tiles: TileReader, bands: str, arrays: Mapping[str, np.ndarray]) -> Describer:
        parts: dict[str, Any] = {}
        for kind, part in _PARTS.items():
            count = sum(name.startswith(f"{kind}.") for name in arrays) // len(part._fields)
            parts[kind] = tuple(
                part(*(arrays[f"{kind}.{n}.{name}"] for name in part._fields)) for n in range(count)
            )
        return cls(tiles, bands, **parts)

    @cached(
        LRUCache(MEMORY_BYTES, attrgetter("nbytes")),
        key=lambda self, site, window: (self.key, site.key, tuple(site.dates), window),
        condition=threading.Condition(),
    )
    def describe(self, site: Site, window: Window) -> Described:
        """The cells of a window of tokens."""
        pixels, first = scaled(window, self.token), list[np.ndarray]()

        def each_date() -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
            for date, image in sorted(site.dates.items(), key=lambda one: getattr(one[1], "cloud_share", 0)):
                block = image.read(pixels)
                cells, guide, cover = self._one_date(site, date, window, block)
                if first:
                    rgb, valid, shown = first
                    new = block.valid & ~valid
                    rgb[new], valid[new], shown[:, new] = block.rgb[new], True, guide[:, new]
                else:
                    first.extend([block.rgb, block.valid, guide])
                yield date, cells.reshape(cover.size, -1), cover.ravel() > 0

        cells = self._fused(each_date(), self.fusion)
        image = cells
        for number, axes in enumerate(self.layers):
            values = np.full((len(image), len(axes.mean)), np.nan, np.float32)
            if site.layers:  # an example picture has none
                values = read_cells(site.layers[number], pixels, self.cell).reshape(values.shape)
            cells = np.hstack([cells, axes(values, image)])
        rgb, valid, guide = first
        cover = shrink(valid[None].astype(np.float32), self.cell)[..., 0]
        return Described(rgb, valid, guide, cells.reshape(*cover.shape, -1), cover)

    def sample(self, site: Site, window: Window, places: np.ndarray) -> tuple[Cells, np.ndarray]:
        """The cells under pixels [N, 2] within a window of tokens, and which of the pixels are valid."""
        described = self.describe(site, window)
        inner = places - np.array([window.row_off, window.col_off]) * self.token
        own = inner // self.cell
        around = (own[:, None] + _AROUND).clip(0, np.array(described.cover.shape) - 1)
        features = described.cells[*own.T]
        contrast = np.linalg.norm(described.cells[*around.T] - features, axis=2).mean(0)
        return Cells(features, places, contrast), described.valid[*inner.T]

    def overview(self, site: Site, window: Window, step: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The spectrum [N, A], colour and validity of every `step`-th pixel. Nothing is encoded."""
        blocks = {date: image.read(window, step) for date, image in site.dates.items()}
        spectra = self._fused(
            (
                (
                    date,
                    self.spectral[date](spectra_of(b, self.bands).reshape(-1, b.valid.size).T),
                    b.valid.ravel(),
                )
                for date, b in blocks.items()
            ),
            self.fusion[:1],
        )
        return spectra, blocks[0].rgb, np.any([block.valid for block in blocks.values()], 0)

    def _one_date(self, site: Site, date: int, window: Window, block: Block) -> tuple[np.ndarray, ...]:
        axes, valid = self.spectral[date], block.valid.astype(np.float32)
        spectra = spectra_of(block, self.bands) - axes.mean[:, None, None]
        spectra *= valid
        guide = np.tensordot(axes.matrix[:, :GUIDE_AXES].T, spectra, 1)
        guide = np.pad(guide, ((0, GUIDE_AXES - len(guide)), (0, 0), (0, 0))) if self.fusion else guide
        cover = shrink(valid[None], self.cell)
        cells = shrink(spectra, self.cell) @ axes.matrix / np.maximum(cover, 1e-6)
        if self.deep:
            tokens = self.tiles.blended(site, date, grown(window, 1), self.deep[date])
            deep = cv2.resize(tokens, None, fx=CELLS, fy=CELLS)[CELLS:-CELLS, CELLS:-CELLS]
            cells = np.concatenate([cells, np.atleast_3d(deep)], axis=2)
        return cells, guide, cover[..., 0]

    def _fused(
        self, dates: Iterator[tuple[int, np.ndarray, np.ndarray]], fusion: tuple[Fusion, ...]
    ) -> np.ndarray:
        if not fusion:
            return next(dates)[1]
        # In half precision, since a stack's descriptors are held until all its dates are read.
        held = [(date, values.astype(np.float16), present) for date, values, present in dates]

        def part(number: int) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
            for date, values, present in held:
                yield date, np.split(values, [self.spectral[date].matrix.shape[1]], axis=1)[number], present

        return np.hstack([one(part(number)) for number, one in enumerate(fusion)])

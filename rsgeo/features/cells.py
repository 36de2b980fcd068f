"""A descriptor for every cell of a site: its spectrum, its deep features, and any further layers."""

import threading
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

import cv2
import numpy as np
from cachetools import LRUCache, cached
from rasterio.windows import Window

from rsgeo.core.windows import grown, scaled, shrink, slices
from rsgeo.features.clearness import read_with_clearness
from rsgeo.features.fusion import NOISE, Fusion
from rsgeo.features.layers import LayerAxes, read_cells
from rsgeo.features.sites import Cells, Site, colours
from rsgeo.features.texture import TEXTURE_AXES, surroundings
from rsgeo.features.tiles import TileReader
from rsgeo.scene import Block
from rsgeo.solvers.axes import Axes
from rsgeo.solvers.problem import Group, column_weights

CELLS = 4
"""Cells along one side of a token."""
GUIDE_AXES = 3
NEARLY_AS_CLEAR = 0.9
"""A date counts for a cell if the ground around it is so clear, beside the clearest date's."""
MEMORY_BYTES = 500_000_000
DEEP = (0.15, 0.5, 1.1, 1.7), (-3.0, -2.0, 0.0, -2.0)
ALTERATION = (0.4, 0.8, 1.5, 3.0), (-2.0, -1.0, 0.0, -1.0)
NEIGHBOURS = (0.8,), (0.0,)
TEXTURE = (0.15, 0.4, 1.0), (-1.0, 0.0, -1.5)
LAYER = (0.0, 0.5, 1.0, 2.0), (0.0, -0.5, -0.5, -1.5)
"""The weights that these may have beside the spectrum's 1, and the log-prior of each."""
_PARTS: dict[str, Any] = {
    "spectral": Axes,
    "deep": Axes,
    "fusion": Fusion,
    "layers": LayerAxes,
    "alteration": LayerAxes,
}
_AROUND = np.array([(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j])


class Described(NamedTuple):
    """A window's pixels and cells. In a stack, a pixel has the colour of the clearest date that shows it."""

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
    alteration: tuple[LayerAxes, ...] = ()
    texture: bool = False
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
        """The descriptor's columns: the spectrum, any deep features, each layer, alteration, then texture."""
        spectrum, *deep = [len(fusion.gains) for fusion in self.fusion] or [
            axes.matrix.shape[1] for axes in (self.spectral[0], *self.deep[:1])
        ]
        layers = (Group(axes.matrix.shape[1], *LAYER) for axes in self.layers)
        return (
            Group(spectrum),
            *(Group(width, *DEEP) for width in deep),
            *layers,
            *(Group(a.matrix.shape[1], *ALTERATION) for a in self.alteration),
            *(Group(spectrum, *NEIGHBOURS), Group(3 * TEXTURE_AXES, *TEXTURE)) * self.texture,
        )

    @property
    def usual_weights(self) -> np.ndarray:
        return column_weights(self.groups)

    @property
    def spectral_columns(self) -> np.ndarray:
        """Which columns hold a spectrum, and so follow the light."""
        spectral = [True] + [False] * (len(self.groups) - 1 - 2 * self.texture) + [True, False] * self.texture
        return np.repeat(spectral, [group.width for group in self.groups])

    def arrays(self) -> dict[str, np.ndarray]:
        """All that was learnt, under names such as "spectral.0.mean"."""
        return {
            f"{kind}.{number}.{name}": values
            for kind in _PARTS
            for number, part in enumerate(getattr(self, kind))
            for name, values in part._asdict().items()
        }

    @classmethod
    def from_arrays(
        cls, tiles: TileReader, bands: str, arrays: Mapping[str, np.ndarray], texture: bool
    ) -> Describer:
        parts: dict[str, Any] = {}
        for kind, part in _PARTS.items():
            count = sum(name.startswith(f"{kind}.") for name in arrays) // len(part._fields)
            parts[kind] = tuple(
                part(*(arrays[f"{kind}.{n}.{name}"] for name in part._fields)) for n in range(count)
            )
        return cls(tiles, bands, texture=texture, **parts)

    @cached(
        LRUCache(MEMORY_BYTES, attrgetter("nbytes")),
        key=lambda self, site, window: (self.key, site.key, tuple(site.dates), window),
        condition=threading.Condition(),
    )
    def describe(self, site: Site, window: Window) -> Described:
        """The cells of a window of tokens. The texture of its outermost tokens lacks the ground beyond."""
        pixels = scaled(window, self.token)
        if self.fusion:
            rgb, valid, guide, image = self._all_dates(site, window)
        else:
            ((date, scene),) = site.dates.items()
            block = scene.read(pixels)
            rgb, valid = block.rgb, block.valid
            first = np.eye(self.spectral[date].matrix.shape[1], dtype=np.float32)[:, :GUIDE_AXES]
            guide, image = self._projected(date, block, first), self._cells(site, date, window, block)
        cells = image
        for number, axes in enumerate((*self.layers, *self.alteration)):
            values = np.full((len(image), len(axes.mean)), np.nan, np.float32)
            if site.layers:  # an example picture has none
                values = read_cells(site.layers[number], pixels, self.cell).reshape(values.shape)
            cells = np.hstack([cells, axes(values, image)])
        if self.alteration:
            guide = np.concatenate([guide, np.nan_to_num(site.layers[-1].read(pixels)[:1])])
        cover = shrink(valid[None].astype(np.float32), self.cell)[..., 0]
        cells = cells.reshape(*cover.shape, -1)
        if self.texture:
            cells = np.dstack([cells, surroundings(cells[..., : self.groups[0].width], guide, cover)])
        return Described(rgb, valid, guide, cells, cover)

    def sample(self, site: Site, window: Window, places: np.ndarray) -> tuple[Cells, np.ndarray]:
        """The cells under pixels [N, 2] within a window of tokens, and which of the pixels are valid."""
        described = self.describe(site, window)
        inner = places - np.array([window.row_off, window.col_off]) * self.token
        own = inner // self.cell
        around = (own[:, None] + _AROUND).clip(0, np.array(described.cover.shape) - 1)
        features, spectra = described.cells[*own.T], described.cells[..., : self.groups[0].width]
        contrast = np.linalg.norm(spectra[*around.T] - spectra[*own.T], axis=2).mean(0)
        return Cells(features, places, contrast), described.valid[*inner.T]

    def overview(self, site: Site, window: Window, step: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The spectrum [N, A], colour and validity of every `step`-th pixel. Nothing is encoded."""
        blocks = {date: image.read(window, step) for date, image in site.dates.items()}
        dates = [
            (
                date,
                self.spectral[date](spectra_of(b, self.bands).reshape(-1, b.valid.size).T),
                b.valid.ravel(),
            )
            for date, b in blocks.items()
        ]
        spectra = self.fusion[0](dates) if self.fusion else dates[0][1]
        return spectra, blocks[0].rgb, np.any([block.valid for block in blocks.values()], 0)

    def _centred(self, date: int, block: Block) -> np.ndarray:
        return (spectra_of(block, self.bands) - self.spectral[date].mean[:, None, None]) * block.valid

    def _projected(self, date: int, block: Block, onto: np.ndarray) -> np.ndarray:
        """[A, H, W] each pixel's spectrum on some mixtures [axes, A] of the date's axes."""
        return np.tensordot((self.spectral[date].matrix @ onto).T, self._centred(date, block), 1)

    def _cells(self, site: Site, date: int, window: Window, block: Block) -> np.ndarray:
        """[N, D] the spectrum and any deep features of one date."""
        cover = shrink(block.valid[None].astype(np.float32), self.cell)
        cells = (
            shrink(self._centred(date, block), self.cell)
            @ self.spectral[date].matrix
            / np.maximum(cover, 1e-6)
        )
        if self.deep and self.deep[date].matrix.size:
            tokens = self.tiles.blended(site, date, grown(window, 1), self.deep[date])
            deep = cv2.resize(tokens, None, fx=CELLS, fy=CELLS)[CELLS:-CELLS, CELLS:-CELLS]
            cells = np.concatenate([cells, np.atleast_3d(deep)], axis=2)
        return cells.reshape(cover.size, -1)

    def _all_dates(self, site: Site, window: Window) -> tuple[np.ndarray, ...]:
        """The colours, validity, guide and cells of a stack. Ground near cloud gives way to clearer dates."""
        pixels, spectrum = scaled(window, self.token), self.fusion[0]
        rgb = np.zeros((pixels.height, pixels.width, 3), np.uint8)
        valid, guide, total = (
            np.zeros(rgb.shape[:2], bool),
            np.zeros(1, np.float32),
            np.full(1, 1e-12, np.float32),
        )
        dates = sorted(site.dates, key=lambda date: getattr(site.dates[date], "cloud_share", 0))
        parts, clearness = [], []
        for date in dates:
            block, clear = read_with_clearness(site.dates[date], pixels)
            rgb[~valid], valid = block.rgb[~valid], valid | block.valid
            # The guide is the fusion's first axes, each fitted on its own to a pixel's dates.
            loadings, weight = spectrum.of_date(date)[:, :GUIDE_AXES], clear**4
            guide = guide + weight * self._projected(date, block, loadings)
            total = total + weight * (np.square(loadings).sum(0)[:, None, None] + NOISE)
            # In half precision, since the descriptors are held until all the dates are read.
            cells = self._cells(site, date, window, block).astype(np.float16)
            parts.append(np.split(cells, [len(loadings)], axis=1))
            share, cover = shrink(np.array([clear, block.valid], np.float32), self.cell).reshape(-1, 2).T
            clearness.append(share / np.maximum(cover, 1e-6))
        present = np.array(clearness) > NEARLY_AS_CLEAR * np.max(clearness, 0)
        joined = [
            fusion(zip(dates, own, present, strict=True))
            for fusion, own in zip(self.fusion, zip(*parts, strict=True), strict=False)
        ]
        scaled_guide = guide / total * spectrum.gains[:GUIDE_AXES, None, None]
        return rgb, valid, scaled_guide.astype(np.float32), np.hstack(joined)

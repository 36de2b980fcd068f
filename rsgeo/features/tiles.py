"""Patch tokens of a scene, from overlapping tiles that are cached by their content.

Lengths here are in tokens. Tile i sees tokens 20 i - 2 to 20 i + 22 and is blended with its neighbours
where they overlap, so no border shows.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from cachetools import LRUCache, cached
from rasterio.windows import Window

from rsgeo.core.grid import Grid
from rsgeo.core.windows import fill_gaps, grown, scaled, slices, squares_over
from rsgeo.encoders import Encoder, FeatureCache, Readout
from rsgeo.encoders.readout import Features
from rsgeo.features.sites import Site
from rsgeo.scene import Block
from rsgeo.solvers.axes import Axes

STRIDE = 20
MARGIN = 2
TILE = STRIDE + 2 * MARGIN
DEPTHS = (1 / 3, 3 / 4)
"""Of the way through the model: texture, and parts. The last blocks add nothing for their time."""
COARSE_METRES = 40, 150
"""In pixels coarser than these, land cover changes within a few pixels, so a token covers fewer."""
TILES_IN_MEMORY = 256

_RAMP = np.minimum(np.minimum(np.arange(TILE), np.arange(TILE)[::-1]) + 0.5, 2 * MARGIN).astype(np.float32)
_FEATHER = np.outer(_RAMP, _RAMP)[..., None]


def token_size(grid: Grid) -> int:
    """Pixels along one side of a token. The scene's size plays no part, so it cannot change a class."""
    return 16 >> sum((grid.resolution or 1.0) > metres for metres in COARSE_METRES)


def encode_cached(
    encoder: Encoder,
    cache: FeatureCache,
    readout: Readout,
    block: Block,
    pack: Callable[[Features], Features],
) -> Features:
    """What `pack` keeps of an image's features, which are computed only if they are new to the cache."""

    def encode() -> Features:
        encoded = encoder.encode_images(fill_gaps(block.rgb, block.valid)[None], readout)
        return pack({name: values[0] for name, values in encoded.items()})

    return cache.fetch((encoder.key, repr(readout), pack.__name__, block.rgb, block.valid), encode)


def byte_tokens(features: Features) -> Features:
    """Each block's normalised tokens side by side, in one byte a value."""
    blocks = [features[name] for name in sorted(features)]
    tokens = np.concatenate(
        [(block - block.mean(2, keepdims=True)) / (block.std(2, keepdims=True) + 1e-6) for block in blocks], 2
    )
    low, high = tokens.min((0, 1)), tokens.max((0, 1))
    step = np.maximum(high - low, 1e-6) / 255
    return {"levels": np.rint((tokens - low) / step).astype(np.uint8), "low": low, "step": step}


@dataclass(frozen=True)
class TileReader:
    """Reads tokens of `token` pixels, encoding a tile when it is first asked for."""

    encoder: Encoder
    cache: FeatureCache
    token: int

    def raw(self, site: Site, date: int, places: np.ndarray) -> np.ndarray:
        """Whole tokens [N, C] under valid pixels [N, 2] that lie in one tile's core."""
        (i, j), inner = places[0] // self.token // STRIDE, places // self.token % STRIDE + MARGIN
        tile = self._tile(site, date, Window(int(j) * STRIDE, int(i) * STRIDE, STRIDE, STRIDE))
        return tile["levels"][*inner.T] * tile["step"] + tile["low"]

    def blended(self, site: Site, date: int, window: Window, axes: Axes) -> np.ndarray:
        """Unit vectors [h, w, A] of a window of tokens."""
        extent = grown(window, TILE)
        field = np.zeros((extent.height, extent.width, axes.matrix.shape[1]), np.float32)
        for core in squares_over(grown(window, MARGIN), STRIDE):
            if tile := self._tile(site, date, core):
                levels = tile["levels"].reshape(TILE * TILE, -1).astype(np.float32)
                projected = levels @ (tile["step"][:, None] * axes.matrix) + axes(tile["low"])
                field[slices(grown(core, MARGIN), extent)] += _FEATHER * projected.reshape(TILE, TILE, -1)
        field = field[slices(window, extent)]
        return field / np.sqrt(np.einsum("hwa,hwa->hw", field, field) + 1e-12)[..., None]

    # The condition makes a second thread wait for a tile, rather than encode it again.
    @cached(
        LRUCache(TILES_IN_MEMORY),
        key=lambda self, site, date, core: (site.key, date, core, self.token, self.encoder.name),
        condition=threading.Condition(),
    )
    def _tile(self, site: Site, date: int, core: Window) -> Features:
        """Empty if the tile's core holds no ground."""
        seen = scaled(grown(core, MARGIN), self.token)
        block = site.dates[date].read(seen)
        if not block.valid[slices(scaled(core, self.token), seen)].any():
            return {}
        blocks = sorted({max(1, round(depth * self.encoder.depth)) for depth in DEPTHS})
        readout = Readout(TILE * self.encoder.patch_size, embedding=False, tokens=tuple(blocks))
        return encode_cached(self.encoder, self.cache, readout, block, byte_tokens)

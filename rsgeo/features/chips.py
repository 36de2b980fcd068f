"""Cuts scenes into chips and encodes them, a square of chips at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from rasterio.windows import Window

from rsgeo import progress
from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.core.windows import central_pixels, fill_gaps, squares_of
from rsgeo.core.workers import Workers
from rsgeo.encoders import Encoder, FeatureCache, Readout
from rsgeo.encoders.readout import Features
from rsgeo.features import chip_features
from rsgeo.features.sites import Marked, Picture, Site
from rsgeo.scene import Scene

if TYPE_CHECKING:
    from rsgeo.dsva.mapping import Run

CHIP_METRES = 640
"""The side of a EuroSAT chip, in which a land use shows."""
SIZES = 16, 32, 224
"""In pixels: the least for a small scene, the least otherwise, and the most."""
SQUARE_PIXELS = 1024
MOST_CHIPS = 150_000


def chip_size(grid: Grid) -> int:
    """Pixels to a chip's side, by ground resolution, but so that even a small scene has 8 x 8 chips."""
    resolution, pixels = grid.resolution or 1.0, grid.width * grid.height
    size = np.clip(CHIP_METRES / resolution, *SIZES[1:]).clip(max=math.sqrt(pixels) / 8)
    return max(SIZES[0], 16 * round(size / 16))


class Parts(NamedTuple):
    embedding: np.ndarray
    second: np.ndarray | None
    rich: np.ndarray | None
    attributes: np.ndarray


@dataclass(frozen=True)
class Layout:
    """Where each part lies in a chip's row of features."""

    columns: dict[str, slice]

    def split(self, rows: np.ndarray) -> Parts:
        parts = {name: rows[:, where] for name, where in self.columns.items()}
        nothing = rows[:, :0]
        return Parts(
            parts.get("embedding", nothing),
            parts.get("second"),
            parts.get("rich"),
            parts.get("attributes", nothing),
        )


class Chips(NamedTuple):
    features: np.ndarray
    places: np.ndarray
    layout: Layout


@dataclass(frozen=True)
class ChipReader:
    readouts: tuple[tuple[Encoder, Readout], ...]
    run: Run | None
    cache: FeatureCache
    size: int
    rich: bool

    @classmethod
    def for_method(
        cls, encoders: Sequence[Encoder], run: Run | None, cache: FeatureCache, size: int, adaptive: bool
    ) -> ChipReader:
        """The papers' methods read the embedding alone, at the model's own input size."""
        readouts = [
            chip_features.chip_readout(encoder, chip_features.input_size(encoder, size))
            if adaptive
            else Readout(encoder.native_size)
            for encoder in encoders
        ]
        return cls(tuple(zip(encoders, readouts, strict=True)), run, cache, size, adaptive)

    @property
    def square(self) -> int:
        """Pixels to the side of the square that one task reads."""
        return self.size * int(np.clip(SQUARE_PIXELS // self.size, 1, 8))

    def read_all(self, site: Site, workers: Workers) -> Chips:
        (scene,) = site.scenes
        squares = scene.windows(self.square)
        most = sum(math.ceil(w.width / self.size) * math.ceil(w.height / self.size) for w in squares)
        if most > MOST_CHIPS:
            raise InputError(
                f"Chips of {self.size} pixels make {most:,} chips, and the limit is {MOST_CHIPS:,}. "
                "Give a larger `chip_size`, cut the scene into parts, or set `detail` to pixel."
            )
        features, places, done = np.empty((0, 0), np.float32), np.empty((most, 2), int), 0
        if any(encoder.uses_torch for encoder, _ in self.readouts) and workers.local:
            found = progress.track(self._through_torchgeo(scene), "Encoding the image", len(squares))
        else:  # importing TorchGeo takes 7 s, which is longer than encoding most scenes
            found = workers.map("Encoding the image", partial(self._read, scene), squares)
        for parts, pixels in found:
            if len(pixels):
                rows, layout = _joined(parts)
                if not done:
                    features = np.empty((most, rows.shape[1]), np.float32)
                where = slice(done, done := done + len(rows))
                features[where], places[where] = rows, pixels
        if not done:
            raise InputError(f"{scene.source} has no valid pixel. Check its nodata value and `mask`.")
        return Chips(features[:done], places[:done], layout)

    def under(self, marked: Marked) -> tuple[np.ndarray, np.ndarray]:
        """Features of the chips of one square, and the chip under each marked pixel; -1 on nodata."""
        image = marked.site.dates[0]
        if isinstance(image, Picture):
            everywhere = np.ones((1, *image.rgb.shape[:2]), bool)
            return _joined(self._encode(image.rgb[None], everywhere))[0], np.zeros(len(marked.places), int)
        corner = marked.places[0] // self.square * self.square
        block = image.read(Window(*corner[::-1].tolist(), self.square, self.square))
        chips, ground = squares_of(block.rgb, self.size), squares_of(block.valid, self.size)
        kept, inner = ground.any((1, 2)), marked.places - corner
        number = (np.cumsum(kept) - 1)[inner // self.size @ (self.square // self.size, 1)]
        return _joined(self._encode(chips[kept], ground[kept]))[0], np.where(
            block.valid[*inner.T], number, -1
        )

    def image(self, scene: Scene, row: int, col: int) -> np.ndarray:
        """The chip that holds a valid pixel, as the encoders see it."""
        block = scene.read(Window(col - col % self.size, row - row % self.size, self.size, self.size))
        return fill_gaps(block.rgb, block.valid)

    def _through_torchgeo(self, scene: Scene) -> Iterator[tuple[Features, np.ndarray]]:
        from rsgeo.scene.torchgeo import load_chips

        for windows, rgb, valid in load_chips(scene, self.square, 1):
            yield self._cut(windows[0], rgb[0], valid[0])

    def _read(self, scene: Scene, window: Window) -> tuple[Features, np.ndarray]:
        block = scene.read(Window(window.col_off, window.row_off, self.square, self.square))
        return self._cut(window, block.rgb, block.valid)

    def _cut(self, window: Window, rgb: np.ndarray, valid: np.ndarray) -> tuple[Features, np.ndarray]:
        kept, pixels = central_pixels(valid, self.size)
        if not len(kept):
            return {}, pixels
        parts = self._encode(squares_of(rgb, self.size)[kept], squares_of(valid, self.size)[kept])
        return parts, pixels + np.array([window.row_off, window.col_off], int)

    def _encode(self, chips: np.ndarray, valid: np.ndarray) -> Features:
        def filled() -> np.ndarray:
            return np.array([*map(fill_gaps, chips, valid, strict=True)], np.uint8).reshape(chips.shape)

        def fetch(encoder: Encoder, readout: Readout) -> Features:
            key = encoder.key, repr(readout), chips, valid
            return self.cache.fetch(key, lambda: encoder.encode_images(filled(), readout))

        outputs = [fetch(*pair) for pair in self.readouts]
        parts = {
            name: output["embedding"] for name, output in zip(("embedding", "second"), outputs, strict=False)
        }
        if self.rich:
            parts["rich"] = chip_features.rich_features(*outputs)
        if run := self.run:
            parts |= self.cache.fetch((run.key, chips, valid), lambda: {"attributes": run.predict(filled())})
        return parts


def _joined(parts: Features) -> tuple[np.ndarray, Layout]:
    ends = np.cumsum([part.shape[1] for part in parts.values()]).tolist()
    columns = {name: slice(start, end) for name, start, end in zip(parts, [0, *ends], ends, strict=False)}
    return np.concatenate(list(parts.values()), axis=1), Layout(columns)

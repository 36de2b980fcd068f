"""Quality bands: how to know them, and which pixels they hide as cloud, cirrus or cloud shadow."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from rasterio.windows import Window

from rsgeo.scene.raster import Raster
from rsgeo.scene.sampling import stored_sample
from rsgeo.scene.sensors.bands import names_a_band
from rsgeo.scene.sensors.catalog import ANCILLARY, QUALITIES, Quality, word

logger = logging.getLogger(__name__)

_FULL_SCORES = (1, 100, 255, 10_000)
_LAST_CLASS = 5  # of a band that numbers a few classes
_MOST_CODES = 128  # that the bits of a product combine into
_ANCILLARY_BAND = word(rf"{ANCILLARY}|tci|mask|cloud|cld|snw|alpha|clear|shadow|haze|confidence")
# Everyday words count only at the end of a file's name: "cloud_forest.tif" is an image.
_ANCILLARY_FILE = word(rf"{ANCILLARY}|(?:(?:cloud_?)?mask|clouds?|cld|snw|alpha)(?:_?prob\w*)?(?:_\d+m)?$")


def is_ancillary(name: str, *, file: bool = False) -> bool:
    """Whether the name of a band, or of a `file`, is that of flags, angles or a by-product."""
    return bool((_ANCILLARY_FILE if file else _ANCILLARY_BAND).search(name)) and not names_a_band(name)


def quality_in(name: str) -> Quality | None:
    found = next((quality for quality in QUALITIES if quality.pattern.search(name)), None)
    return None if found is None or names_a_band(name) else found


@dataclass(frozen=True)
class Clouds:
    """The pixels that a quality band hides. `indexes` are the raster's bands that hold the flags."""

    raster: Raster
    indexes: tuple[int, ...]
    quality: Quality
    alone: bool = True  # the scene is this product only, so it has no data where the band has none

    def checked(self) -> Clouds | None:
        """With what only its values tell, as one name may mean several things. None if it is of no use."""
        quality = self.quality
        if not (quality.bits or quality.score):
            return self
        values = stored_sample(self.raster, self.indexes[:1])
        values = np.unique(values[np.isfinite(values) & (values != quality.fill)])
        if not values.size:
            return self
        if quality.namesake and 0 < values[-1] <= _LAST_CLASS:
            quality = quality.namesake
        elif quality.score:
            if set(values.tolist()) <= {0, 1}:  # cut to whole numbers on export
                return None
            full = next((full for full in _FULL_SCORES if values[-1] <= full), values[-1])
            quality = replace(quality, score=tuple(share * full for share in quality.score))
        elif len(values) > _MOST_CODES or (values % 1).any():
            logger.warning(
                "The %s band of %s is an average, so only sure cloud is left out.", quality.name, self.raster
            )
            quality = replace(quality, bits=())
        return replace(self, quality=quality)

    def covers(self, window: Window, step: int = 1) -> np.ndarray:
        values, inside = self.raster.read(self.indexes, window, step)
        if self.quality.score:
            hidden = (values[0] >= self.quality.score[0]) & (values[0] <= self.quality.score[1])
        else:
            flags = np.rint(np.nan_to_num(values)).astype(np.int64) if values.dtype.kind == "f" else values
            bits = np.uint16(sum(1 << bit for bit in self.quality.bits))
            hidden = np.logical_or.reduce(flags & bits if bits else np.isin(flags, self.quality.codes))
        if self.quality.fill is not None:
            hidden[values[0] == self.quality.fill] = self.alone
        return hidden if inside is None else hidden & inside


def clouds_in(raster: Raster, name: str = "") -> tuple[Clouds, ...]:
    """A raster's quality bands, by the `name` of its file or variable, or else by the names of its bands."""
    names = [band.name for band in raster.header.bands]
    if (quality := quality_in(name)) and quality.count == len(names):
        return (Clouds(raster, quality.planes, quality),)
    found = [
        Clouds(raster, (i,), one) for i, one in enumerate(map(quality_in, names)) if one and one.count == 1
    ]
    for quality in (one for one in QUALITIES if one.members):
        planes = tuple(i for i, name in enumerate(names) if re.fullmatch(quality.members, name.lower()))
        found += [Clouds(raster, planes, quality)] * (len(planes) > len(quality.planes) / 2)
    return best_of(found)


def best_of(found: Iterable[Clouds]) -> tuple[Clouds, ...]:
    """All of a product's fine quality bands, or else all of its coarse ones, as any of those may be empty."""
    found = tuple(found)
    return tuple(one for one in found if not one.quality.coarse) or found


def quality_of(values: np.ndarray) -> Quality | None:
    """The quality band that these values unmistakably come from, for a mask whose name does not say."""
    codes, counts = np.unique(values[values > 0], return_counts=True)
    if np.isin(codes, (5440, 21824)).any():  # clear land on Landsat 4 to 7, and on 8 and 9
        return quality_in("QA_PIXEL")
    ground = counts[np.isin(codes, (4, 5, 6))].sum()
    return quality_in("SCL") if ground > 0.2 * values.size and codes[-1] in (8, 9, 10, 11) else None

"""Quality bands: how to know them, and which of their values mean cloud, cirrus or cloud shadow."""

import re
from dataclasses import dataclass

import numpy as np
from rasterio.windows import Window

from rsgeo.scene.raster import Raster
from rsgeo.scene.sensors.bands import names_a_band


def word(pattern: str) -> re.Pattern[str]:
    """A pattern that matches only whole words of a name, in either case."""
    return re.compile(rf"(?<![a-z0-9])(?:{pattern})(?![a-z0-9])", re.IGNORECASE)


@dataclass(frozen=True)
class Quality:
    """One product's quality band. A pixel is hidden if it has one of the `codes`, or any of the `bits`."""

    name: str
    pattern: re.Pattern[str]  # in the name of a band or a file
    codes: tuple[int, ...] = ()
    bits: tuple[int, ...] = ()
    fill: int | None = None  # its value where the product has no data
    planes: tuple[int, ...] = (0,)  # the bands of its file that hold the flags
    count: int = 1  # the bands of its file

    def hides(self, values: np.ndarray) -> np.ndarray:
        flags = np.rint(np.nan_to_num(values)).astype(np.int64) if values.dtype.kind == "f" else values
        bits = np.uint16(sum(1 << bit for bit in self.bits))
        return np.logical_or.reduce(np.isin(flags, self.codes) if self.codes else flags & bits)


# Where a product has several, the first is used.
QUALITIES = (
    # Sentinel-2 Level 2A: defective, cloud shadow, cloud of medium and high probability, and cirrus.
    Quality("SCL", word("scl|scene[ _]classification"), codes=(1, 3, 8, 9, 10), fill=0),
    # Sentinel-2 Level 1C: opaque cloud and cirrus, as a file and as Earth Engine's band.
    Quality("MSK_CLASSI", word("msk_classi(?:_b00)?"), bits=(0,), planes=(0, 1), count=3),
    Quality("QA60", word("qa60"), bits=(10, 11)),
    # Landsat Collection 2: dilated cloud, cirrus, cloud and cloud shadow.
    Quality("QA_PIXEL", word("qa[ _]pixel"), bits=(1, 2, 3, 4), fill=1),
    # Landsat Collection 1: cloud shadow and cloud at Level 2, and cloud at Level 1.
    Quality("pixel_qa", word("pixel_qa"), bits=(3, 5)),
    Quality("BQA", word("bqa"), bits=(4,)),
    # The Fmask program's own classes, and Digital Earth Australia's: cloud and its shadow.
    Quality("Fmask 4", word("cfmask|fmask4"), codes=(2, 4)),
    Quality("oa_fmask", word("oa_fmask"), codes=(2, 3)),
    # HLS: cirrus, cloud, beside cloud or shadow, and cloud shadow.
    Quality("Fmask", word("fmask"), bits=(0, 1, 2, 3), fill=255),
    # Planet: shadow, light haze, heavy haze and cloud, then the cloud bit of the older mask.
    Quality("UDM2", word("udm2"), bits=(0,), planes=(2, 3, 4, 5), count=8),
    Quality("UDM", word("(?:analytic(?:ms)?_)?(?:dn_)?udm1?"), bits=(1,)),
)
_UDM2_PLANES = re.compile(r"shadow|cloud|(haze_(light|heavy)|(light|heavy)_haze)", re.IGNORECASE)
# Flags, angles and by-products, which are delivered like bands but do not describe the ground.
_ANCILLARY = (
    r"qa\d*|aot|wvp|msk|datamask|[sv][az]a|(?:solar|sensor)_(?:azimuth|zenith)|atmos_opacity|gm_b\d|"
    r"st_(?:atran|cdist|drad|emis|emsd|trad|urad)|" + "|".join(one.pattern.pattern for one in QUALITIES)
)
_ANCILLARY_BAND = word(rf"{_ANCILLARY}|tci|mask|cloud|cld|snw|alpha|clear|shadow|haze|confidence")
# Everyday words count only at the end of a file's name: "cloud_forest.tif" is an image.
_ANCILLARY_FILE = word(rf"{_ANCILLARY}|(?:(?:cloud_?)?mask|clouds?|cld|snw|alpha)(?:_?prob\w*)?(?:_\d+m)?$")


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

    @classmethod
    def in_bands(cls, raster: Raster) -> Clouds | None:
        """By the names of a raster's bands."""
        names = [band.name for band in raster.header.bands]
        planes = tuple(i for i, name in enumerate(names) if _UDM2_PLANES.fullmatch(name))
        named = [quality_in(name) for name in names]
        for quality in QUALITIES:
            if quality.name == "UDM2" and len(planes) >= 3:
                return cls(raster, planes, quality)
            if quality.count == 1 and quality in named:
                return cls(raster, (named.index(quality),), quality)
        return None

    @classmethod
    def in_file(cls, raster: Raster, name: str) -> Clouds | None:
        """By the name of a file or variable, or else of its bands."""
        quality = quality_in(name)
        if quality and quality.count == len(raster.header.bands):
            return cls(raster, quality.planes, quality)
        return cls.in_bands(raster)

    def covers(self, window: Window, step: int = 1) -> np.ndarray:
        values, inside = self.raster.read(self.indexes, window, step)
        hidden = self.quality.hides(values)
        if self.quality.fill is not None:
            hidden[values[0] == self.quality.fill] = self.alone
        return hidden if inside is None else hidden & inside


def quality_of(values: np.ndarray) -> Quality | None:
    """The quality band that these values unmistakably come from, for a mask whose name does not say."""
    codes, counts = np.unique(values[values > 0], return_counts=True)
    if np.isin(codes, (5440, 21824)).any():  # clear land on Landsat 4 to 7, and on 8 and 9
        return quality_in("QA_PIXEL")
    ground = counts[np.isin(codes, (4, 5, 6))].sum()
    return quality_in("SCL") if ground > 0.2 * values.size and codes[-1] in (8, 9, 10, 11) else None

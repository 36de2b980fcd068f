"""What publishers do, as data: their sensors' bands, their quality bands and their metadata files."""

import datetime
import re
from collections.abc import Mapping
from dataclasses import dataclass

COLOURS = ("red", "green", "blue")
# In order of wavelength, which is the order of a block's bands.
ROLES = (
    *("coastal", "blue", "green1", "green", "yellow", "red", "rededge1", "rededge2", "rededge3", "nir"),
    *("nir08", "nir09", "cirrus", "swir1", "swir2", "thermal", "thermal2", "pan"),
)
# Delivered beside the bands that describe the ground, but of no help in telling its cover.
UNHELPFUL = {"cirrus", "thermal", "thermal2", "pan"}


def word(pattern: str) -> re.Pattern[str]:
    """A pattern that matches only whole words of a name, in either case."""
    return re.compile(rf"(?<![a-z0-9])(?:{pattern})(?![a-z0-9])", re.IGNORECASE)


@dataclass(frozen=True)
class Sensor:
    """`numbering` is for products with a file for each band, whose 16-bit files have 0 for nodata."""

    name: str
    pattern: str  # in the lower-case name of a product, or in its tags
    numbering: str = ""
    stacks: tuple[str, ...] = ()  # the band orders of its multi-band files, the likeliest first
    usual: int = 0  # a stack of this many bands is seldom the first ones, whatever they are called
    telltales: tuple[str, ...] = ()  # sets of bands that no other sensor has; "-6" means without band 6

    @property
    def roles(self) -> dict[str, str]:
        """The role of each band number."""
        return dict(pair.split(":") for pair in self.numbering.split())

    def orders(self, count: int) -> list[list[str]]:
        return [stack.split() for stack in self.stacks if len(stack.split()) == count]


_FOUR = "blue green red nir"
_SIX = f"{_FOUR} swir1 swir2"
_EDGE = "blue green red rededge1 rededge2 rededge3 nir"
# Where a file names no sensor, the first with a stack of its size is assumed.
_TABLE = (
    Sensor(
        "WorldView",
        r"wv-?0?[23]|worldview|ge0?1|qb0?2|m[123][a-d]s[_-]",
        stacks=(_FOUR, "coastal blue green yellow red rededge1 nir nir09"),
    ),
    Sensor(
        "PlanetScope",
        r"analytic(?:ms)?(?![a-z])|superdove|planetscope|psscene",
        stacks=(_FOUR, "blue green red rededge1 nir", "coastal blue green1 green yellow red rededge1 nir"),
    ),
    Sensor("Pleiades", r"phr ?1[ab]|pl[eé]iades|spot ?[67](?!\d)", stacks=("red green blue nir",)),
    Sensor("Pleiades Neo", r"pneo\d?", stacks=("red green blue nir rededge1 coastal", "red green blue nir")),
    Sensor("NAIP", r"naip|m_\d{7}_[ns][ew]_", stacks=("red green blue nir",)),
    Sensor("Landsat 1-3", r"lm0[123]", "4:green 5:red 6:rededge2 7:nir"),
    Sensor("Landsat 4-5 MSS", r"lm0[45]", "1:green 2:red 3:rededge2 4:nir"),
    Sensor(
        "Landsat 8-9",
        r"l[co]0?[89]|landsat[ _-]?[89](?!\d)|hls\.?l30|ga_ls[89]c",
        "1:coastal 2:blue 3:green 4:red 5:nir 6:swir1 7:swir2 8:pan 9:cirrus 10:thermal 11:thermal2",
        (_FOUR, f"{_FOUR} swir1", _SIX, f"coastal {_SIX}", f"{_SIX} thermal", f"coastal {_SIX} thermal"),
        usual=6,
        telltales=("sr_b6", "st_b10", "10 11"),
    ),
    Sensor(
        "Landsat 4-7",
        r"l[te]0?[457]|landsat[ _-]?[457](?!\d)|ga_ls[57][te]",
        "1:blue 2:green 3:red 4:nir 5:swir1 6:thermal 7:swir2 8:pan",
        (_FOUR, f"{_FOUR} swir1", _SIX, f"{_FOUR} swir1 thermal swir2"),
        usual=6,
        telltales=("st_b6", "vcid", "1 5 7 -6"),
    ),
    Sensor(
        "Sentinel-2",
        r"s2[a-d]?m?[_:]|sentinel[ _-]?2|hls\.?s30|t\d\d[a-z]{3}_\d{8}t",
        "1:coastal 2:blue 3:green 4:red 5:rededge1 6:rededge2 7:rededge3 8:nir 8a:nir08 9:nir09 10:cirrus "
        "11:swir1 12:swir2",
        (
            *(_FOUR, _SIX, f"coastal {_EDGE}", f"{_EDGE} nir08 swir1 swir2"),
            *(f"coastal {_EDGE} nir08 nir09 swir1 swir2", f"coastal {_EDGE} nir08 nir09 cirrus swir1 swir2"),
        ),
        usual=10,
        telltales=("8a", "12", "rededge3", "nir nir08"),
    ),
    Sensor("MODIS", r"m[oy]d09|sur_refl", "1:red 2:nir 3:blue 4:green 5:nir09 6:swir1 7:swir2"),
)
SENSORS = {sensor.name: sensor for sensor in _TABLE}
_PRODUCT_TAGS = re.compile(
    r"(.*:)?(satelliteid|spacecraft_(name|id)|platform|sensor_type|product_uri|id|processing_baseline|"
    r"boa_offset_applied)"
)

# Sentinel-2 stores reflectance times 10,000. From processing baseline 04.00 on it adds 1,000, which some
# publishers take off again.
SENTINEL_SCALE, SENTINEL_OFFSET = 1e-4, 0.1
FIRST_RAISED_BASELINE, FIRST_RAISED_DAY = 400, datetime.date(2022, 1, 25)
BASELINE = re.compile(r"(?:_N|processing_baseline=)(0\d)\.?(\d\d)(?!\d)")
HARMONISED = re.compile(r"hls\.?s30|ga_s2|harmoni[sz]ed|boa_offset_applied=true", re.IGNORECASE)


@dataclass(frozen=True)
class Metadata:
    """A metadata file, and the keys in it of the scale and offset of the band `{number}` or at `{place}`."""

    pattern: re.Pattern[str]  # a group holds how the names of its band files start
    scale: str
    offset: str
    divides: bool = False  # reflectance is (value + offset) / scale, not value * scale + offset
    order: tuple[str, ...] = ()  # the band number at each place


METADATA = (
    # A Landsat Level 2 file gives its own factors first, and then those of the Level 1 product behind it.
    Metadata(re.compile(r"(.+_)MTL\..+"), "REFLECTANCE_MULT_BAND_{number}", "REFLECTANCE_ADD_BAND_{number}"),
    Metadata(
        re.compile(r"()MTD_MSIL\w+\.xml"),
        "<(?:L2A_)?(?:BOA_)?QUANTIFICATION_VALUE[^>]*",
        "_ADD_OFFSET band_id=.{place}",
        divides=True,
        order=tuple(SENSORS["Sentinel-2"].roles),
    ),
)


@dataclass(frozen=True)
class Quality:
    """One product's quality band. It hides a pixel by one of the `codes`, any of the `bits`, or a `score`."""

    name: str
    pattern: re.Pattern[str]  # in the name of a band or a file
    codes: tuple[int, ...] = ()  # beside `bits`, the usual values of cloud, which outlast an average of dates
    bits: tuple[int, ...] = ()
    score: tuple[float, ...] = ()  # the lowest and highest score of cloud, as shares of the full score
    fill: int | None = None  # its value where the product has no data
    planes: tuple[int, ...] = (0,)  # the bands of its file that hold the flags
    count: int = 1  # the bands of its file
    members: str = ""  # the names that its planes have among an image's bands
    coarse: bool = False  # used only where the product has nothing better
    namesake: Quality | None = None  # what a band of this name is if it holds only a few classes


# Digital Earth Australia's classes: cloud and its shadow. 1 is clear.
_DEA_FMASK = Quality("oa_fmask", word("oa_fmask"), codes=(2, 3))
CLOUD_PROBABILITY = Quality(
    "cloud probability",
    word("^probability$|(?:cloud|cld|s2cloudless)[ _-]?prob(?:ability)?|s2cloudless$"),
    score=(0.5, 1),
)
# Of several files beside an image, the first is used.
QUALITIES = (
    # Sentinel-2 Level 2A: defective, cloud shadow, cloud of medium and high probability, and cirrus.
    Quality("SCL", word("scl|scene[ _]classification"), codes=(1, 3, 8, 9, 10), fill=0),
    # Sentinel-2 Level 1C: opaque cloud and cirrus, as Earth Engine's bands and as a file.
    Quality("MSK_CLASSI", word("msk_classi_(?:opaque|cirrus)"), codes=(1,), coarse=True),
    Quality("MSK_CLASSI", word("msk_classi(?:_b00)?"), bits=(0,), planes=(0, 1), count=3, coarse=True),
    Quality("QA60", word("qa60"), codes=(1024, 2048), bits=(10, 11), coarse=True),
    Quality("MSK_CLDPRB", word("msk_cldprb"), score=(0.5, 1), coarse=True),
    # Landsat Collection 2: dilated cloud, cirrus, cloud and cloud shadow.
    Quality("QA_PIXEL", word("qa[ _]pixel"), (5896, 7440, 21762, 22280, 23888, 55052), (1, 2, 3, 4), fill=1),
    # Landsat Collection 1: cloud shadow and cloud at Level 2, and cloud at Level 1.
    Quality("pixel_qa", word("pixel_qa"), bits=(3, 5)),
    Quality("BQA", word("bqa"), bits=(4,), coarse=True),
    # The Fmask program's own classes: cloud and its shadow.
    Quality("Fmask 4", word("cfmask|fmask4"), codes=(2, 4)),
    _DEA_FMASK,
    # HLS: cirrus, cloud, beside cloud or shadow, and cloud shadow.
    Quality("Fmask", word("fmask"), bits=(0, 1, 2, 3), fill=255, namesake=_DEA_FMASK),
    # Planet: shadow, light haze, heavy haze and cloud, then the cloud bit of the older mask.
    Quality("UDM2", word("udm2"), bits=(0,), planes=(2, 3, 4, 5), count=8, members="shadow|cloud|.*haze.*"),
    Quality("UDM", word("(?:analytic(?:ms)?_)?(?:dn_)?udm1?"), bits=(1,), coarse=True),
    # Cloud Score+ is 1 where the ground is clear. The limit is that of Earth Engine's own example.
    Quality("Cloud Score+", word("cs$|cs_cdf|cloud_?score_?plus"), score=(0, 0.6)),
    CLOUD_PROBABILITY,
)
# Flags, angles and by-products, which are delivered like bands but do not describe the ground.
ANCILLARY = (
    r"qa\d*|aot|wvp|msk|datamask|[sv][az]a|(?:solar|sensor)_(?:azimuth|zenith)|atmos_opacity|gm_b\d|"
    r"st_(?:atran|cdist|drad|emis|emsd|trad|urad)|" + "|".join(one.pattern.pattern for one in QUALITIES)
)
RADAR = word(r"[vh][vh]|(?:sigma|gamma|beta)_?(?:0|nought)|backscatter")
PREVIEW = word(r"tci|pvi|ql|quicklook|thumb(?:nail)?|browse|preview|layout|icon")
# Words in which the files of one product differ: Sentinel-2's resolutions, Digital Earth Australia's groups.
SUBPRODUCT = re.compile(r"[1236]0m|oa|nbart?")


def common_orders(count: int) -> list[list[str]]:
    """The band orders that a stack from an unknown sensor may have: those that rise in wavelength."""
    return [order for sensor in _TABLE for order in sensor.orders(count) if order[0] != "red"]


def product_text(tags: Mapping[str, str], *names: str) -> str:
    """The tags and names that may give away a product's sensor and processing, the most telling first."""
    return "/".join(
        [*(f"{key}={value}" for key, value in tags.items() if _PRODUCT_TAGS.fullmatch(key)), *names]
    )


def sensor_in(text: str) -> Sensor | None:
    """The sensor in the first part of a text, between slashes, that names one satellite and no other."""
    for part in text.lower().split("/"):
        named = [one for one in _TABLE if re.search(rf"(?<![a-z0-9])(?:{one.pattern})", part)]
        if named and sum(bool(one.numbering) for one in named) < 2:
            return named[-1]
    return None


def sensor_with(bands: set[str]) -> Sensor | None:
    """The only sensor that has these bands, which are numbers, roles or names."""
    for sensor in reversed(_TABLE):
        for telltale in sensor.telltales:
            if all((band.lstrip("-") in bands) != (band[0] == "-") for band in telltale.split()):
                return sensor
    return None

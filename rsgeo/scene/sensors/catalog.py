"""The sensors that rsgeo knows by name, and what each of their bands measures."""

import re
from dataclasses import dataclass

COLOURS = ("red", "green", "blue")
# In order of wavelength, which is the order of a block's bands.
ROLES = (
    *("coastal", "blue", "green1", "green", "yellow", "red", "rededge1", "rededge2", "rededge3", "nir"),
    *("nir08", "nir09", "cirrus", "swir1", "swir2", "thermal", "thermal2", "pan"),
)
# Delivered beside the bands that describe the ground, but of no help in telling its cover.
UNHELPFUL = {"cirrus", "thermal", "thermal2", "pan"}


@dataclass(frozen=True)
class Sensor:
    """`numbering` is for products with a file for each band, whose 16-bit files have 0 for nodata."""

    name: str
    pattern: str  # in the lower-case name of a product, or in its tags
    numbering: str = ""
    stacks: tuple[str, ...] = ()  # the band orders of its multi-band files, the likeliest first
    usual: int = 0  # a stack of this many bands is seldom the first ones, whatever they are called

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
        r"l[co]0?[89]|landsat[ _-]?[89](?!\d)|hls\.l30",
        "1:coastal 2:blue 3:green 4:red 5:nir 6:swir1 7:swir2 8:pan 9:cirrus 10:thermal 11:thermal2",
        (_FOUR, f"{_FOUR} swir1", _SIX, f"coastal {_SIX}", f"{_SIX} thermal", f"coastal {_SIX} thermal"),
        usual=6,
    ),
    Sensor(
        "Landsat 4-7",
        r"l[te]0?[457]|landsat[ _-]?[457](?!\d)",
        "1:blue 2:green 3:red 4:nir 5:swir1 6:thermal 7:swir2 8:pan",
        (_FOUR, f"{_FOUR} swir1", _SIX, f"{_FOUR} swir1 thermal swir2"),
        usual=6,
    ),
    Sensor(
        "Sentinel-2",
        r"s2[a-d]?_|sentinel[ _-]?2|hls\.s30|t\d\d[a-z]{3}_\d{8}t",
        "1:coastal 2:blue 3:green 4:red 5:rededge1 6:rededge2 7:rededge3 8:nir 8a:nir08 9:nir09 10:cirrus "
        "11:swir1 12:swir2",
        (
            *(_FOUR, _SIX, f"coastal {_EDGE}", f"{_EDGE} nir08 swir1 swir2"),
            *(f"coastal {_EDGE} nir08 nir09 swir1 swir2", f"coastal {_EDGE} nir08 nir09 cirrus swir1 swir2"),
        ),
        usual=10,
    ),
    Sensor("MODIS", r"m[oy]d09|sur_refl", "1:red 2:nir 3:blue 4:green 5:nir09 6:swir1 7:swir2"),
)
SENSORS = {sensor.name: sensor for sensor in _TABLE}


def common_orders(count: int) -> list[list[str]]:
    """The band orders that a stack from an unknown sensor may have: those that rise in wavelength."""
    return [order for sensor in _TABLE for order in sensor.orders(count) if order[0] != "red"]


def sensor_in(text: str) -> Sensor | None:
    """The sensor that a product's name gives away."""
    named = (one for one in reversed(_TABLE) if re.search(rf"(?<![a-z0-9])(?:{one.pattern})", text.lower()))
    return next(named, None)

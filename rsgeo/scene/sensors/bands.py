"""What each band measures, told from its name or its place, and which bands show red, green and blue."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rsgeo.core.errors import InputError
from rsgeo.scene.raster import Band
from rsgeo.scene.sensors import spectra
from rsgeo.scene.sensors.catalog import COLOURS, ROLES, SENSORS, Sensor, common_orders, sensor_in, sensor_with

_WORDS = {
    "coastal": r"coastal(?: blue| aerosol)?|ultra blue",
    "green1": r"green (?:i|1)",
    "rededge2": r"red ?edge ?2",
    "rededge3": r"red ?edge ?3",
    "rededge1": r"red ?edge(?: ?1)?",
    "nir08": r"nir ?08|narrow nir|nir narrow",
    "nir09": r"nir ?09|nir ?2|water vapou?r",
    "swir2": r"swir ?22?|short ?wave infra ?red 2",
    "swir1": r"swir(?: ?16?)?|short ?wave infra ?red(?: 1)?",
    "thermal": r"thermal(?: infra ?red)?|lwir\d*|tirs?",
    "nir": r"nir(?: ?1)?|(?:near )?infra ?red|near ir",
    "pan": r"pan|panchromatic",
    **{word: word for word in ("cirrus", "yellow", *COLOURS)},
}
_INITIALS = {"r": "red", "g": "green", "b": "blue", "n": "nir"}
_NANOMETRES = {
    "blue": (450, 480, 515),
    "green": (520, 560, 590),
    "red": (620, 660, 690),
    "nir": (760, 840, 900),
}
_NUMBER = r"b(?:and)?[ _]?0?(8a|\d{1,2})"
_IN_FILE_NAME = re.compile(
    rf"(?<![a-z0-9])((?:s[rt]_)?{_NUMBER}(?:_vcid_\d)?|{'|'.join(_WORDS.values()).replace(' ', '[ _-]')})"
    r"(?![a-z0-9])",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Roles:
    """What each band measures, the satellite whose numbering says so, and whether it is only a guess."""

    names: Sequence[str | None]
    sensor: str | None = None
    guessed: bool = False


def split_file_name(stem: str) -> tuple[str, str] | None:
    """A band file's name as (what its sibling bands share, the band), or None if it names no band."""
    matches = list(_IN_FILE_NAME.finditer(stem))
    if not matches:
        return None
    # "red_river_B4" is band 4, and "red_river_green" is green.
    match = ([match for match in matches if match[2]] or matches)[-1]
    rest = _IN_FILE_NAME.sub("", re.sub(r"_[1236]0m(?![a-z])", "", stem[match.end() :]))
    before = re.sub(rf"(?i)({'|'.join(ROLES)})[ _-]$", "", stem[: match.start()])
    return (before.rstrip("_-. ") + rest).strip("_-. "), match[1]


def band_number(name: str) -> str | None:
    """The "4" of B04, B4, SR_B4 or Band 4."""
    found = re.findall(rf"(?<![a-z0-9]){_NUMBER}(?![a-z0-9])", name.lower())
    return found[-1] if found else None


def names_a_band(name: str) -> bool:
    """Whether a name holds a band of the ground, as "B04_cloud_masked" does and "cirrus_mask" does not."""
    split = split_file_name(name)
    return (
        split is not None and _role_in_words(split[1]) != "cirrus" and not re.search(r"(?i)msk_|_gm_", name)
    )


def identify(
    bands: Sequence[Band], product: str, folders: str, band_files: bool, sample: Callable[[], np.ndarray]
) -> Roles:
    """From names and wavelengths, then band numbers, then the order of the product's bands.

    The `folders` name the sensor only where neither the `product` nor its bands do.
    `sample` reads some pixels [B,N], and is called only where the names leave the order open.
    """
    roles = [_role_in_words(band.name) for band in bands]
    numbers = [band_number(band.name) for band in bands]
    names = " ".join(band.name for band in bands).lower()
    named = sensor_in(names) or sensor_in(product)
    telltale = sensor_with({*filter(None, roles + numbers), *re.findall(r"s[rt]_b\d+|vcid", names)})
    if not any(numbers) and "nir" not in roles:  # STAC calls Landsat's only near infrared "nir08"
        roles = ["nir" if role == "nir08" else role for role in roles]
    if set(COLOURS) <= set(roles) and not any(numbers):
        # Of bands that say what they measure, only Sentinel-2's need their sensor, for its offset.
        sentinel = (named or telltale or sensor_in(folders)) is SENSORS["Sentinel-2"] and bands[
            0
        ].dtype != "uint8"
        return Roles(roles, "Sentinel-2" if sentinel else None)
    lengths = [band.nanometres or _nanometres_in(band.name) for band in bands]
    for role, (shortest, centre, longest) in _NANOMETRES.items():
        near = [(abs(nm - centre), i) for i, nm in enumerate(lengths) if shortest <= nm <= longest]
        if near and role not in roles and roles[min(near)[1]] is None:
            roles[min(near)[1]] = role
    # Exporters call the bands of any stack "Band 1" or "b1" and so on, whatever they hold.
    counted = not band_files and numbers == [str(i + 1) for i in range(len(bands))]
    unnumbered = not any(numbers) or (counted and "band" in names and not sensor_in(names))
    if not any(roles) and (
        unnumbered or (counted and not (named.numbering if named else not _painted(bands)))
    ):
        return _by_place(bands, named, sample)
    if unnumbered:
        return Roles(roles)
    known = [one for one in (named, telltale, sensor_in(folders)) if one and one.numbering]
    sensor, guessed = (known[0], False) if known else _by_numbers(bands, names)
    numbered = [sensor.roles.get(number or "") for number in numbers]
    if any(role != other for role, other in zip(roles, numbered, strict=True) if role in COLOURS):
        return Roles(roles)
    if counted and not any(roles) and "sr_" not in names:
        likely = SENSORS.values() if guessed else [sensor]
        others = common_orders(len(bands)) if guessed else sensor.orders(len(bands))
        usual = any(one.usual == len(bands) for one in likely)
        orders: list[Sequence[str | None]] = [*others, numbered] if usual else [numbered, *others]
        if others and (order := orders[spectra.likeliest(orders, sample())[0]]) != numbered:
            return Roles(order, None if guessed else sensor.name, True)
    told = set(COLOURS) <= set(roles)
    return Roles([a or b for a, b in zip(numbered, roles, strict=True)], sensor.name, guessed and not told)


def _role_in_words(name: str) -> str | None:
    words = re.sub(r"[\W_]+", " ", name.lower()).strip()
    found = (role for role, pattern in _WORDS.items() if re.search(rf"\b(?:{pattern})\b", words))
    return _INITIALS.get(words) or next(found, None)


def _nanometres_in(name: str) -> float:
    match = re.search(r"(\d+(?:\.\d+)?) ?(nm|nanomet|[uµμ]m|micromet)", name.lower())
    return float(match[1]) * (1 if match[2][0] == "n" else 1000) if match else 0


def _painted(bands: Sequence[Band]) -> bool:
    return set(COLOURS) <= {band.interpretation for band in bands}


def _by_numbers(bands: Sequence[Band], names: str) -> tuple[Sensor, bool]:
    """The likeliest satellite for band numbers that several have, and whether that is a guess."""
    numbers = {band_number(band.name) for band in bands}
    eight_bit = bands[0].dtype == "uint8"
    if "4" not in numbers:
        return SENSORS["Landsat 4-7"], True
    # Landsat is written "B04" too, but then has band 5, its near infrared, and seldom band 8, its pan.
    padded = re.search(r"b0\d", names) and ("5" not in numbers or numbers & {"8", "11"})
    if padded or ("8" in numbers and not numbers & {"1", "5"}):
        return SENSORS["Sentinel-2"], False
    if "1" not in numbers:
        return SENSORS["Landsat 8-9"], eight_bit
    return SENSORS["Landsat 4-7" if eight_bit or "6" not in numbers else "Landsat 8-9"], True


def _by_place(bands: Sequence[Band], sensor: Sensor | None, sample: Callable[[], np.ndarray]) -> Roles:
    """The roles of bands whose names say nothing."""
    count, eight_bit = len(bands), bands[0].dtype == "uint8"
    colours = [band.interpretation if band.interpretation in COLOURS else None for band in bands]
    # GDAL marks the first three of any 8-bit bands as red, green and blue, so that proves nothing.
    if count < 3 or (_painted(bands) and not (eight_bit and colours[:3] == list(COLOURS))):
        return Roles(colours if count >= 3 else [None] * count)
    orders = sensor.orders(count) if sensor else []
    if sensor and orders and not sensor.numbering:  # a vendor's own order
        return Roles(orders[0])
    if eight_bit and count <= 4:
        if spectra.is_colour_infrared(sample()):
            return Roles(["nir", "red", "green", "blue"][:count], guessed=True)
        if count == 3:
            return Roles(COLOURS)
        order = ["blue", "green", "red"] if spectra.is_blue_first(sample()) else COLOURS
        return Roles([*order, "nir"], guessed=True)
    if sensor and orders:
        return Roles(orders[spectra.likeliest(orders, sample())[0]], sensor.name, True)
    if orders := common_orders(count):
        best, borne_out = spectra.likeliest(orders, sample())
        if borne_out:
            return Roles(orders[best], guessed=True)
    return Roles([None] * count)


def find_rgb(bands: Sequence[Band], roles: Sequence[str | None]) -> tuple[tuple[int, ...], bool]:
    """Positions of red, green and blue, and whether they are only assumed."""
    for names in (roles, [band.interpretation for band in bands]):
        if set(COLOURS) <= set(names):
            chosen = tuple(names.index(colour) for colour in COLOURS)
            if all(roles[i] in (None, colour) for i, colour in zip(chosen, COLOURS, strict=True)):
                return chosen, False
    count, eight_bit = len(bands), bands[0].dtype == "uint8"
    if count < 3:
        return (0, 0, 0), count > 1
    if {"red", "green"} <= set(roles):  # no blue: green is the nearest thing
        return (roles.index("red"), roles.index("green"), roles.index("green")), True
    if count == 3 or (count == 4 and eight_bit):
        return (0, 1, 2), True
    # Full Landsat 8 and Sentinel-2 stacks start with a coastal band, most others with blue.
    return ((3, 2, 1) if count in (7, 8, 9, 11, 12, 13) and not eight_bit else (2, 1, 0)), True


def check_rgb(rgb: Sequence[int], numbers: Sequence[int | None], source: str) -> tuple[int, ...]:
    """Positions of the bands that the user chose by number."""
    typed = ",".join(map(str, rgb))
    if len(rgb) != 3:
        raise InputError(f"`rgb` {typed} must give three band numbers, such as 3,2,1.")
    for number in rgb:
        if number not in numbers:
            known = [n for n in numbers if n is not None]
            choice = ", ".join(map(str, known)) if len(known) < 20 else f"{known[0]} to {known[-1]}"
            raise InputError(f"`rgb` {typed}: {source} has no image band {number}. Choose among {choice}.")
    return tuple(numbers.index(number) for number in rgb)

"""When an image was taken, from its tags or its name."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

_YEAR = r"(?:19[3-9]\d|20\d\d)"
_CALENDAR = re.compile(rf"(?<!\d)({_YEAR})([-_.:/]?)(\d\d)\2(\d\d)(?:\d{{6}})?(?!\d)")
# HLS, MODIS, and Landsat's older scene names count the days of the year.
_DAY_OF_YEAR = re.compile(rf"(?:\.A?|_doy|^L[CEMOT]\d{{7}})({_YEAR})(\d{{3}})(?=T\d|[._]|[A-Z]{{3}}\d\d|$)")
_DAY_FIRST = re.compile(rf"(?<!\d)(\d\d)\.(\d\d)\.({_YEAR})(?!\d)")
_TAGS = re.compile(
    r"acquisition_?(date|time|datetime)|(date_)?acquired|sensing_(time|date|start)|product_start_time|"
    r"datatake_1_datatake_sensing_start|time_coverage_start|(start_)?datetime|(image_|imaging_)?date|time"
)


def date_in(text: str) -> date | None:
    """The first date in a name or a tag."""
    found = [(year, month, day) for year, _, month, day in _CALENDAR.findall(text)]
    for parts in found + [parts[::-1] for parts in _DAY_FIRST.findall(text)]:
        with suppress(ValueError):
            return date(*map(int, parts))
    for year, day in _DAY_OF_YEAR.findall(text):
        if 1 <= int(day) <= 366:
            return date(int(year), 1, 1) + timedelta(int(day) - 1)
    return None


def years_in(name: str) -> list[str]:
    return re.findall(rf"(?<!\d){_YEAR}(?!\d)", name)


def tagged_date(tags: Mapping[str, str]) -> date | None:
    """The date of acquisition among lower-case tags."""
    for key, value in tags.items():
        if _TAGS.fullmatch(key.replace(" ", "_")) and (found := date_in(value)):
            return found
    if re.fullmatch(r"\d{11,13}", start := tags.get("system:time_start", "")):  # Earth Engine's milliseconds
        return datetime.fromtimestamp(int(start) / 1000, UTC).date()
    return None


def counted_date(value: str, units: str) -> date | None:
    """A time as NetCDF and Zarr count it, such as 18797 "days since 1970-01-01"."""
    match = re.match(r"(day|hour|minute|second|millisecond|microsecond)s? since (.+)", units.strip())
    if match and (start := re.match(r"(\d+)-(\d+)-(\d+)(?:[ T](\d+):(\d+))?", match[2])):
        with suppress(ValueError, OverflowError):
            year, month, day, hour, minute = map(int, start.groups("0"))
            since = timedelta(**{f"{match[1]}s": float(value)})
            return (datetime(year, month, day, hour, minute) + since).date()
    return None

"""From whatever was given as scenes or layers to dated deliveries."""

import datetime
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rsgeo.core.errors import InputError
from rsgeo.scene.delivery import Delivery, Failure
from rsgeo.scene.io.discovery import Finder
from rsgeo.scene.memory import in_memory, listed
from rsgeo.scene.sensors.dates import date_in


def find_deliveries(
    inputs: Any, role: str, ignore: Sequence[Path] = (), *, bands: bool = True
) -> tuple[list[Delivery], list[Failure]]:
    """The images in the order given, and those that cannot be read. `role` is their name in messages."""
    given = listed(inputs)
    paths = {i: one for i, one in enumerate(given) if isinstance(one, str)}
    for path in paths.values():
        # An empty path would be the working folder, with every image beneath it.
        if not path or "\0" in path or ("://" not in path and max(map(len, re.split(r"[/\\]", path))) > 255):
            raise InputError(f"{role} is given as {path[:60]!r}, which is not a path.")
    paths = {i: str(Path(one).expanduser()) if one.startswith("~") else one for i, one in paths.items()}
    position = {path: i for i, path in reversed(paths.items())}
    found = [
        (position[path], one) for path, one in Finder(list(paths.values()), ignore, bands=bands).deliveries()
    ]
    found += [(i, image) for i, one in enumerate(given) if i not in paths for image in in_memory(one, role)]
    ordered = [one for _, one in sorted(found, key=lambda pair: pair[0])]
    deliveries = [one for one in ordered if isinstance(one, Delivery)]
    return with_dates(deliveries, _folder_date), [one for one in ordered if isinstance(one, Failure)]


def with_dates(
    deliveries: Sequence[Delivery], hint: Callable[[Delivery], datetime.date | None]
) -> list[Delivery]:
    """Date the undated by a weak hint, if it tells them apart. Alone, it may be the day of the download."""
    dates = [delivery.date or hint(delivery) for delivery in deliveries]
    if len(set(dates) - {None}) < 2:
        return list(deliveries)
    return [replace(delivery, date=date) for delivery, date in zip(deliveries, dates, strict=True)]


def _folder_date(delivery: Delivery) -> datetime.date | None:
    return date_in(delivery.folder.resolve().name) if delivery.folder else None


def file_date(delivery: Delivery) -> datetime.date | None:
    """TIFF's own date tag, which some products set to the acquisition and most programs to the export."""
    return date_in(delivery.rasters[0].header.tags.get("tifftag_datetime", ""))

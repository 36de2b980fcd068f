"""Dates that are stored as the bands of one raster, as Earth Engine's toBands() writes them."""

import re
from collections import defaultdict
from dataclasses import replace

from rsgeo.scene.delivery import Delivery
from rsgeo.scene.raster import Subset
from rsgeo.scene.sensors.bands import names_a_band
from rsgeo.scene.sensors.catalog import sensor_in
from rsgeo.scene.sensors.dates import date_in

# Dates, each with any time of day, and then any Sentinel-2 tile.
_STAMP = re.compile(r"(?:(?<!\d)\d{4}([-_./]?)[01]\d\1\d\d(?!\d)(?:T[\d:]+Z?)?_?)+(?:T\d\d[A-Z]{3})?")


def split_dates(delivery: Delivery) -> list[Delivery]:
    """A delivery for each image that the names of the bands tell apart. An undated band goes with each."""
    raster = delivery.rasters[0]
    names = [band.name for band in raster.header.bands]
    images: dict[str, dict[int, str]] = defaultdict(dict)
    dated = any(map(date_in, names))
    for i, name in enumerate(names):
        image, band = _without_stamp(name) if dated else name.partition("_")[::2]
        images[image][i] = band
    shared = images.pop("", {})
    # With no dates, as in "0_B4" and "1_B4", only the same bands over again show several images.
    layouts = {tuple(bands.values()) for bands in images.values()}
    if len(images) < 2 or not (dated or (len(layouts) == 1 and sum(map(names_a_band, layouts.pop())) > 2)):
        return [delivery]
    return [
        replace(
            delivery,
            name=f"{delivery.name}_{date_in(image) or image}",
            source=f"{delivery.source} ({date_in(image) or image})",
            rasters=(Subset(raster, bands | shared),),
            product=f"{image}/{delivery.product}",
            date=date_in(image),
            stacked=True,
        )
        for image, bands in images.items()
    ]


def _without_stamp(name: str) -> tuple[str, str]:
    """The part of a band's name that tells its image, and the rest."""
    stamp = next((match for match in _STAMP.finditer(name) if date_in(match[0])), None)
    if stamp is None:
        return str(date_in(name) or ""), name
    start = 0 if sensor_in(name[: stamp.start()]) and not names_a_band(name[: stamp.end()]) else stamp.start()
    return name[start : stamp.end()].rstrip("_"), (name[:start] + name[stamp.end() :]).strip("_-. ")

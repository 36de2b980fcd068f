"""Work out from a delivery's headers which bands to read, on which grid, and in which order."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.scene.delivery import Delivery
from rsgeo.scene.io.embeddings import dequantised, is_embedding
from rsgeo.scene.raster import Coloured, Raster, finest
from rsgeo.scene.resampling import on_grid
from rsgeo.scene.sampling import glimpse, scattered_tiles
from rsgeo.scene.sensors import bands as naming
from rsgeo.scene.sensors.catalog import COLOURS, ROLES, UNHELPFUL
from rsgeo.scene.sensors.clouds import Clouds, clouds_in, is_ancillary, quality_in
from rsgeo.scene.stack import Channel, Stack

logger = logging.getLogger(__name__)


def assemble(delivery: Delivery, rgb: Sequence[int] | None) -> Stack:
    """The stack of a delivery. `rgb` counts bands from 1, or by their own numbers in band files."""
    source, channels = delivery.source, _channels(delivery)
    bands = [channel.band for channel in channels]
    sample = cache(lambda: glimpse(_stacked(channels, delivery.grid)))
    if is_embedding(bands, sample):
        named = [_renamed(channel, channel.band.name or f"band{channel.index + 1}") for channel in channels]
        return replace(_stacked(named, delivery.grid), rgb=(0, 1, 2), rgb_numbers=(1, 2, 3), kind="embedding")
    found = naming.identify(bands, delivery.product, delivery.folders, delivery.numbered, sample)
    roles, sensor, numbers = list(found.names), found.sensor, _numbers(channels, bool(delivery.bands))
    usual, assumed = naming.find_rgb(bands, roles)
    if rgb is not None and not delivery.rasters[0].header.palette:
        shown = naming.check_rgb(rgb, numbers, source)
        unsure = found.guessed or not any(band.name for band in bands)
        if unsure and shown != usual:
            roles, sensor = [None] * len(roles), None
    else:
        shown = usual
        if assumed or found.guessed:
            reason = (
                ", as its first is near infrared"
                if roles[0] == "nir"
                else f" as on {sensor}"
                if sensor
                else ""
            )
            logger.warning(
                "%s does not say which bands are red, green and blue. Assuming %s; if not, pass `rgb`.",
                source,
                ",".join(str(numbers[i]) for i in shown) + reason,
            )
    if not any(role in COLOURS for role in roles) and len(set(shown)) == 3:
        for i, colour in zip(shown, COLOURS, strict=True):
            roles[i] = roles[i] or colour

    kept = [i for i, role in enumerate(roles) if i in shown or not sensor or role not in UNHELPFUL]
    kept.sort(key=lambda i: ROLES.index(roles[i] or "") if roles[i] else len(ROLES))
    grid = finest(channels[i].raster for i in shown)
    ordered = [_renamed(channels[i], roles[i] or bands[i].name or f"band{numbers[i]}") for i in kept]
    if delivery.numbered and sensor and not found.guessed:  # as both Landsat and Sentinel-2 specify
        for i, one in enumerate(ordered):
            if one.band.nodata is None and one.band.dtype == "uint16":
                ordered[i] = replace(one, band=replace(one.band, nodata=0))
    if grid.crs is None:
        logger.warning(
            "%s has no coordinate system, so its map has none and areas are in pixels. "
            "Assign one (gdal_edit -a_srs), or orthorectify it, to get true areas.",
            source,
        )
    return replace(
        _stacked(ordered, grid),
        rgb=tuple(kept.index(i) for i in shown),
        rgb_numbers=tuple(numbers[i] or i + 1 for i in shown),
        sensor=sensor,
        guessed=assumed or found.guessed or not any(band.name for band in bands),
        photo=len(bands) <= 4 and not sensor and all(b.dtype == "uint8" and b.scale == 1 for b in bands),
    )


def find_clouds(delivery: Delivery, grid: Grid) -> tuple[Clouds, ...]:
    """The delivery's quality bands on the scene's grid: one among its own bands, or those beside it."""
    if delivery.cloud_error:
        raise InputError(f"{delivery.cloud_error} To map without this quality file, pass `keep_clouds`.")
    checked = (clouds.checked() for clouds in clouds_in(delivery.rasters[0]) or delivery.clouds)
    return tuple(replace(clouds, raster=on_grid(clouds.raster, grid)) for clouds in checked if clouds)


def _channels(delivery: Delivery) -> list[Channel]:
    """The bands that describe the ground, without alpha, quality and bad bands. A palette gives three."""
    channels = []
    for position, stored in enumerate(delivery.rasters):
        raster = Coloured(stored) if stored.header.palette else dequantised(stored)
        bands, alpha = raster.header.bands, _alpha_band(raster)
        if delivery.bands:  # the file's name wins over a description such as "Band 1"
            name = delivery.bands[position]
            name = name if naming.split_file_name(name) or not bands[0].name else bands[0].name
            # "band4.tif" is the product's own band 4, unlike a stack's "Band 4".
            name = name.lower().replace("band", "b") if delivery.numbered else name
            channels.append(Channel(replace(bands[0], name=name), raster, 0, alpha))
        elif len(stored.header.bands) > 1:
            usable = (i for i, band in enumerate(bands) if not (band.bad or is_ancillary(band.name)))
            channels += [Channel(bands[i], raster, i, alpha) for i in usable if i != alpha]
        else:
            channels += [Channel(band, raster, i) for i, band in enumerate(bands)]
    first = delivery.rasters[0]
    flags = quality_in(delivery.name) or quality_in(first.header.bands[0].name)
    if not channels or (flags and not delivery.bands and flags.count == len(first.header.bands)):
        raise InputError(f"{delivery.source} holds only quality bands. Pass the image itself.")
    return channels


def _renamed(channel: Channel, name: str) -> Channel:
    return replace(channel, band=replace(channel.band, name=name))


def _alpha_band(raster: Raster) -> int | None:
    """The last band if it holds transparency.

    Its tag cannot be trusted either way: GDAL calls any fourth 8-bit band alpha, near infrared included.
    Transparency is at its full value nearly wherever it is not 0, and no measurement is.
    """
    last = len(raster.header.bands) - 1
    band = raster.header.bands[last]
    declared = band.interpretation == "alpha"
    if last and band.name.lower() in ("alpha", "datamask"):
        return last
    if not last or not (declared or (last in (1, 3) and not band.name)):
        return None
    seen: list[np.ndarray] = []
    for batch in scattered_tiles(raster.header.grid, first=8):
        tiles = (raster.read([last], window)[0] for window in batch if not raster.is_unwritten(window))
        seen += [tile[tile > 0][::7] for tile in tiles if (tile > 0).any()]
        if len(seen) >= 4:
            break
    if not seen:
        return last if declared else None
    values = np.concatenate(seen)
    share = np.mean(values == values.max())
    return last if (share > 0.5 if declared else share > 0.9 and values.max() in (1, 255, 65535)) else None


def _numbers(channels: Sequence[Channel], band_files: bool) -> list[int | None]:
    """What `rgb` calls each band."""
    if not band_files:
        return [channel.index + 1 for channel in channels]
    numbers = [naming.band_number(channel.band.name) for channel in channels]
    if all(numbers):
        return [int(number) if number and number.isdigit() else None for number in numbers]
    return list(range(1, len(channels) + 1))


def _stacked(channels: Sequence[Channel], grid: Grid) -> Stack:
    """Channels on one grid. Band files of another resolution or extent are resampled."""
    placed = {}
    for raster in {channel.raster for channel in channels}:
        own = raster.header.grid
        left, top = ~grid.transform @ (own.transform @ (0, 0))
        right, bottom = ~grid.transform @ (own.transform @ (own.width, own.height))
        shifts = left / grid.width, top / grid.height, right / grid.width - 1, bottom / grid.height - 1
        if own != grid and (own.crs != grid.crs or grid.crs is None or math.hypot(*shifts) > 0.5):
            raise InputError(
                f"{raster} is named like a band of this scene but does not cover the same "
                "ground in the same coordinate system. Pass only the band files of one product."
            )
        placed[raster] = on_grid(raster, grid)
    return Stack(grid, tuple(replace(channel, raster=placed[channel.raster]) for channel in channels))

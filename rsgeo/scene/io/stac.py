"""STAC items as scenes: each item is one date, and its assets are its bands."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from rsgeo.core.errors import InputError
from rsgeo.scene.delivery import Delivery
from rsgeo.scene.io.gdal import RasterFile
from rsgeo.scene.io.variables import from_variables
from rsgeo.scene.locations import local_file, public_path
from rsgeo.scene.sensors.bands import names_a_band
from rsgeo.scene.sensors.catalog import PREVIEW, product_text
from rsgeo.scene.sensors.clouds import quality_in
from rsgeo.scene.sensors.dates import tagged_date


def is_stac(given: object) -> bool:
    """Whether it is an Item or ItemCollection of pystac, or the dictionary of one."""
    if isinstance(given, dict):
        first = (
            given["features"][0] if isinstance(given.get("features"), list) and given["features"] else given
        )
        return isinstance(first, dict) and "assets" in first
    return type(given).__module__.startswith("pystac.item")


def open_stac(bare: Delivery, path: Path) -> list[Delivery]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as STAC items ({error}).") from None
    if not is_stac(content):
        raise InputError(f"{path} holds no STAC items. Pass an image.")
    return from_stac(content, replace(bare, metadata=(path.absolute(),)))


def from_stac(given: Any, bare: Delivery | None = None) -> list[Delivery]:
    """A delivery for each item, the earliest first."""
    content = given if isinstance(given, dict) else given.to_dict(transform_hrefs=False)
    try:
        found = [_item(item, bare or Delivery("", "", ())) for item in content.get("features", [content])]
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"A STAC item lacks its id, properties or assets ({error}).") from None
    return sorted(found, key=lambda delivery: str(delivery.date))


def _item(item: dict[str, Any], bare: Delivery) -> Delivery:
    """Its scales and offsets are not used: Earth Search states Sentinel-2's offset where it was taken off."""
    tags = {key.lower(): str(value) for key, value in item["properties"].items()}
    name, paths = Path(item["id"]).name, {key: one["href"] for key, one in item["assets"].items()}
    suffixes = {
        key: public_path(path).suffix.lower()[:4] for key, path in paths.items() if not PREVIEW.search(key)
    }
    # Some catalogues list each band twice, as a GeoTIFF and as the JPEG 2000 that it was made from.
    keys = [
        key
        for key, suffix in suffixes.items()
        if suffix == (".tif" if ".tif" in suffixes.values() else ".jp2")
    ]
    if sum(map(names_a_band, keys)) > 1:
        keys = [key for key in keys if names_a_band(key) or quality_in(key)]
    elif keys[1:]:
        keys = [key for key in keys if key != "visual"]
    if not keys:
        raise InputError(f"The STAC item {name} has no GeoTIFF or JPEG 2000 among its assets.")
    own = next((link["href"] for link in item.get("links", ()) if link["rel"] == "self"), "")
    folder = bare.folder or Path(own).parent  # where relative paths start
    rasters = {key: RasterFile(folder / paths[key] if local_file(paths[key]) else paths[key]) for key in keys}
    described = replace(
        bare, name=name, source=name, product=product_text(tags, name), date=tagged_date(tags)
    )
    return from_variables(described, rasters)

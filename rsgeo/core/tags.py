"""The metadata by which a map's files describe themselves."""

import json
import sys
from collections.abc import Mapping
from typing import Any

import rasterio

from rsgeo.core.legend import LandClass, Legend, nodata_of
from rsgeo.core.version import VERSION

FORMAT = 2
"""The newest map format. Only a map with a class of code 0, and so another nodata value, needs it."""
LIBRARIES = ("numpy", "onnxruntime", "open_clip", "rasterio", "timm", "torch")


def hex_colour(colour: tuple[int, int, int]) -> str:
    return "#" + bytes(colour).hex()


def map_tags(legend: Legend, settings: Mapping[str, Any]) -> dict[str, str]:
    """Values are ASCII JSON, which survives TIFF tags, XML and SQLite whatever the names hold."""
    entries = [
        {"name": c.name, "code": int(c.code), "colour": hex_colour(c.colour), "descriptions": c.descriptions}
        | {key: value for key in ("group", "aliases") if (value := getattr(c, key))}
        for c in legend
    ]
    versions = {"rsgeo": VERSION, "gdal": rasterio.__gdal_version__}
    versions.update((name, sys.modules[name].__version__) for name in LIBRARIES if name in sys.modules)
    return {
        "RSGEO_FORMAT": str(FORMAT if nodata_of(legend) else 1),
        "RSGEO_LEGEND": json.dumps(entries),
        "RSGEO_SETTINGS": json.dumps(settings, default=str),
        "RSGEO_VERSIONS": json.dumps(versions),
    }


def tagged_legend(tags: Mapping[str, str]) -> Legend:
    legend = []
    for entry in json.loads(tags["RSGEO_LEGEND"]):
        red, green, blue = bytes.fromhex(entry["colour"][1:])
        texts = tuple(entry["descriptions"]), entry.get("group", ""), tuple(entry.get("aliases", ()))
        legend.append(LandClass(entry["name"], int(entry["code"]), (red, green, blue), *texts))
    return tuple(legend)

"""What a map is delivered as: GeoTIFFs, a GeoPackage and a picture, or arrays in memory."""

from rsgeo.products.areas import ClassArea, check_min_area
from rsgeo.products.maps import MapWriter
from rsgeo.products.overrides import burn_overrides
from rsgeo.products.paths import MapPaths, check_outputs
from rsgeo.products.previous import read_run
from rsgeo.products.view import View

__all__ = [
    "ClassArea",
    "MapPaths",
    "MapWriter",
    "View",
    "burn_overrides",
    "check_min_area",
    "check_outputs",
    "read_run",
]

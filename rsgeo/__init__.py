"""Land-cover maps from a georeferenced image, class names and a few clicked examples."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rsgeo.core.errors import InputError, ModelError, OutputError, RsgeoError
from rsgeo.core.version import VERSION

if TYPE_CHECKING:
    from rsgeo.accuracy import Assessment, assess, sample
    from rsgeo.change import map_change
    from rsgeo.core.mapfile import read_map
    from rsgeo.mapper import Mapper, map_scene
    from rsgeo.products.regrouping import regroup
    from rsgeo.products.results import MapResult
    from rsgeo.products.zonal import zones

__version__ = VERSION
__all__ = [
    "Assessment",
    "InputError",
    "MapResult",
    "Mapper",
    "ModelError",
    "OutputError",
    "RsgeoError",
    "assess",
    "map_change",
    "map_scene",
    "read_map",
    "regroup",
    "sample",
    "zones",
]

# Imported on first use, so that `rsgeo --help` is instant.
_MODULES = {
    "Assessment": "rsgeo.accuracy",
    "MapResult": "rsgeo.products.results",
    "Mapper": "rsgeo.mapper",
    "assess": "rsgeo.accuracy",
    "map_change": "rsgeo.change",
    "map_scene": "rsgeo.mapper",
    "read_map": "rsgeo.core.mapfile",
    "regroup": "rsgeo.products.regrouping",
    "sample": "rsgeo.accuracy",
    "zones": "rsgeo.products.zonal",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'rsgeo' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)

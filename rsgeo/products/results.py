"""What `map_scene` and `map_change` return."""

from dataclasses import dataclass
from pathlib import Path

from rsgeo.core.legend import Legend
from rsgeo.products import ClassArea, MapPaths
from rsgeo.scene import Failure


@dataclass(frozen=True)
class SceneMap:
    scene: str
    paths: MapPaths
    areas: list[ClassArea]


@dataclass(frozen=True)
class ShotCounts:
    """Labels `used` and `unused`, shots `picked` by the model, and used labels that are `doubtful`."""

    used: int
    unused: int
    picked: int
    doubtful: int


@dataclass(frozen=True)
class MapResult:
    """A map for each scene that could be read, and a failure for each that could not."""

    maps: list[SceneMap]
    failures: list[Failure]
    legend: Legend
    shots: ShotCounts


@dataclass(frozen=True)
class ChangeResult(MapResult):
    """`maps` are the earlier map, the later map and the change. `table` is the from-to CSV file."""

    table: Path

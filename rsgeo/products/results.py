"""What `map_scene` and `map_change` return."""

from dataclasses import dataclass, field
from pathlib import Path

from rsgeo.core.legend import Legend
from rsgeo.products import ClassArea, MapPaths
from rsgeo.scene import Failure


@dataclass(frozen=True)
class SceneMap:
    """`groups` holds the areas of the legend's groups, if it has any. A `skipped` map was current already."""

    scene: str
    paths: MapPaths
    areas: list[ClassArea]
    groups: list[ClassArea] = field(default_factory=list)
    skipped: bool = False


@dataclass(frozen=True)
class ShotCounts:
    """Labels `used` and `unused`, shots `picked` by the model, and used labels that are `doubtful`."""

    used: int
    unused: int
    picked: int
    doubtful: int


@dataclass(frozen=True)
class MapResult:
    """A map for each scene that could be read, and a failure for each that could not.

    `totals` is the CSV file that sums the areas of several maps.
    """

    maps: list[SceneMap]
    failures: list[Failure]
    legend: Legend
    shots: ShotCounts
    totals: Path | None = field(default=None, kw_only=True)

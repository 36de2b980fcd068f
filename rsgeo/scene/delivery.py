"""The rasters of one scene, with what came with them."""

import datetime
from dataclasses import dataclass
from pathlib import Path

from rasterio.windows import Window

from rsgeo.core.grid import Grid
from rsgeo.scene.raster import Raster, finest
from rsgeo.scene.sensors.clouds import Clouds


@dataclass(frozen=True)
class Failure:
    """A scene that could not be opened, and why. Neither holds credentials."""

    source: str
    error: str
    stacked: bool = False  # as for a `Scene`


class Empty(Failure):
    """A scene that is sound, but shows no ground. Other dates can stand in for it."""


class Overcast(Empty):
    """A scene that is all cloud."""


@dataclass(frozen=True)
class Part:
    """One image as it was given, and the window of its scene that it fills. A mosaic has one a tile."""

    name: str
    source: str  # for messages
    folder: Path | None
    locations: tuple[str, ...]  # absolute paths, or URLs without credentials, that open it again
    window: Window


@dataclass(frozen=True, eq=False)
class Delivery:
    """One raster, or one for each band, whose names are then in `bands`."""

    name: str
    source: str
    rasters: tuple[Raster, ...]
    bands: tuple[str, ...] = ()
    folder: Path | None = None
    locations: tuple[str, ...] = ()
    product: str = ""  # its own tags and names, as `product_text` joins them
    folders: str = ""  # the names of the folders around its band files, the nearest first, between slashes
    date: datetime.date | None = None
    clouds: tuple[Clouds, ...] = ()  # from quality bands outside `rasters`
    cloud_error: str = ""  # why its quality file cannot be read
    metadata: tuple[Path, ...] = ()  # the files that were read besides the rasters
    calibrated: bool = False  # whether the product's metadata gave the scales and offsets
    numbered: bool = False  # whether a name such as "band4" is the product's own band 4
    found: bool = False  # in a folder, not named by the user
    stacked: bool = False  # one of several dates that were stored as the bands of one raster
    tiles: tuple[Part, ...] = ()

    @property
    def grid(self) -> Grid:
        return finest(self.rasters)

    @property
    def files(self) -> tuple[Path, ...]:
        rasters = self.rasters + tuple(clouds.raster for clouds in self.clouds)
        return (*(file for raster in rasters for file in raster.files), *self.metadata)

    def part(self, window: Window) -> Part:
        return Part(self.name, self.source, self.folder, self.locations, window)

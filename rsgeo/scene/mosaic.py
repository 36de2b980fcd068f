"""Join the tiles of one image, so that they read as the single file would."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

import numpy as np
import shapely
from rasterio.windows import Window, union

from rsgeo.core.grid import Grid, overlap, thinned_shape
from rsgeo.core.windows import grown, moved
from rsgeo.scene.delivery import Delivery
from rsgeo.scene.io.headers import MAX_PIXELS, MAX_SIDE
from rsgeo.scene.raster import Band, Pixels, Raster, View, is_number
from rsgeo.scene.resampling import on_grid
from rsgeo.scene.sensors.clouds import Clouds
from rsgeo.scene.sensors.dates import years_in

_MISALIGNED = 0.02  # pixels
_REPEAT = 0.8  # images that share more of the smaller one show one place twice
_COMPARED = 24  # overlaps whose pixels are compared
_PATCH = 48
_LATTICES = 32


class Mosaic(Raster):
    """Rasters with the same bands, each filling a window of one grid. The first with data wins."""

    def __init__(self, grid: Grid, tiles: Sequence[Raster], windows: Sequence[Window]) -> None:
        self.tiles, self.windows = tiles, windows
        self.location, self.header = tiles[0].location, replace(tiles[0].header, grid=grid)
        self.files = tuple(file for tile in tiles for file in tile.files)
        self._ranges = np.array([window.toranges() for window in windows])

    def _meeting(self, window: Window, step: int = 1) -> list[tuple[Raster, Window, tuple[slice, slice]]]:
        start, stop = np.transpose(window.toranges())
        meets = (self._ranges[..., 0] < stop) & (self._ranges[..., 1] > start)
        near = np.flatnonzero(meets.all(axis=1)).tolist()
        return [(self.tiles[i], *found) for i in near if (found := overlap(window, self.windows[i], step))]

    def read(self, indexes: Sequence[int], window: Window, step: int = 1) -> Pixels:
        shape, band = thinned_shape(window, step), self.header.bands[indexes[0]]
        values, inside = np.zeros((len(indexes), *shape), band.dtype), np.zeros(shape, bool)
        for tile, area, at in self._meeting(window, step):
            stored, present = tile.read(indexes, area, step)
            take: np.ndarray | bool = True if present is None else present
            if inside[at].any():  # an overlap, where a tile's nodata or black border gives way
                take = take & ~(inside[at] & _has_data(values[:, *at], band).any(axis=0))
            np.copyto(values[:, *at], stored, where=take)
            inside[at] |= take
        return values, inside

    def is_unwritten(self, window: Window) -> bool:
        return all(tile.is_unwritten(area) for tile, area, _ in self._meeting(window))

    def reaches(self, window: Window) -> bool:
        return bool(self._meeting(window))


def _has_data(values: np.ndarray, band: Band) -> np.ndarray:
    return (values != 0) & is_number(values) & ~band.is_nodata(values)


def join_tiles(deliveries: Sequence[Delivery]) -> list[Delivery]:
    """The deliveries in their order, with the tiles of each image as one, in the place of the first."""
    if len(deliveries) < 2:
        return list(deliveries)
    position = {delivery: i for i, delivery in enumerate(deliveries)}
    images = [
        image
        for alike in _grouped(deliveries, _signature)
        for aligned in _aligned(alike)
        for image in _images(aligned)
    ]
    images.sort(key=lambda tiles: position[tiles[0]])
    return [_joined(tiles) if len(tiles) > 1 else tiles[0] for tiles in images]


def _grouped(deliveries: Sequence[Delivery], key: Callable[[Delivery], Hashable]) -> list[list[Delivery]]:
    groups = defaultdict(list)
    for delivery in deliveries:
        groups[key(delivery)].append(delivery)
    return list(groups.values())


def _signature(delivery: Delivery) -> Hashable:
    """Equal for images with the same bands and date."""
    if delivery.grid.is_picture:
        return delivery
    bands = tuple((repr(raster.header.bands), raster.header.palette) for raster in delivery.rasters)
    return bands, delivery.bands, delivery.date


def _aligned(deliveries: Sequence[Delivery]) -> list[dict[Delivery, Window]]:
    """Sets of images whose pixels lie on one lattice, with the window of each on the first one's grid."""
    lattices: list[tuple[Grid, dict[Delivery, Window]]] = []
    for delivery in deliveries:
        grid = delivery.grid
        corners = np.array([(0, grid.width, 0), (0, 0, grid.height)])
        for first, windows in lattices[:_LATTICES]:
            shifts = np.array((~first.transform @ grid.transform) @ tuple(corners)) - corners
            left, top = np.rint(shifts[:, 0]).astype(int).tolist()
            if np.abs(shifts.T - (left, top)).max() < _MISALIGNED and grid.crs == first.crs:
                windows[delivery] = Window(left, top, grid.width, grid.height)
                break
        else:
            # Only the latest lattices are tried, so that thousands of unrelated images take linear time.
            lattices.insert(0, (grid, {delivery: grid.window}))
    return [windows for _, windows in lattices]


def _images(windows: dict[Delivery, Window], split: int = 0) -> list[list[Delivery]]:
    """The sets of tiles that touch. A set that shows some ground twice is split by folder, then by name."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    tiles = list(windows)
    (top, left), (bottom, right) = np.array([window.toranges() for window in windows.values()]).T
    boxes = shapely.box(left, top, right, bottom)
    first, second = shapely.STRtree(boxes).query(boxes)
    first, second = first[first < second], second[first < second]
    shared = shapely.area(shapely.intersection(boxes[first], boxes[second]))
    shared /= np.minimum(shapely.area(boxes[first]), shapely.area(boxes[second]))
    _, labels = connected_components(coo_array((first >= 0, (first, second)), (len(tiles),) * 2))
    images = []
    for label in np.unique(labels):
        members = [tiles[i] for i in np.flatnonzero(labels == label)]
        pairs = np.flatnonzero((labels[first] == label) & (shared > 0))
        compared = pairs[:: len(pairs) // _COMPARED + 1] if members[0].date is None else pairs[:0]
        whole = union(*(windows[tile] for tile in members))
        if len(members) == 1 or (
            max(whole.width, whole.height) <= MAX_SIDE
            and whole.width * whole.height <= MAX_PIXELS
            and not (shared[pairs] > _REPEAT).any()
            and all(_agree(tiles[first[i]], tiles[second[i]], windows) for i in compared)
        ):
            images.append(members)
        elif split == len(_SERIES):
            images += [[tile] for tile in members]
        else:
            for series in _grouped(members, _SERIES[split]):
                images += _images({tile: windows[tile] for tile in series}, split + 1)
    return images


_SERIES: tuple[Callable[[Delivery], Hashable], ...] = (
    lambda tile: tile.folder,
    lambda tile: (re.sub(r"\d+", "", tile.name), *years_in(tile.name)),
)


def _agree(first: Delivery, second: Delivery, windows: dict[Delivery, Window]) -> bool:
    """Whether two undated images hold the same values in the middle of their overlap."""
    shared = windows[first].intersection(windows[second])
    (top, bottom), (left, right) = shared.toranges()
    middle = grown(Window((left + right) // 2, (top + bottom) // 2, 0, 0), _PATCH // 2).intersection(shared)
    patches = np.full((2, *thinned_shape(middle, 1)), np.nan)
    for tile, patch in zip((first, second), patches, strict=True):
        raster, corner = on_grid(tile.rasters[0], tile.grid), windows[tile]
        (values,), _ = raster.read([0], moved(middle, -corner.row_off, -corner.col_off))
        np.copyto(patch, values, where=_has_data(values, raster.header.bands[0]))
    one, other = patches[:, ~np.isnan(patches).any(axis=0)]
    tolerance = 0.05 if first.rasters[0].header.lossy else 0.005
    return not one.size or bool(np.median(np.abs(one - other)) <= tolerance * np.median(np.abs(one)))


def _joined(tiles: Sequence[Delivery]) -> Delivery:
    first = tiles[0]
    corners = np.rint([~first.grid.transform @ (tile.grid.transform @ (0, 0)) for tile in tiles]).astype(int)
    origin = corners.min(axis=0)
    windows = [
        Window(left, top, tile.grid.width, tile.grid.height)
        for (left, top), tile in zip((corners - origin).tolist(), tiles, strict=True)
    ]
    whole = union(*windows)
    grid = first.grid.crop(Window(*origin.tolist(), whole.width, whole.height))
    rasters = tuple(
        Mosaic(grid, [on_grid(tile.rasters[i], tile.grid) for tile in tiles], windows)
        for i in range(len(first.rasters))
    )
    flagged = defaultdict(list)
    for tile, window in zip(tiles, windows, strict=True):
        for clouds in tile.clouds:
            # Where one tile's quality band has no data, the next one's counts.
            bands = tuple(replace(band, nodata=clouds.quality.fill) for band in clouds.raster.header.bands)
            raster = View(clouds.raster, replace(clouds.raster.header, bands=bands))
            flagged[clouds.indexes, clouds.quality].append((on_grid(raster, tile.grid), window))
    shared = os.path.commonprefix([tile.name for tile in tiles]).strip("_-. ")  # noqa: RUF071 (names, not paths)
    return replace(
        first,
        name=shared or (first.folder and first.folder.resolve().name) or first.name,
        source=f"{first.source} and {len(tiles) - 1:,} more tile{'s' * (len(tiles) > 2)}",
        rasters=rasters,
        locations=tuple(location for tile in tiles for location in tile.locations),
        clouds=tuple(Clouds(Mosaic(grid, *zip(*pairs, strict=True)), *key) for key, pairs in flagged.items()),
        cloud_error=max(tile.cloud_error for tile in tiles),
        metadata=tuple(file for tile in tiles for file in tile.metadata),
        tiles=tuple(tile.part(window) for tile, window in zip(tiles, windows, strict=True)),
    )

"""Gathers the pictures of a report: the map, its image, its confidence and its shots."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from PIL import Image, ImageDraw, ImageOps
from rasterio.windows import Window

from rsgeo import progress
from rsgeo.accuracy.mapped import Mapped
from rsgeo.accuracy.mapset import MapSet
from rsgeo.accuracy.report import Confidence, Report, Thumbnail
from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.core.legend import NO_CLASS
from rsgeo.core.mapfile import open_raster
from rsgeo.core.pictures import read_image
from rsgeo.labels.rasters import is_sample
from rsgeo.products.geotiff import CONFIDENCE_NODATA
from rsgeo.products.overview import NOTHING, Overview, upright
from rsgeo.scene import Scene, open_scenes
from rsgeo.vectors import in_pixels

log = logging.getLogger(__name__)

MOST_THUMBNAILS = 1000
THUMBNAIL = 112
GALLERY_SIDE = 320
SMALLEST_VIEW, LARGEST_VIEW = 56, 1024
"""Sides, in the scene's pixels, of the ground that a thumbnail shows."""


@dataclass(frozen=True)
class Imagery:
    """A scene, and the column and row in it at which the map starts."""

    scene: Scene
    left: int
    top: int

    @property
    def frame(self) -> shapely.Polygon:
        """The scene's edge, in the map's pixels."""
        grid = self.scene.grid
        return shapely.box(-self.left, -self.top, grid.width - self.left, grid.height - self.top)

    def read(self, window: Window, step: int = 1) -> np.ndarray:
        left, top, width, height = window.flatten()
        block = self.scene.read(Window(left + self.left, top + self.top, width, height), step)
        return np.where(block.valid[..., None], block.rgb, NOTHING)


def _open_image(mapped: Mapped, given: Sequence[str | Path]) -> Imagery | None:
    """The given image, or else the one that the map names if that is still in its place or beside the map."""
    if given:
        return _open_under(mapped, given)
    # A map may come from anyone, so no address in its tags is ever contacted.
    named = [Path(source) for source in mapped.file.settings.get("scene", ())]
    moved = [path if path.exists() else mapped.path.parent / path.name for path in named]
    try:
        return _open_under(mapped, [path for path in moved if path.exists()])
    except InputError:
        log.warning("The report shows no image, since the map's own was not found. Pass it with `image`.")
        return None


def _open_under(mapped: Mapped, sources: Sequence[str | Path]) -> Imagery:
    scenes, _ = open_scenes(sources, rgb=mapped.file.settings.get("rgb"), keep_clouds=True)
    for scene in scenes:
        move = ~scene.grid.transform @ mapped.grid.transform
        if scene.grid.is_picture and mapped.grid.transform.e > 0:  # the first release counted y downwards
            move = mapped.grid.transform
        left, top = round(move.c), round(move.f)
        aligned = np.allclose(move[:6], (1, 0, left, 0, 1, top), atol=1e-3)
        room = scene.grid.width - mapped.grid.width, scene.grid.height - mapped.grid.height
        if aligned and 0 <= left <= room[0] and 0 <= top <= room[1]:
            return Imagery(scene, left, top)
    raise InputError(f"{sources[0]} is not on the map's pixel grid. Give `image` the scene that was mapped.")


def gather_report(maps: MapSet, image: Sequence[str | Path]) -> Report:
    """A folder's report shows each map small, and no image, confidence or shots."""
    mapped = maps.maps[0]
    facts = maps.path, mapped.file, maps.legend, maps.census.areas
    if maps.is_folder:
        return Report(*facts, {one.path.name: _small(*_picture(one)) for one in maps.maps})
    picture, aspect = _picture(mapped)
    imagery = _open_image(mapped, image)
    return Report(
        *facts,
        {mapped.path.name: picture},
        aspect,
        _image(mapped.grid, imagery) if imagery else None,
        _confidence(mapped),
        _thumbnails(mapped, imagery),
        len(mapped.shots),
    )


def _picture(mapped: Mapped) -> tuple[np.ndarray, float]:
    """The map in RGB, and its width over its height on the ground."""
    classes = Overview(mapped.grid, np.int32(NO_CLASS))
    for window, strip in mapped.strips("Drawing the map"):
        classes.add(strip, window.row_off)
    return np.array([*(c.colour for c in mapped.legend), NOTHING], np.uint8)[classes.pixels], classes.aspect


def _small(picture: np.ndarray, aspect: float) -> np.ndarray:
    width, height = np.ceil(GALLERY_SIDE * np.minimum([aspect, 1 / aspect], 1)).astype(int).tolist()
    return np.asarray(Image.fromarray(picture).resize((width, height), Image.Resampling.NEAREST))


def _image(grid: Grid, imagery: Imagery) -> np.ndarray:
    image = Overview(grid, NOTHING)
    windows, step = grid.windows(256 * image.step), image.step
    for window in progress.track(windows, "Drawing the image", len(windows)):
        part = imagery.read(window, step)
        top, left = window.row_off // step, window.col_off // step
        image.unflipped[top : top + len(part), left : left + part.shape[1]] = part
    return image.pixels


def _confidence(mapped: Mapped) -> Confidence | None:
    if not mapped.file.confidence:
        return None
    size = len(mapped.legend) + 1
    overview, counts = Overview(mapped.grid, np.uint8(CONFIDENCE_NODATA)), np.zeros(size * 256, int)
    with open_raster(mapped.file.confidence) as source:
        for window, strip in mapped.strips("Reading the confidence"):
            percent = source.read(1, window=window)
            overview.add(percent, window.row_off)
            counts += np.bincount(((strip + 1) * 256 + percent).ravel(), minlength=len(counts))
    return Confidence(overview.pixels, counts.reshape(size, 256)[1:, :101])


def _thumbnails(mapped: Mapped, imagery: Imagery | None) -> list[Thumbnail]:
    """Of very many shots, the first ones of each class."""
    turn = mapped.shots.groupby("class").cumcount()
    shots = mapped.shots.loc[turn.sort_values(kind="stable").index[:MOST_THUMBNAILS]]
    frame = imagery.frame if imagery else None
    thumbnails = []
    shapes = in_pixels(shots.geometry, mapped.grid)
    for (_, shot), shape, sampled in zip(shots.iterrows(), shapes, is_sample(shots), strict=True):
        picture, remarks = None, ["picked by the model"] * (shot["source"] == "model")
        if sampled:
            remarks.append(f"{shapely.get_num_geometries(shape):,} pixels drawn from a raster")
        elif pd.notna(file := shot.get("image")):
            remarks.append(Path(file).name)
            if Path(file).is_file():
                picture = np.asarray(ImageOps.fit(Image.fromarray(read_image(Path(file))), (THUMBNAIL,) * 2))
        elif imagery and shapely.intersects(frame, shape):
            picture = upright(_close_up(imagery, shape & frame), mapped.grid)
        elif imagery:
            remarks.append("in another scene")
        if pd.notna(shot.get("note")):
            remarks.append(shot["note"])
        thumbnails.append(Thumbnail(str(shot["class"]), "; ".join(remarks), picture))
    return thumbnails


def _close_up(imagery: Imagery, shape: shapely.Geometry) -> np.ndarray:
    """The ground around a shot, with its outline, or a ring around a point."""
    corners = np.reshape(shape.bounds, (2, 2))
    wanted = 1.3 * np.ptp(corners, axis=0).max()
    centre = corners.mean(axis=0) if wanted <= LARGEST_VIEW else shape.point_on_surface().coords[0]
    side = int(np.clip(wanted, SMALLEST_VIEW, LARGEST_VIEW))
    origin = np.rint(np.subtract(centre, side / 2)).astype(int)
    picture = Image.fromarray(imagery.read(Window(*origin.tolist(), side, side))).resize((THUMBNAIL,) * 2)
    shown = shapely.transform(shape, lambda xy: (xy - origin) * THUMBNAIL / side)
    draw = ImageDraw.Draw(picture)
    for ring in shapely.get_rings(shapely.get_parts(shown.buffer(1 if shown.area > 50 else 7))):
        for colour, width in ("black", 3), ("yellow", 1):
            draw.line(list(ring.coords), colour, width)
    return np.asarray(picture)

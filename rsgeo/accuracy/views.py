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
from rsgeo.core.errors import InputError
from rsgeo.core.mapfile import open_raster
from rsgeo.core.pictures import read_image
from rsgeo.products.geotiff import CONFIDENCE_NODATA
from rsgeo.products.overview import NOTHING, Overview, upright
from rsgeo.products.report import Confidence, Report, Thumbnail
from rsgeo.scene import Scene, open_scenes
from rsgeo.vectors import in_pixels

log = logging.getLogger(__name__)

MOST_THUMBNAILS = 1000
THUMBNAIL = 112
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


def open_image(mapped: Mapped, given: Sequence[str | Path]) -> Imagery | None:
    """The given image, or else the one that the map names if that is still in its place or beside the map."""
    if given:
        return _open_under(mapped, given)
    # A map may come from anyone, so no address in its tags is ever contacted.
    named = [Path(source) for source in mapped.file.settings.get("scene", ())]
    moved = [path if path.exists() else mapped.path.parent / path.name for path in named]
    try:
        return _open_under(mapped, [path for path in moved if path.exists()])
    except InputError:
        log.warning("The report shows no image, since the map's own was not found. Pass it with --image.")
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
    raise InputError(f"{sources[0]} is not on the map's pixel grid. Give --image the scene that was mapped.")


def gather_report(mapped: Mapped, imagery: Imagery | None) -> Report:
    grid = mapped.grid
    classes = Overview(grid, np.int32(-1))
    for window, strip in mapped.strips("Drawing the map"):
        classes.add(strip, window.row_off)
    palette = np.array([*(c.colour for c in mapped.legend), NOTHING], np.uint8)
    image = Overview(grid, NOTHING)
    if imagery:
        windows, step = grid.windows(256 * image.step), image.step
        for window in progress.track(windows, "Drawing the image", len(windows)):
            part = imagery.read(window, step)
            image.unflipped[window.row_off // step :, window.col_off // step :][
                : len(part), : part.shape[1]
            ] = part
    return Report(
        map=mapped.file,
        areas=mapped.census.areas,
        aspect=classes.aspect,
        classes=palette[classes.pixels],
        image=image.pixels if imagery else None,
        confidence=_confidence(mapped),
        shots=_thumbnails(mapped, imagery),
        shot_count=len(mapped.shots),
    )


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
    for (_, shot), shape in zip(shots.iterrows(), in_pixels(shots.geometry, mapped.grid), strict=True):
        picture, remarks = None, ["picked by the model"] * (shot["source"] == "model")
        if pd.notna(file := shot.get("image")):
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

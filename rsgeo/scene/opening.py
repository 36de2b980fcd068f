"""From the inputs a user gives to scenes that are ready to read."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rsgeo.core.errors import InputError, hiding_credentials
from rsgeo.scene.assembly import assemble, find_clouds
from rsgeo.scene.collar import find_collars
from rsgeo.scene.delivery import Delivery, Empty, Failure, Overcast, Part
from rsgeo.scene.ground import Cover, Ground
from rsgeo.scene.inputs import file_date, find_deliveries, with_dates
from rsgeo.scene.io.series import split_dates
from rsgeo.scene.masks import Masks
from rsgeo.scene.memory import listed
from rsgeo.scene.mosaic import join_tiles
from rsgeo.scene.radiometry import Calibration, calibrate, fit_radiometry
from rsgeo.scene.reader import Scene
from rsgeo.scene.sampling import Sample, draw_sample
from rsgeo.scene.sensors.catalog import word
from rsgeo.scene.sensors.clouds import Clouds
from rsgeo.scene.stack import Stack

logger = logging.getLogger(__name__)

_GREY_IMAGE = word(r"pan(?:chromatic)?|ortho\w*|photo|aerial|gr[ae]y(?:scale)?")


@dataclass(frozen=True)
class _Survey:
    """What is learnt from a sample of one scene."""

    delivery: Delivery
    ground: Ground
    sample: Sample
    calibration: Calibration

    @property
    def sensor(self) -> tuple:
        stack = self.ground.stack
        names = tuple(band.name for band in stack.bands)
        return stack.sensor, names, stack.rgb, self.calibration.unit, stack.photo


@hiding_credentials
def open_scenes(
    inputs: Any,
    *,
    rgb: Sequence[int] | None = None,
    mask: Any = (),
    keep_clouds: bool = False,
    mosaic: bool = True,
) -> tuple[list[Scene], list[Failure]]:
    """Open one input or a list of them, and give the scenes that open and the failures of the others.

    Args:
        inputs: Paths or URLs of images, band files, folders, archives or metadata files; rasterio datasets;
            xarray DataArrays or Datasets; `(array, grid)` or `(array, transform, crs)`; TorchGeo datasets;
            STAC items. Scenes that are already open are returned as they are.
        rgb: The bands to show as red, green and blue, counted from 1.
        mask: What to leave out, one item or several: polygons, a raster's non-zero pixels, or the clouds of
            a quality band.
        keep_clouds: Ignore the product's own quality band.
        mosaic: Join the tiles of one image into one scene, with a part for each.

    Raises:
        InputError: If no scene opens, or an input is not a scene at all.
    """
    inputs = listed(inputs)
    if any(isinstance(one, Scene) for one in inputs):
        if not all(isinstance(one, Scene) for one in inputs) or rgb or listed(mask) or keep_clouds:
            raise InputError(
                "An open Scene takes no `rgb`, `mask` or `keep_clouds`, and no other kind of input beside it."
            )
        return inputs, []
    masks = Masks(listed(mask))
    deliveries, failures = find_deliveries(inputs, "A scene", ignore=masks.files)
    deliveries = [dated for delivery in deliveries for dated in split_dates(delivery)]
    stacks = {}
    for delivery in with_dates(join_tiles(deliveries) if mosaic else deliveries, file_date):
        with _noting(failures, delivery):
            stacks[delivery] = assemble(delivery, rgb)
    stacks = _without_layers(stacks)
    surveys, dates = [], {delivery.date for delivery in stacks}
    if stacks:
        masks.read_vectors([stack.grid for stack in stacks.values()])
    for delivery, stack in stacks.items():
        with _noting(failures, delivery):
            hidden, clouds = masks.on(stack.grid, delivery.source, delivery.date, dates)
            clouds += () if keep_clouds else find_clouds(delivery, stack.grid)
            surveys.append(_survey(delivery, stack, hidden, clouds, len(stacks)))
    if not surveys:
        raise InputError("\n".join(failure.error for failure in failures) or "No scene was given.")
    return _finish(surveys, masks.files), failures


class _NoGround(InputError):
    failure: type[Failure] = Empty


class _AllCloud(_NoGround):
    failure = Overcast


@contextmanager
def _noting(failures: list[Failure], delivery: Delivery) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        kind = error.failure if isinstance(error, _NoGround) else Failure
        failures.append(kind(delivery.source, str(error), delivery.stacked))


def _is_imagery(delivery: Delivery, stack: Stack) -> bool:
    """Whether a scene shows the ground as a camera does, unlike heights, an index or an embedding."""
    names = f"{delivery.name} {stack.bands[0].name}"
    if len(stack.bands) < 3:
        return stack.bands[0].dtype.startswith("u") and bool(_GREY_IMAGE.search(names))
    mixed = len({band.dtype for band in stack.bands}) > 1 or stack.bands[0].dtype.startswith("float")
    loose_files = len(delivery.locations) > max(len(delivery.tiles), 1) and not delivery.numbered
    return stack.kind == "reflectance" and not (loose_files and mixed)


def _without_layers(stacks: dict[Delivery, Stack]) -> dict[Delivery, Stack]:
    """Refuse measurements given beside imagery, and leave out those that only lie in its folder."""
    imagery = {delivery: stack for delivery, stack in stacks.items() if _is_imagery(delivery, stack)}
    if not imagery:
        return stacks
    for delivery in (delivery for delivery in stacks if delivery not in imagery):
        what = "an embedding" if stacks[delivery].kind == "embedding" else "a measurement, such as height,"
        problem = f"{delivery.source} holds {what} and not an image like the other scenes."
        if not delivery.found:
            raise InputError(f"{problem} Pass it with `layer` to map with it, or map it on its own.")
        logger.warning("%s It is left out; pass it with `layer` to map with it.", problem)
    return imagery


def _survey(
    delivery: Delivery, stack: Stack, masks: tuple[Cover, ...], clouds: tuple[Clouds, ...], scenes: int
) -> _Survey:
    source, bands = delivery.source, " and ".join(dict.fromkeys(one.quality.name for one in clouds))
    sample, ground = draw_sample(Ground(stack, find_collars(stack), masks, clouds), scenes)
    for collar in ground.collars:
        logger.info("Taking the border of value %g around %s as nodata.", collar.fill, source)
    if sample.cloud == 1:
        raise _AllCloud(
            f"All of {source} is cloud or shadow, by its {bands} band. Use another date, or `keep_clouds`."
        )
    if not sample.values.size:
        cause = "is nodata or under `mask` (which hides its non-zero pixels)" if masks else "is nodata"
        raise _NoGround(f"Every pixel of {source} {cause}. Check the file in a viewer.")
    if sample.cloud:
        share = f"{sample.cloud:.0%}" if 0.01 <= sample.cloud < 0.99 else f"{sample.cloud:.2%}"
        logger.info("Leaving out %s of %s as cloud or shadow, by its %s band.", share, source, bands)
    return _Survey(delivery, ground, sample, calibrate(stack, delivery, sample.values))


def _finish(surveys: Sequence[_Survey], extras: tuple[Path, ...]) -> list[Scene]:
    wholes = [survey.delivery.part(survey.ground.grid.window) for survey in surveys]
    tiles = [survey.delivery.tiles or (whole,) for survey, whole in zip(surveys, wholes, strict=True)]
    renamed = iter(_distinctly_named([part for parts in tiles for part in parts]))
    scenes = []
    for survey, whole, given in zip(surveys, _distinctly_named(wholes), tiles, strict=True):
        delivery, parts = survey.delivery, tuple(next(renamed) for _ in given)
        scenes.append(
            Scene(
                whole.name if delivery.tiles else parts[0].name,
                delivery.source,
                delivery.locations,
                delivery.folder,
                tuple(dict.fromkeys(delivery.files + extras)),
                survey.sensor,
                delivery.date,
                parts,
                survey.sample.cloud,
                survey.ground,
                fit_radiometry(survey.ground.stack, survey.calibration, survey.sample.values),
                delivery.stacked,
            )
        )
    return scenes


def _distinctly_named(parts: Sequence[Part]) -> list[Part]:
    """Outputs are named after scenes, so june/image.tif and july/image.tif must not share a name."""
    uses = Counter(part.name.casefold() for part in parts)
    named: dict[str, Part] = {}
    for part in parts:
        name = part.name
        if uses[name.casefold()] > 1 and part.folder:
            name = f"{part.folder.resolve().name}-{name}"
        while name.casefold() in named:
            name += f"-{len(named) + 1}"
        named[name.casefold()] = replace(part, name=name)
    return list(named.values())

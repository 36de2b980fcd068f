"""What a product delivers around its images: metadata, quality files, scales and the date."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from rsgeo.core.errors import InputError
from rsgeo.scene.delivery import Delivery
from rsgeo.scene.locations import RASTER_SUFFIXES, Neighbours, local_file, public_path, read_text, walk
from rsgeo.scene.raster import Raster, View
from rsgeo.scene.sensors.bands import band_number
from rsgeo.scene.sensors.catalog import METADATA, QUALITIES, SUBPRODUCT, Metadata, product_text
from rsgeo.scene.sensors.clouds import Clouds, clouds_in, is_ancillary, quality_in
from rsgeo.scene.sensors.dates import date_in, tagged_date

_SAFE_METADATA = re.compile(r"MTD_(MSIL\w+|TL)\.xml|manifest\.safe")
_NAMED_METADATA = re.compile(r"(.+?)_(?:MTL|(?:3B_\w+_)?metadata(?:_clip)?)\.(?:txt|xml|json)", re.IGNORECASE)
_HEADER_DATA = {"", ".dat", ".img", ".bsq", ".bil", ".bip", ".raw", ".bin", ".envi", ".tif", ".ntf"}
_NUMBER = r"""["'\s=:>]+([-+]?\d+\.?\d*(?:[eE][-+]?\d+)?)"""  # after its key, in text, XML or JSON
_QualityFiles = dict[tuple[str, ...], list[tuple[tuple[str, ...], str]]]


def images_of(location: str, neighbours: Neighbours) -> list[str]:
    """The files that a metadata file or header describes. Empty for any other file."""
    path, file = public_path(location), local_file(location)
    if not file or not file.is_file():
        return []
    if _SAFE_METADATA.fullmatch(path.name):
        return list(walk(file.parent))
    if named := _NAMED_METADATA.fullmatch(path.name):
        return [one for one in neighbours.within(path.parent) if Path(one).name.startswith(f"{named[1]}_")]
    if path.suffix.lower() not in (".hdr", ".imd"):
        return []
    return [
        one
        for one in neighbours.within(path.parent)
        if Path(one).name == path.stem
        or (Path(one).stem == path.stem and Path(one).suffix.lower() in _HEADER_DATA)
    ][:1]


def _words(name: str) -> tuple[str, ...]:
    return tuple(word for word in re.findall(r"[^\W_]+", name.lower()) if not SUBPRODUCT.fullmatch(word))


class Sidecars:
    """Completes deliveries from the files around them, however their images were named by the user."""

    def __init__(self, neighbours: Neighbours, open_raster: Callable[[str], Raster]) -> None:
        self._neighbours, self._open = neighbours, open_raster
        self._quality: dict[PurePosixPath, _QualityFiles] = {}

    def complete(self, delivery: Delivery) -> Delivery:
        first = delivery.rasters[0]
        path, tags = public_path(first.location), first.header.tags
        safe = [folder.name for folder in path.parents if folder.suffix == ".SAFE"]
        # The name of a delivery of band files may be that of their folder.
        folders = [delivery.name, *path.parts[-2:-7:-1]] if delivery.numbered else []
        delivery = replace(
            delivery,
            product=product_text(tags, delivery.product, path.name, *safe, "" if folders else delivery.name),
            folders="/".join(folders),
            date=delivery.date or tagged_date(tags) or date_in(path.name) or date_in(delivery.name),
        )
        try:
            delivery = replace(delivery, clouds=delivery.clouds or self._clouds(delivery, path))
        except InputError as error:
            delivery = replace(delivery, cloud_error=str(error))
        return self._calibrated(delivery, path) if delivery.numbered else delivery

    def _clouds(self, delivery: Delivery, path: PurePosixPath) -> tuple[Clouds, ...]:
        """The quality file whose name is the image's, but for the band."""
        home, words = path.parent, _words(path.stem)
        folders = [home]
        if "IMG_DATA" in path.parts[-3:]:
            images = home if home.name == "IMG_DATA" else home.parent
            folders += [images / "R20m", images / "R60m", images.parent / "QI_DATA"]
        matches = []
        for folder in folders:
            for length in range(len(words) + 1):
                for after, location in self._quality_files(folder).get(words[:length], ()):
                    rest = iter(words[length:])
                    if all(word in rest for word in after) and (
                        length or after or self._alone(delivery, home)
                    ):
                        matches.append((length + len(after), location))
        found = [
            (QUALITIES.index(clouds[0].quality), -shared, location, clouds)
            for shared, location in dict.fromkeys(matches)
            if (clouds := clouds_in(self._open(location), public_path(location).stem))
            and (clouds[0].raster.header.grid.crs is None) == (delivery.grid.crs is None)
        ]
        return min(found, key=lambda entry: entry[:3])[3] if found else ()

    def _alone(self, delivery: Delivery, folder: PurePosixPath) -> bool:
        """Whether a quality file named after no image can only be this one's."""
        images = (path for path in self._rasters_in(folder) if not is_ancillary(path[1].stem, file=True))
        return delivery.numbered or sum(1 for _ in images) <= len(delivery.rasters)

    def _rasters_in(self, folder: PurePosixPath) -> Iterator[tuple[str, PurePosixPath]]:
        paths = ((location, public_path(location)) for location in self._neighbours.within(folder))
        return (pair for pair in paths if pair[1].suffix.lower() in RASTER_SUFFIXES)

    def _quality_files(self, folder: PurePosixPath) -> _QualityFiles:
        """A folder's quality files by the words before the band's name, each with the words after it."""
        if folder not in self._quality:
            self._quality[folder] = defaultdict(list)
            for location, path in self._rasters_in(folder):
                if quality := quality_in(path.stem):
                    before, after = quality.pattern.split(path.stem, maxsplit=1)
                    self._quality[folder][_words(before)].append((_words(after), location))
        return self._quality[folder]

    def _calibrated(self, delivery: Delivery, path: PurePosixPath) -> Delivery:
        """Band files with the scales, offsets and date of their product's metadata file."""
        if not local_file(delivery.rasters[0].location):
            return delivery
        granule = "IMG_DATA" in path.parts[-3:]
        for folder in list(path.parents)[: 5 if granule else 1]:
            for location in self._neighbours.within(folder):
                for kind in METADATA:
                    if (named := kind.pattern.fullmatch(Path(location).name)) and path.name.startswith(
                        named[1]
                    ):
                        return _with_metadata(delivery, location, kind)
        return delivery


def _with_metadata(delivery: Delivery, location: str, kind: Metadata) -> Delivery:
    try:
        text = read_text(location)
    except OSError as error:
        raise InputError(f"Cannot read {location} ({error.strerror}). Mend or remove it.") from None
    rasters, stated = [], False
    for raster, name in zip(delivery.rasters, delivery.bands, strict=True):
        if pair := _calibration(text, kind, band_number(name) or ""):
            band = replace(raster.header.bands[0], scale=pair[0], offset=pair[1])
            raster, stated = View(raster, replace(raster.header, bands=(band,))), True
        rasters.append(raster)
    taken = re.search(r"(?:DATE_ACQUIRED|PRODUCT_START_TIME)\W+([\d-]{10})", text)
    return replace(
        delivery,
        rasters=tuple(rasters),
        date=(taken and date_in(taken[1])) or delivery.date,
        metadata=tuple(filter(None, [local_file(location)])),
        calibrated=stated,
    )


def _calibration(text: str, kind: Metadata, number: str) -> tuple[float, float] | None:
    """The scale and offset of one band."""
    place = kind.order.index(number) if number in kind.order else None
    found = (
        re.search(key.format(number=number, place=place) + _NUMBER, text) for key in (kind.scale, kind.offset)
    )
    scale, offset = (float(match[1]) if match else 0 for match in found)
    return None if scale <= 0 else (1 / scale, offset / scale) if kind.divides else (scale, offset)

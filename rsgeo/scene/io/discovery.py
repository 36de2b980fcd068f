"""Sort paths, folders and archives into scenes: the band files of one product belong together."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from rsgeo.core.errors import InputError
from rsgeo.core.redact import redact
from rsgeo.scene.delivery import Delivery, Failure
from rsgeo.scene.io.embeddings import open_tessera
from rsgeo.scene.io.gdal import OPTIONAL_DRIVERS, NoAnswer, RasterFile
from rsgeo.scene.io.sidecars import Sidecars, images_of
from rsgeo.scene.io.stac import open_stac
from rsgeo.scene.io.variables import split_variables
from rsgeo.scene.locations import (
    RASTER_SUFFIXES,
    Neighbours,
    absolute,
    archive_stem,
    is_archive,
    is_zarr,
    local_file,
    members,
    public_path,
    subdataset,
    walk,
)
from rsgeo.scene.raster import Header, Raster
from rsgeo.scene.sensors.bands import band_number, split_file_name
from rsgeo.scene.sensors.catalog import PREVIEW
from rsgeo.scene.sensors.clouds import is_ancillary, quality_in
from rsgeo.scene.sensors.dates import date_in, years_in

logger = logging.getLogger(__name__)

_IMAGE_SUFFIXES = {*RASTER_SUFFIXES, *OPTIONAL_DRIVERS, ".nc", ".zarr", ".bsq", ".bil", ".bip", ".ntf"}
_SIDECAR_SUFFIXES = {".txt", ".xml", ".json", ".ovr", ".msk", ".prj", ".tfw", ".jgw", ".pgw", ".j2w", ".wld"}
_OUR_OUTPUT = re.compile(r"\.(classes|confidence)\.(tif|png)$")
_RESOLUTION_FOLDER = re.compile(r"R\d0m")


@dataclass(frozen=True)
class _Group:
    """The files of one scene, before they are opened. `bands` names them if there is one a band."""

    name: str
    locations: tuple[str, ...]
    bands: tuple[str, ...] = ()
    numbered: bool = False
    holder: str | None = None  # the folder, archive or metadata file that gave this scene and no other
    found: bool = False


class Finder:
    """Finds the scenes among some locations, and reads each file's header once."""

    def __init__(self, locations: Sequence[str], ignore: Sequence[Path] = (), *, bands: bool = True) -> None:
        """`ignore` lists files that a folder's scenes leave out. Without `bands`, each file stands alone."""
        self.locations = list({_identity(location): location for location in locations}.values())
        self._ignored = {os.path.realpath(path) for path in ignore}
        self._join_bands = bands
        self._neighbours = Neighbours(self.locations)
        self._rasters: dict[str, Raster | InputError] = {}  # a silent server's error is under its name
        self._sidecars = Sidecars(self._neighbours, self._open)

    def deliveries(self) -> list[tuple[str, Delivery | Failure]]:
        """Each scene after the location that gave it, in the order given."""
        found: list[tuple[str, _Group | Failure]] = []
        files, held = [], {_identity(location) for location in self.locations}
        for location in self.locations:
            try:
                if is_archive(location) or (Path(location).is_dir() and not is_zarr(location)):
                    found += [(location, group) for group in self._in_folder(location)]
                elif images := images_of(location, self._neighbours):
                    # A shell pattern brings in the metadata as well as the images that it describes.
                    described = {_identity(image) for image in images if not _is_sidecar(image)}
                    if held.isdisjoint(described):
                        found += [(location, one) for one in self._contents([location, *images], location)]
                        held |= described
                else:
                    files.append(location)
            except InputError as error:
                found.append((location, Failure(redact(location), str(error))))
        images = [file for file in files if not _is_sidecar(file)]
        found += [(group.locations[0], group) for group in self._sorted(images if images or found else files)]
        position = {location: i for i, location in enumerate(self.locations)}
        scenes: list[tuple[str, Delivery | Failure]] = []
        seen = set()
        for location, group in sorted(found, key=lambda pair: position[pair[0]]):
            if isinstance(group, Failure):
                scenes.append((location, group))
            elif (key := frozenset(map(_identity, group.locations))) not in seen:
                seen.add(key)
                scenes += [(location, scene) for scene in self._load(group)]
        return scenes

    def _open(self, location: str) -> Raster:
        server = match[0] if (match := re.search(r"://[^/]+", location)) else location
        if location not in self._rasters and server not in self._rasters:
            try:
                self._rasters[location] = (open_tessera if location.endswith(".npy") else RasterFile)(
                    location
                )
            except InputError as error:
                self._rasters[server if isinstance(error, NoAnswer) else location] = error
        if isinstance(raster := self._rasters.get(location) or self._rasters[server], InputError):
            raise raster
        return raster

    def _header(self, location: str) -> Header | None:
        with suppress(InputError):  # reported when its scene is opened
            return self._open(location).header
        return None

    def _count(self, location: str) -> int:
        return len(header.bands) if (header := self._header(location)) else 0

    def _in_folder(self, holder: str) -> list[_Group | Failure]:
        files = members(holder) if is_archive(holder) else list(walk(Path(holder)))
        groups = self._contents(files, holder, needed=False)
        unpacked = {part.removesuffix(".SAFE") for group in groups for part in _names(group)}
        failures = []
        for archive in filter(is_archive, files):
            try:
                if archive_stem(archive) not in unpacked:
                    groups += self._contents(members(archive), archive, needed=False)
            except InputError as error:
                failures.append(Failure(archive, str(error)))
        if not groups and not failures:
            raise _no_image(holder)
        return [*(replace(group, found=True) for group in groups), *failures]

    def _contents(self, files: Sequence[str], holder: str, needed: bool = True) -> list[_Group]:
        """The scenes among the files of a folder, an archive or a product."""
        described = (file for file in files if file.lower().endswith(".hdr"))
        listed = [image for file in described for image in images_of(file, self._neighbours)]
        arrays = [Path(file).stem for file in files if file.endswith(".npy")]
        land_masks = {f"{stem}{ending}.tiff" for stem in arrays for ending in ("", "_landmask")}  # TESSERA's
        images = [
            file
            for file in dict.fromkeys([*filter(_is_image, files), *listed])
            if Path(file).name not in land_masks
            and not _OUR_OUTPUT.search(file)
            and os.path.realpath(file) not in self._ignored
        ]
        groups = self._sorted(images, in_folder=True)
        products = [group for group in groups if group.numbered]
        homes = {public_path(location).parent for group in products for location in group.locations}
        headers = {group: self._header(group.locations[0]) for group in groups if not group.numbered}
        placed = products or any(header and not header.grid.is_picture for header in headers.values())
        ours = [
            group for group, header in headers.items() if header and any("rsgeo" in k for k in header.tags)
        ]
        strays = {
            group: public_path(group.locations[0]).name
            for group, header in headers.items()
            if public_path(group.locations[0]).parent in homes
            or (placed and header and header.bands and header.grid.is_picture)
        }
        if strays:
            names = ", ".join(strays.values())
            logger.info("Left out of %s, as neither band files nor scenes of their own: %s.", holder, names)
        groups = [group for group in groups if group not in strays and group not in ours]
        if not groups and needed:
            raise _no_image(holder)
        if len(groups) == 1 and (groups[0].bands or is_archive(holder)):
            whole = is_archive(holder) or Path(holder).is_dir()
            folder = Path(holder).resolve().parent
            name = (
                archive_stem(holder) if whole else folder.name if folder.suffix == ".SAFE" else groups[0].name
            )
            return [replace(groups[0], name=name.removesuffix(".SAFE"), holder=holder)]
        return groups

    def _sorted(self, locations: Sequence[str], in_folder: bool = False) -> list[_Group]:
        """Band files as products and other files as scenes, without quality files and previews."""
        locations = self._without_twins(locations, in_folder)
        if not self._join_bands:
            return [_Group(_stem(location), (location,)) for location in locations]
        images = [location for location in locations if not self._is_ancillary(location)]
        products, rest = self._group_bands(images)
        pictures = [location for location in rest if not PREVIEW.search(_stem(location))]
        scenes = products + self._stack_grey(pictures if pictures or products else rest)
        return scenes or [_Group(_stem(location), (location,)) for location in locations[:1]]

    def _without_twins(self, locations: Sequence[str], in_folder: bool) -> list[str]:
        """A VRT or the files that it reads, but not both. It is kept if it stacks or places them."""
        given, twins = {_identity(location): location for location in locations}, set()
        for vrt in (one for one in locations if one.lower().endswith(".vrt")):
            header, paths = self._header(vrt), (Path(vrt).with_suffix(end) for end in (".tif", ".tiff"))
            read = self._open(vrt).files[1:] if header and in_folder else ()
            if sources := [given[key] for path in (*paths, *read) if (key := _identity(str(path))) in given]:
                first = self._header(sources[0])
                adds = header and first and (len(header.bands) > len(first.bands) == 1 or not first.grid.crs)
                twins |= {*sources} if adds else {vrt}
        return [location for location in locations if location not in twins]

    def _is_ancillary(self, location: str) -> bool:
        stem = _stem(location)
        if stem.startswith("MSK_") or public_path(location).parent.name == "gap_mask":
            return True
        quality = quality_in(stem)
        return is_ancillary(stem, file=True) and self._count(location) in (0, 1, quality and quality.count)

    def _group_bands(self, locations: Sequence[str]) -> tuple[list[_Group], list[str]]:
        """Products whose file names differ only in the band, and the locations left over."""
        groups: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
        for location in locations:
            path = public_path(location)
            if split := split_file_name(_stem(location)):
                home = path.parent.parent if _RESOLUTION_FOLDER.fullmatch(path.parent.name) else path.parent
                groups[str(home), split[0]].append((location, split[1]))
        products, taken = [], set()
        for (parent, shared), files in groups.items():
            finest: dict[str, tuple[str, str]] = {}
            # Sentinel-2 repeats a band at coarser resolutions, whose names sort later.
            for location, band in sorted(files):
                finest.setdefault(band_number(band) or band.lower(), (location, band))
            # Map sheets are called B1 and B2 too, but hold several bands.
            if len(finest) > 1 and not any(self._count(location) > 1 for location, _ in finest.values()):
                chosen, bands = zip(*finest.values(), strict=True)
                products.append(_Group(shared or archive_stem(parent), chosen, bands, numbered=True))
                taken |= {location for location, _ in files}
        return products, [location for location in locations if location not in taken]

    def _stack_grey(self, locations: Sequence[str]) -> list[_Group]:
        """Each file as a scene, except that single bands of one date on the very same ground are one."""
        groups: dict[object, list[str]] = defaultdict(list)
        for location in locations:
            header, stem = self._header(location), _stem(location)
            if header and len(header.bands) == 1 and header.grid.crs and not header.palette:
                place = public_path(location).parent, header.grid.crs.to_wkt(), header.grid.bounds
                groups[place, date_in(stem), *years_in(stem)].append(location)
            else:
                groups[location].append(location)
        scenes = []
        for files in groups.values():
            stems = [_stem(location) for location in files]
            bands = {split[1].lower() if (split := split_file_name(stem)) else stem for stem in stems}
            if len(bands) == 1:  # "pan_june" and "pan_july" are the same band twice
                scenes += [_Group(stem, (location,)) for stem, location in zip(stems, files, strict=True)]
            else:
                name = os.path.commonprefix(stems).strip("_-. ") or stems[0]  # noqa: RUF071 (names, not paths)
                scenes.append(_Group(name, tuple(files), tuple(stems)))
        return scenes

    def _load(self, group: _Group) -> Sequence[Delivery | Failure]:
        first, more = group.locations[0], len(group.locations) - 1
        source = redact(group.holder or first) + (
            f" and {more} more band files" if more and not group.holder else ""
        )
        file = local_file(group.holder or first)
        if file and group.holder and file.resolve().parent.suffix == ".SAFE":
            file = file.resolve().parent  # a map does not belong inside the product
        folder = file and (file.resolve() if group.holder else file).parent
        if folder and _RESOLUTION_FOLDER.fullmatch(folder.name):
            folder = folder.parent
        reopened = [group.holder] if group.holder and is_archive(group.holder) else group.locations
        locations = tuple(redact(absolute(location)) for location in reopened)
        bare = Delivery(
            group.name, source, (), group.bands, folder, locations, numbered=group.numbered, found=group.found
        )
        local = None if more else local_file(first)
        try:
            if local and local.suffix.lower() in (".json", ".geojson"):
                return open_stac(bare, local)
            if local and is_zarr(local):
                from rsgeo.scene.io.xarray import open_zarr  # slow to import

                dates = open_zarr(bare, local, (subdataset(first) or ("", ""))[1])
            else:
                dates = split_variables(replace(bare, rasters=tuple(map(self._open, group.locations))))
            return [self._sidecars.complete(one) for one in dates]
        except InputError as error:
            return [Failure(source, str(error))]


def _identity(location: str) -> str:
    return os.path.realpath(location) if local_file(location) == Path(location) else location


def _stem(location: str) -> str:
    """A file's name without its suffix, with the variable if the location names one."""
    variable = re.sub(r"\W+", "_", parts[1]) if (parts := subdataset(location)) else ""
    return f"{public_path(location).stem}_{variable}" if variable else public_path(location).stem


def _names(group: _Group) -> list[str]:
    return [group.name, *public_path(group.locations[0]).parts]


def _is_sidecar(location: str) -> bool:
    path = public_path(location)
    return path.suffix.lower() in _SIDECAR_SUFFIXES or path.name == "manifest.safe"


def _is_image(location: str) -> bool:
    path = public_path(location)
    return path.suffix.lower() in _IMAGE_SUFFIXES or bool(re.fullmatch(r"grid_[-\d._]+\.npy", path.name))


def _no_image(holder: str) -> InputError:
    return InputError(f"{holder} holds no image. Pass a GeoTIFF, or a folder of band files.")

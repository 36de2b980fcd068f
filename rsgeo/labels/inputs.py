"""Open each kind of label input as layers of features."""

import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pyogrio
import shapely
from rasterio.crs import CRS
from rasterio.transform import from_bounds

from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.core.legend import Legend
from rsgeo.core.pictures import IMAGE_SUFFIXES, class_images, walk
from rsgeo.labels import corrections
from rsgeo.labels.archives import ARCHIVE_SUFFIXES, unpacked, with_macroclasses
from rsgeo.labels.fields import class_fields, named_field, says_class
from rsgeo.labels.matching import MISSPELT, label_texts, match_labels, nearest_name, quoted, tidy
from rsgeo.labels.rasters import RASTER_SUFFIXES, ClassRaster
from rsgeo.vectors import NoCoordinates, Source, place, plain_frame, read_vector, touches

log = logging.getLogger(__name__)

type LabelInput = str | os.PathLike[str] | gpd.GeoDataFrame

_EDITED_LAYERS = ("shots", "review")
_MAP_LAYERS = ("classes", *_EDITED_LAYERS, "aoi", "mask", "changes", "parcels", "groups")
_VECTOR_FILE = re.compile(r"\.(shp|gpkg|geojson|km[lz]|fgb|gml|tab|(geo)?parquet|[ct]sv|xlsx?|ods)$", re.I)
_FILLER = re.compile(
    r"(?<![^\W_])(train(ing)?|samples?|labels?|rois?|points?|pts|polygons?|^\d+(?=[\W_]))(?![^\W_])", re.I
)


@dataclass(frozen=True, eq=False)
class Layer:
    """Features that may hold labels. `origin` is for messages; `name` is the file's or the layer's."""

    frame: gpd.GeoDataFrame
    origin: str
    name: str = ""
    pictures: bool = False

    def named_class(self, legend: Legend | None) -> str:
        """The class that the name gives, as "water" for 01_water_training.shp."""
        bare = tidy(_FILLER.sub("", self.name)).strip("_- ")
        listed = match_labels(np.array([self.name], object), legend or ())[0] >= 0
        return self.name if listed or not bare else bare


@dataclass(frozen=True, eq=False)
class Input:
    """One file, folder or GeoDataFrame. `legend` is that of the earlier map, if it is one.

    `class_list` is the legend that a file of labels carries, as the dock's does.
    """

    origin: str
    layers: list[Layer]
    files: tuple[Path, ...] = ()
    legend: Legend | None = None
    class_list: Legend | None = None

    def covers(self, geometries: gpd.GeoSeries) -> np.ndarray:
        """Whether each geometry reaches the area of the earlier map."""
        info = pyogrio.read_info(self.files[0], layer="classes", force_total_bounds=True)
        if info["total_bounds"] is None:
            return np.zeros(len(geometries), bool)
        return touches(
            geometries,
            Grid(
                info["crs"] and CRS.from_user_input(info["crs"]),
                from_bounds(*info["total_bounds"], 1, 1),
                1,
                1,
            ),
        )


def raster_path(given: object) -> Path | None:
    """The path of an input that is a raster."""
    is_raster = isinstance(given, str | os.PathLike) and Path(given).suffix.lower() in RASTER_SUFFIXES
    return Path(str(given)) if is_raster else None


def open_inputs(
    given: LabelInput | Sequence[LabelInput],
    field: str | None,
    legend: Legend | None,
    grids: Sequence[Grid],
    *,
    as_map: bool = False,
) -> list[Input]:
    """A map's GeoPackage gives its labels or, `as_map`, the layer that is named or else its classes."""
    items = list(given) if isinstance(given, list | tuple) else [given]
    opener = _Opener(field, legend, grids, as_map)
    inputs: dict[object, list[Input]] = {}  # what is given twice counts once
    for number, item in enumerate(items, 1):
        if isinstance(item, gpd.GeoDataFrame):
            origin = "the GeoDataFrame" if len(items) == 1 else f"GeoDataFrame {number}"
            inputs[id(item)] = [
                Input(origin, [Layer(place(plain_frame(item, origin), origin, grids), origin)])
            ]
        elif isinstance(item, str | os.PathLike):
            source = Source.parse(os.fspath(item))
            inputs[source.path.resolve(), source.layer, source.subset] = opener.open(source)
        else:
            raise InputError(
                f"Labels must be a path, a GeoDataFrame or a list of them, not a {type(item).__name__}."
            )
    return [one for group in inputs.values() for one in group]


@dataclass(frozen=True)
class _Opener:
    field: str | None
    legend: Legend | None
    grids: Sequence[Grid]
    as_map: bool

    def open(self, source: Source) -> list[Input]:
        path, origin, suffix = source.path, str(source.path), source.path.suffix.lower()
        if path.is_dir() and suffix != ".gdb":
            return [_pictures(path)] if class_images(path) else self._folder(path, origin)
        if suffix in ARCHIVE_SUFFIXES and source == Source(path):
            with unpacked(path) as folder:
                return [replace(one, files=(path,)) for one in self._folder(folder, origin)]
        if raster_path(path):
            frame = place(ClassRaster(path, self.legend).features(self.grids), origin, self.grids)
            return [Input(origin, [Layer(frame, origin)], source.files)]
        return [self._vector(source, origin)]

    def _folder(self, folder: Path, origin: str) -> list[Input]:
        """Every vector file, less those with nothing like a class where others have one."""
        inputs, others = [], []
        for parent, files in walk(folder):
            for file in [parent] if parent.suffix.lower() == ".gdb" else files:
                name = str(Path(origin, file.relative_to(folder)))
                try:
                    if file is parent or _VECTOR_FILE.search(file.name):
                        inputs.append(self._vector(Source(file), name))
                except NoCoordinates:
                    others.append(name)
        if not inputs:
            raise InputError(
                f"{origin} has no vector files of labels. Pictures go unpacked in a folder for each class, "
                f"as in {Path('examples', 'forest', '1.jpg')}."
            )
        scores = [max(map(self._evidence, one.layers)) for one in inputs]
        least = 2 if max(scores) >= 2 else 0
        others += [one.origin for one, score in zip(inputs, scores, strict=True) if score < least]
        if others:
            log.warning("Found no labels in %s.", ", ".join(others[:8]))
        return [one for one in inputs if one.origin not in others]

    def _vector(self, source: Source, origin: str) -> Input:
        def read(name: str, grids: Sequence[Grid] = self.grids) -> Layer:
            whole = source if name not in _MAP_LAYERS else source.path
            frame = read_vector(whole, layer=name, grids=grids, repair=False)
            return Layer(frame, f"layer '{name}' of {origin}", name)

        saved = corrections.saved_legend(source.metadata(), origin)
        names = source.layers()
        if saved or {"classes", *_EDITED_LAYERS} <= set(names):
            chosen = [str(source.layer or "classes")] if self.as_map else _map_layers(source, names)
            layers = [read(name) for name in chosen]
        elif source.layer is not None or len(names) == 1:
            frame = with_macroclasses(read_vector(source, grids=self.grids, repair=False), source.path)
            layers = [
                Layer(frame, origin, source.layer if isinstance(source.layer, str) else source.path.stem)
            ]
            listed = corrections.saved_legend(
                source.metadata(names[0] if source.layer is None else source.layer), origin
            )
            return Input(origin, layers, source.files, class_list=listed)
        else:
            layers = [read(layer.name) for layer in self._choose([read(name, ()) for name in names], origin)]
        return Input(origin, layers, source.files, saved)

    def _choose(self, layers: list[Layer], origin: str) -> list[Layer]:
        """The layers that hold labels. Points and polygons go together; two alike may be train and test."""
        scores = [self._evidence(layer) for layer in layers]
        best = [layer for layer, score in zip(layers, scores, strict=True) if score == max(scores)]
        shapes = {shapely.get_dimensions(layer.frame.geometry.to_numpy()).max(initial=-1) for layer in best}
        together = len(shapes) == len(best) and max(scores) >= 2
        by_class = all(self._is_class(layer) or layer.frame.shape[1] == 1 for layer in best)
        if len(best) > 1 and not (
            together or by_class or all(corrections.is_ours(one.frame) for one in best)
        ):
            names = [layer.name for layer in best]
            raise InputError(
                f"Cannot tell which layer of {origin} holds the labels: {quoted(names, 20)}. "
                f'Name one, as in "{origin}|layername={names[0]}".'
            )
        return best

    def _evidence(self, layer: Layer) -> int:
        """From 0, for a layer with nothing like a class, to 3, for one with classes of the list."""
        frame, field, legend = layer.frame, self.field, self.legend
        if corrections.is_ours(frame):
            return 3
        if frame.empty or (field and not named_field(frame, field)):
            return 0
        fields = [named_field(frame, field) or field] if field else class_fields(frame, legend)
        listed = legend and any((match_labels(label_texts(frame[n]), legend) >= 0).any() for n in fields)
        if listed or self._is_class(layer):
            return 3
        return 2 if field or any(map(says_class, fields)) else 1 if fields else 0

    def _is_class(self, layer: Layer) -> bool:
        """Whether a layer is named as a class of the list is, or so nearly that it must be a slip."""
        return bool(self.legend and nearest_name(layer.named_class(self.legend), self.legend, MISSPELT))


def _pictures(folder: Path) -> Input:
    classes = class_images(folder, outermost=True)
    found = [(name, str(path.absolute())) for name, paths in classes.items() for path in paths]
    if loose := sum(file.suffix.lower() in IMAGE_SUFFIXES for file in next(walk(folder))[1]):
        log.warning(
            "Ignoring %d image(s) directly in %s. Move them into their class's folder.", loose, folder
        )
    frame = gpd.GeoDataFrame(found, columns=["class", "image"], geometry=gpd.GeoSeries([None] * len(found)))
    return Input(str(folder), [Layer(frame, str(folder), pictures=True)], (folder,))


def _map_layers(source: Source, names: list[str]) -> list[str]:
    if others := [name for name in names if name not in (*_MAP_LAYERS, source.layer)]:
        log.warning("Only shots and review of %s are read as labels, not %s.", source.path, quoted(others))
    # Both are read whichever is named, or replacing the file would lose the other's edits.
    chosen = [name for name in _EDITED_LAYERS if name in names]
    if isinstance(source.layer, str) and source.layer not in _MAP_LAYERS:
        chosen.append(source.layer)
    if not chosen:
        raise InputError(
            f"{source.path} has no shots or review layer, and its classes layer is the map itself."
        )
    return chosen

"""One loader for the standard data sets, TorchGeo's datasets, and folders with a sub-folder for each class.

A data set is a list of files, whose bytes name their cached features. So a repeated run decodes no image, and
does not spend 7 s importing TorchGeo.
"""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from platformdirs import user_cache_path

from rsgeo.core.errors import InputError
from rsgeo.core.pictures import class_images, read_image
from rsgeo.datasets.catalogue import CATALOGUE, StandardSet, simple_name
from rsgeo.datasets.downloads import by_hand, download, unpack_parquet

if TYPE_CHECKING:
    from torchgeo.datasets import NonGeoClassificationDataset

type Source = str | Path | NonGeoClassificationDataset
EUROSAT_FOLDER = "sentinel_2/tif"
"""Where TorchGeo unpacks EuroSAT's 13-band edition."""
EUROSAT_WHITE = 2750
"""The reflectance, times 10,000, that is white in EuroSAT's own RGB edition."""


@dataclass(frozen=True, eq=False)
class ImageSet:
    """Scene images, each with the index of its class in `class_names`."""

    name: str
    files: list[Path]
    labels: np.ndarray
    class_names: list[str]


def _as_classes(
    title: str, origin: object, folders: dict[str, list[Path]], standard: StandardSet | None
) -> ImageSet:
    prompts = standard.prompts if standard else {}
    images: dict[str, list[Path]] = defaultdict(list)
    for folder, files in folders.items():
        images[prompts.get(simple_name(folder)) or class_name(folder)] += files
    if len(images) < 2:
        raise InputError(
            f"{origin} has {len(images)} sub-folder(s) of images. Give a folder with a "
            "sub-folder for each of at least two classes, holding JPEG, PNG or TIFF files."
        )
    names = sorted(images)
    labels = np.repeat(np.arange(len(names)), [len(images[name]) for name in names])
    files = [file for name in names for file in images[name]]
    return ImageSet(title, files, labels, names)


def open_dataset(source: Source, root: str | Path | None = None) -> ImageSet:
    """Open a TorchGeo dataset, a folder, or a catalogued set, which is downloaded to `root` if need be."""
    if not isinstance(source, str | Path):
        title, folders = type(source).__name__, defaultdict(list)
        for file, label in source.samples:
            folders[source.classes[label]].append(Path(file))
        return _as_classes(title, title, folders, CATALOGUE.get(simple_name(title)))
    path = Path(source).expanduser()
    if path.is_dir():
        return _as_classes(path.resolve().name, path, class_images(path), None)
    name = simple_name(str(source))
    if name not in CATALOGUE or path.name != str(source):
        raise InputError(
            f"'{source}' is neither a folder nor a known data set. Give a folder with a sub-folder "
            f"of images for each class, or one of {', '.join(CATALOGUE)}."
        )
    root = root or os.environ.get("RSGEO_DATASETS") or user_cache_path("rsgeo") / "datasets"
    standard, folder = CATALOGUE[name], Path(root).expanduser() / name
    if not class_images(folder) and not any(folder.rglob("*.parquet")):
        download(standard, folder)
    if not class_images(folder) and (tables := sorted(folder.rglob("*.parquet"))):
        unpack_parquet(tables, standard.label_column, folder / "images")
    dataset = _as_classes(standard.title, folder, class_images(folder), standard)
    if len(dataset.class_names) != standard.classes:
        raise InputError(
            f"{folder} has {len(dataset.class_names)} classes, but {standard.title} has {standard.classes}. "
            f"{by_hand(standard, folder)} To use it as it is, give the folder's path instead of the name."
        )
    return dataset


def open_datasets(data: Source | Sequence[Source], root: str | Path | None = None) -> ImageSet:
    """One or more sets as one. Classes of one name are pooled."""
    given: Any = data if isinstance(data, list | tuple) else [data]
    sets = [open_dataset(one, root) for one in dict.fromkeys(given)]
    names, labels = np.unique([one.class_names[k] for one in sets for k in one.labels], return_inverse=True)
    files = [file for one in sets for file in one.files]
    return ImageSet(" + ".join(one.name for one in sets), files, labels, names.tolist())


def class_name(folder_name: str) -> str:
    """`DenseResidential` and `dense_residential` both read `dense residential` in a prompt."""
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", folder_name).lower().split())


def read_rgb(path: Path) -> np.ndarray:
    """uint8 [H, W, 3], also of EuroSAT's reflectances."""
    if not path.parent.parent.match(EUROSAT_FOLDER):
        return read_image(path)
    import rasterio

    try:
        with rasterio.open(path) as raster:
            bands = raster.read([4, 3, 2])
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}. Download EuroSAT again.") from error
    return (np.moveaxis(bands, 0, 2) / EUROSAT_WHITE * 255).clip(0, 255).round().astype(np.uint8)

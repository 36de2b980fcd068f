"""Pictures in a folder for each class."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from rsgeo.core.errors import InputError

IMAGE_SUFFIXES = {".bmp", ".jp2", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing", "images"}
_BITS_PER_SAMPLE = 258  # a TIFF tag


def class_images(root: Path, *, outermost: bool = False) -> dict[str, list[Path]]:
    """The pictures below `root` by class. Folders of one name are pooled, as train/forest and test/forest.

    The class is the folder that holds a picture or, with `outermost`, the first on the way to it that is
    not a split, so that forest/summer/1.jpg is forest.
    """
    classes: dict[str, list[Path]] = {}
    for folder, files in walk(root):
        parts = folder.relative_to(root).parts
        images = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
        if images and parts:
            outer = [part for part in parts if outermost and part.lower() not in _SPLITS]
            classes.setdefault(outer[0] if outer else folder.name, []).extend(images)
    return classes


def walk(root: Path) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder and its files, in order, less what file managers and archivers leave behind."""
    seen = {root.resolve()}
    for parent, folders, files in os.walk(root, followlinks=True):
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith((".", "__MACOSX")) and Path(parent, name).resolve() not in seen
        )
        seen.update(Path(parent, name).resolve() for name in folders)
        yield Path(parent), [Path(parent, name) for name in sorted(files) if not name.startswith((".", "~$"))]


def read_image(path: str | os.PathLike[str]) -> np.ndarray:
    """An 8-bit picture as uint8 [H, W, 3]."""
    try:
        with Image.open(path) as image:
            # Pillow would clip deeper values, or keep only their top byte, without a word.
            bits = np.max(getattr(image, "tag_v2", {}).get(_BITS_PER_SAMPLE, 8))
            if bits > 8 or image.mode.startswith(("I", "F")):
                raise OSError("it has more than 8 bits a band")
            return np.array(ImageOps.exif_transpose(image).convert("RGB"))
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(
            f"Cannot read {path}: {error}. Save it as an 8-bit RGB picture, or remove it."
        ) from error

"""Captioned images, from RSICD's JSON or a table of image and caption."""

import json
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rsgeo.core.errors import InputError
from rsgeo.core.textfile import cell_at, find_header, read_text, split_rows
from rsgeo.datasets.catalogue import simple_name

log = logging.getLogger(__name__)

TEST_SHARE = 0.1
_SPLITS = {
    **dict.fromkeys(("", "train", "training", "restval"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
Entry = tuple[str, str, str, str]  # where it stands in the file, image, caption, split


@dataclass(frozen=True, eq=False)
class Captions:
    """Distinct image `files` and `texts`. For each image: the indices of its texts, and its split."""

    path: Path
    files: list[Path]
    texts: list[str]
    texts_of: list[list[int]]
    splits: np.ndarray

    def of_classes(self, names: Sequence[str]) -> np.ndarray:
        """Which images lie in a folder of one of these names, or are named like RSICD's `airport_12.jpg`."""
        keys = set(map(simple_name, names))
        folders_and_stems = ((file.parent.name, file.stem.rstrip("0123456789")) for file in self.files)
        return np.array([not keys.isdisjoint(map(simple_name, pair)) for pair in folders_and_stems])

    def divide(self, excluded: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The images to train on and to test on."""
        train, val, test = (np.flatnonzero((self.splits == s) & ~excluded) for s in ("train", "val", "test"))
        test = test if len(test) else val
        if not len(test):
            shuffled = np.random.default_rng(seed).permutation(train)
            test, train = np.split(shuffled, [max(2, round(TEST_SHARE * len(train)))])
            log.info(
                f"{self.path} marks no test rows, so {len(test)} images are set aside to measure recall."
            )
        if len(train) < 2:
            raise InputError(f"{self.path} leaves {len(train)} image(s) to train on. Add captioned images.")
        return train, test


def read_captions(path: str | Path, images: str | Path | None = None) -> Captions:
    """Image paths start from the folder `images`, or else from the file's own."""
    path = Path(path).expanduser()
    folder = Path(images).expanduser() if images else path.parent
    text = read_text(path)
    entries = (
        _json_entries(text, path) if text.lstrip().startswith(("{", "[")) else _table_entries(text, path)
    )
    texts: dict[str, int] = {}
    texts_of: dict[Path, list[int]] = {}
    splits: dict[Path, set[str]] = {}
    for place, name, caption, split in entries:
        if not name or not caption.strip():
            raise InputError(f"{path}, {place} lacks its image or its caption. Add it, or remove the entry.")
        if split.lower() not in _SPLITS:
            raise InputError(
                f"{path}, {place}: the split '{split}' is unknown. Use train, val or test, "
                "and quote captions that hold a comma."
            )
        file = folder / name.replace("\\", "/")
        if file not in texts_of and not file.is_file():
            raise InputError(
                f"{path}, {place}: there is no image {file}. Name the images' folder with `images`."
            )
        texts_of.setdefault(file, []).append(texts.setdefault(" ".join(caption.split()), len(texts)))
        splits.setdefault(file, set()).add(_SPLITS[split.lower()])
    if not texts:
        raise InputError(f"{path} holds no captions. Give each image one or more.")
    if mixed := sum(len(found) > 1 for found in splits.values()):
        log.warning(f"{mixed} image(s) of {path} are in several splits, and so are not trained on.")
    strictest = [min(found, key=("test", "val", "train").index) for found in splits.values()]
    return Captions(path, list(texts_of), list(texts), list(texts_of.values()), np.array(strictest))


def _json_entries(text: str, path: Path) -> Iterator[Entry]:
    try:
        for number, image in enumerate(json.loads(text)["images"], 1):
            for sentence in image["sentences"]:
                name, caption, split = image["filename"], sentence["raw"], image.get("split", "")
                yield f"image {number}", name.strip(), caption.strip(), split.strip()
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is not in RSICD's form ({type(error).__name__}: {error}). Write it as "
            '{"images": [{"filename": ..., "split": ..., "sentences": [{"raw": ...}]}]}, or as a CSV.'
        ) from error


def _table_entries(text: str, path: Path) -> Iterator[Entry]:
    everything = split_rows(text, path)
    columns, rows = find_header(
        everything,
        caption=r"captions?\d*|title|text|sentence|description",
        image=r"(image|img|file)(file)?(name|path)?|images|path",
        split=r"split|set|subset",
    )
    if "image" not in columns:
        raise InputError(f"{path} has no image and caption columns. Start it with the line 'image,caption'.")
    header = [cells for line, cells in everything.items() if line < min(rows, default=line + 1)][-1]
    # Some tables give each of an image's captions a column.
    numbered = [i for i, cell in enumerate(header) if re.fullmatch(r"caption[ _]?\d+", cell, re.IGNORECASE)]
    for line, cells in rows.items():
        if len(cells) > len(header):
            raise InputError(f"{path}, line {line} has more cells than headings. Quote captions with commas.")
        image, split = cell_at(cells, columns["image"]), cell_at(cells, columns.get("split"))
        for column in sorted({columns["caption"], *(i for i in numbered if cell_at(cells, i))}):
            yield f"line {line}", image, cell_at(cells, column), split

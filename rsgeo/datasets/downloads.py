"""Bring a catalogued data set to disk as a folder of images for each class."""

import json
import logging
from io import BytesIO
from pathlib import Path
from zipfile import BadZipFile

from PIL import Image

from rsgeo.core.errors import InputError
from rsgeo.core.staging import staged
from rsgeo.datasets.catalogue import StandardSet

logger = logging.getLogger(__name__)


def by_hand(standard: StandardSet, folder: Path) -> str:
    """What to do without a download."""
    if standard.torchgeo:
        what = f"the files that torchgeo.datasets.{standard.torchgeo} downloads"
    else:
        what = standard.manual or f"the data folder of https://huggingface.co/datasets/{standard.hub}"
    return f"Fetch {what}, unpack any archives, and put the result in {folder}."


def download(standard: StandardSet, folder: Path) -> None:
    """Fetch whatever `folder` still lacks. It is whole afterwards, or an error says what to do."""
    if standard.manual:
        raise InputError(f"{standard.title} has no automatic download. {by_hand(standard, folder)}")
    logger.info(f"Fetching {standard.title} into {folder} (licence: {standard.licence}).")
    try:
        if standard.torchgeo:
            from torchgeo import datasets

            getattr(datasets, standard.torchgeo)(str(folder), download=True, checksum=True)
        else:
            from huggingface_hub import snapshot_download

            # Staged, so that a download cut short is never taken for the data set.
            with staged([folder], overwrite=True) as (draft,):
                snapshot_download(
                    str(standard.hub), repo_type="dataset", allow_patterns="data/**", local_dir=draft
                )
    except (OSError, RuntimeError, BadZipFile) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"Cannot download {standard.title}: {cause}. {by_hand(standard, folder)}") from error


def unpack_parquet(tables: list[Path], label_column: str, folder: Path) -> None:
    """Write the images of Hugging Face's Parquet files, byte for byte, into a sub-folder for each class."""
    from pyarrow import ArrowException, parquet

    with staged([folder], overwrite=True) as (draft,):
        count = 0
        for path in tables:
            try:
                with parquet.ParquetFile(path) as table:
                    columns = json.loads(table.schema_arrow.metadata[b"huggingface"])["info"]["features"]
                    names = [name.replace("/", " or ").strip(".") for name in columns[label_column]["names"]]
                    for batch in table.iter_batches(64, columns=["image", label_column]):
                        for row in batch.to_pylist():
                            content, count = row["image"]["bytes"], count + 1
                            kind = str(Image.open(BytesIO(content)).format).lower()
                            target = draft / names[row[label_column]] / f"{count:06}.{kind}"
                            target.parent.mkdir(parents=True, exist_ok=True)
                            target.write_bytes(content)
            except (ArrowException, LookupError, TypeError, Image.UnidentifiedImageError) as error:
                raise InputError(
                    f"{path} is not a table of images with class names in {label_column!r} ({error}). "
                    "Delete it and download it again."
                ) from error

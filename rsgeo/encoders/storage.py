"""The folder of prepared models, and the hashing and whole-file writing that the caches share."""

import json
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from platformdirs import user_cache_path

from rsgeo.core.errors import ModelError

KeyPart = str | bytes | np.ndarray
MANIFEST, MANIFEST_FORMAT = "rsgeo.json", 1


def models_folder() -> Path:
    return Path(os.environ.get("RSGEO_MODEL_CACHE") or user_cache_path("rsgeo") / "models").expanduser()


@contextmanager
def writing_models() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ModelError(
            f"Cannot store the prepared model in {models_folder()}: {error.strerror or error}. "
            "Free some space, or set RSGEO_MODEL_CACHE to a folder that you can write to."
        ) from error


def read_manifest(folder: Path) -> dict[str, Any]:
    """What `rsgeo train` wrote about the model in a folder."""
    try:
        manifest = dict(json.loads((folder / MANIFEST).read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise damaged(folder, error) from error
    if manifest.get("format") != MANIFEST_FORMAT:
        raise ModelError(
            f"The model in {folder} has format {manifest.get('format')}, and this rsgeo reads format "
            f"{MANIFEST_FORMAT}. Upgrade rsgeo."
        )
    return manifest


def damaged(folder: Path, error: Exception) -> ModelError:
    return ModelError(f"The model in {folder} is incomplete or damaged ({error}). Copy or train it again.")


def digest(parts: Iterable[KeyPart]) -> str:
    """A 128-bit hash of the parts' types, shapes and contents."""
    hasher = xxhash.xxh3_128()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(f"{part.dtype.str}{part.shape}:".encode())
            hasher.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            content = part.encode(errors="surrogatepass") if isinstance(part, str) else part
            hasher.update(f"{type(part).__name__}{len(content)}:".encode())
            hasher.update(content)
    return hasher.hexdigest()


def write_whole(path: Path, *chunks: bytes) -> None:
    """Write so that other processes see the whole file or none of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{uuid.uuid4().hex}.part")
    try:
        with partial.open("wb") as file:
            file.writelines(chunks)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)

"""Files from the Hugging Face hub. One that is already cached is used without touching the network."""

import errno
import hashlib
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import constants, file_exists, hf_hub_download, try_to_load_from_cache

from rsgeo.core.errors import ModelError

logger = logging.getLogger(__name__)


def cached_file(repository: str, file: str) -> Path | None:
    found = try_to_load_from_cache(repository, file)
    return Path(found) if isinstance(found, str) else None


def hub_file(model: str, repository: str, *files: str) -> Path:
    """The first of `files` that the repository holds. `model` names it in messages."""
    failed = f"Cannot download the model {model} from {repository}"
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", repository):
        raise ModelError(f"'{model}' names no repository. Write hf-hub:OWNER/REPOSITORY.")
    for file in files:
        if (path := cached_file(repository, file)) and _keep_if_whole(path):
            return path
    # The hub passes on its HTTP client's errors, which share no base. Their URLs may be signed.
    try:
        # Asking first fails at once with no network, where a download would keep retrying.
        found = next((file for file in files if file_exists(repository, file)), None)
    except Exception as error:
        if getattr(getattr(error, "response", None), "status_code", None) not in (401, 403, 404):
            raise ModelError(f"{failed}: {_disk_fault(error) or _unreachable(model, error)}") from None
        found = None
    if found is None:
        raise ModelError(
            f"{failed}: {files[0]} is not there, or not open to you. Check the name, accept any licence "
            "on the model's page and run `hf auth login`, or give a downloaded file as `model`."
        )
    logger.info(f"Downloading {found} of the model {model} from {repository}. This happens once.")
    try:
        with silenced("huggingface_hub"):  # its retry warnings quote signed URLs
            path = Path(hf_hub_download(repository, found))
    except Exception as error:
        cause = _disk_fault(error) or f"the download broke ({_line(error)}). Run the command again."
        raise ModelError(f"{failed}: {cause}") from None
    if not _keep_if_whole(path):
        raise ModelError(
            f"{failed}: the file that arrived does not match its checksum. Run the command again."
        )
    return path


@contextmanager
def silenced(library: str) -> Iterator[None]:
    """Keep a library's warnings out of the log."""
    log = logging.getLogger(library)
    before = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(before)


def _keep_if_whole(path: Path) -> bool:
    """The hub names a large file's blob by its SHA-256 but checks only the size. Remove one that differs."""
    if not path.is_symlink() or path.suffix == ".json":
        return True
    blob = path.parent / path.readlink()
    if not re.fullmatch(r"[0-9a-f]{64}", blob.name):
        return True
    with blob.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() == blob.name:
            return True
    logger.warning(f"The download {path} is damaged, and has been removed.")
    for copy in (blob.resolve(), blob, path):  # the blob may link on to a store shared by repositories
        copy.unlink(missing_ok=True)
    return False


def _unreachable(model: str, error: Exception) -> str:
    cause = (
        "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else f"the hub does not answer ({_line(error)})"
    )
    return (
        f"{cause}. Go online once, or run `rsgeo models fetch {model}` on a connected machine and copy its "
        f"Hugging Face cache to {constants.HF_HUB_CACHE}."
    )


def _disk_fault(error: Exception) -> str | None:
    if isinstance(error, OSError) and (error.filename or error.errno == errno.ENOSPC):
        return f"{_line(error)}. Free some space, or set HF_HOME to a folder that you can write to."
    return None


def _line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")

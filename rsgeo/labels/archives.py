"""ZIP files of labels, such as the training files of the Semi-Automatic Classification Plugin (SCP)."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import geopandas as gpd

from rsgeo.core.errors import InputError
from rsgeo.core.staging import scratch_folder

ARCHIVE_SUFFIXES = {".zip", ".scp", ".scpx"}
MAX_BYTES = 2_000_000_000


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """The archive as a folder. Errors raised meanwhile name the archive, not that folder."""
    with scratch_folder() as scratch:
        folder = scratch / path.name
        folder.mkdir()
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                    raise InputError(f"{path} holds over {MAX_BYTES // 10**9} GB. Unpack the labels alone.")
                archive.extractall(folder)
        except (zipfile.BadZipFile, zlib.error, RuntimeError, OSError, EOFError) as error:
            raise InputError(f"Cannot unpack {path}: {error}. Unpack it and name the file inside.") from error
        try:
            yield folder
        except InputError as error:
            raise InputError(str(error).replace(str(folder), str(path))) from error


def with_macroclasses(frame: gpd.GeoDataFrame, file: Path) -> gpd.GeoDataFrame:
    """SCP 8 keeps the names and colours of its macroclasses beside the shapes."""
    listing = file.with_name("macroclasses.xml")
    if "macroclass_id" not in frame or not listing.is_file():
        return frame
    try:
        classes = {item.get("id"): item for item in ElementTree.parse(listing).getroot()}
    except ElementTree.ParseError as error:
        raise InputError(f"{listing} is damaged: {error}. Save the training file again.") from error
    codes = frame["macroclass_id"].astype(str)
    return frame.rename(columns={"macroclass_id": "MC_ID", "class_id": "C_ID"}).assign(
        MC_name=codes.map({code: item.get("name") for code, item in classes.items()}),
        colour=codes.map({code: item.get("color") for code, item in classes.items()}),
    )

"""Where a file stores pixels at all, so that the empty parts of a huge mosaic cost nothing."""

import math
from xml.etree import ElementTree

import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window

_VRT_BLOCK = 256


class Occupancy:
    """One flag for each block of a raster, false only where it stores nothing."""

    def __init__(self, shape: tuple[int, int], block: tuple[int, int]) -> None:
        self.flags, self.block = np.zeros(np.ceil(np.divide(shape, block)).astype(int), bool), block

    def blocks(self, window: Window) -> tuple[slice, ...]:
        return tuple(
            slice(max(int(start // size), 0), max(math.ceil(stop / size), 0))
            for (start, stop), size in zip(window.toranges(), self.block, strict=True)
        )

    def meets(self, window: Window) -> bool:
        return bool(self.flags[self.blocks(window)].any())


def find_occupancy(dataset: DatasetReader) -> Occupancy | None:
    """None if only reading the pixels would tell."""
    if dataset.driver == "GTiff":
        return _tiff_blocks(dataset)
    return _vrt_sources(dataset) if dataset.driver == "VRT" else None


def _tiff_blocks(dataset: DatasetReader) -> Occupancy:
    found = Occupancy(dataset.shape, dataset.block_shapes[0])
    bands = dataset.indexes if dataset.profile.get("interleave") == "band" else [1]
    for row, col in np.ndindex(found.flags.shape):
        key = f"BLOCK_OFFSET_{col}_{row}"
        found.flags[row, col] = any(dataset.get_tag_item(key, "TIFF", bidx=band) for band in bands)
    return found


def _vrt_sources(dataset: DatasetReader) -> Occupancy | None:
    found = Occupancy(dataset.shape, (_VRT_BLOCK, _VRT_BLOCK))
    for band in dataset.indexes:
        sources = dataset.tags(band, "vrt_sources").values()
        places = [ElementTree.fromstring(source).find("DstRect") for source in sources]
        if not places or None in places:  # a warped or raw VRT, or a source that fills the whole raster
            return None
        for place in (one for one in places if one is not None):
            window = Window(*(float(place.attrib[key]) for key in ("xOff", "yOff", "xSize", "ySize")))
            found.flags[found.blocks(window)] = True
    return found

"""The reader of class maps, under its earlier name."""

from rsgeo.core.mapfile import MapFile, class_indices, open_raster, read_map

__all__ = ["MapFile", "class_indices", "open_raster", "read_map"]

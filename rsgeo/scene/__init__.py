"""Rasters as people have them, read window by window as stretched pixels and a mask."""

from rsgeo.scene.delivery import Empty, Failure, Overcast, Part
from rsgeo.scene.layers import Layer, open_layers
from rsgeo.scene.opening import open_scenes
from rsgeo.scene.reader import Block, Scene

__all__ = ["Block", "Empty", "Failure", "Layer", "Overcast", "Part", "Scene", "open_layers", "open_scenes"]

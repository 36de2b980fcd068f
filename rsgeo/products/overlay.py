"""Labelled geometries laid over a map's pixels, under their earlier name."""

from rsgeo.core.legend import NO_CLASS
from rsgeo.vectors.overlay import Overlay

__all__ = ["NO_CLASS", "Overlay"]

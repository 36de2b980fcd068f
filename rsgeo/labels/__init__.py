"""Class lists, labels, and the layers in which people correct a map."""

from rsgeo.labels.classlist import parse_classes, read_classes, read_groups
from rsgeo.labels.corrections import review_layer, shots_layer
from rsgeo.labels.fields import find_class_field
from rsgeo.labels.footprints import Footprint
from rsgeo.labels.inputs import LabelInput
from rsgeo.labels.labels import Labels, Unused
from rsgeo.labels.matching import label_texts, match_labels, nearest_name
from rsgeo.labels.old_map import OldMap, share_legend
from rsgeo.labels.reader import read_labels

__all__ = [
    "Footprint",
    "LabelInput",
    "Labels",
    "OldMap",
    "Unused",
    "find_class_field",
    "label_texts",
    "match_labels",
    "nearest_name",
    "parse_classes",
    "read_classes",
    "read_groups",
    "read_labels",
    "review_layer",
    "share_legend",
    "shots_layer",
]

"""Legends and forms for QGIS. Built as XML trees, so class names stay text."""

import re
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, tostring

from rsgeo.core.legend import LandClass, Legend

QGIS_VERSION = "3.22.0"
QGIS_NULL = "{2839923C-8B7D-419E-B84B-CA2FE9B80EC7}"
"""The drop-down entry that QGIS stores as NULL."""
UNCHANGED = ("no change", "unchanged")
"""The names of a change map's first class, which is not drawn, so that the changes stand out on the image."""


def legible(text: str) -> str:
    """Without the control characters that XML cannot hold and fonts cannot draw."""
    return re.sub("[\x00-\x1f\x7f\ufffe\uffff]", " ", text)


def colour_table(legend: Legend) -> Element:
    table, colours = Element("ColorTable"), {c.code: _rgba(c) for c in legend}
    for code in range(max(colours) + 1):
        SubElement(table, "Entry", {f"c{i}": str(v) for i, v in enumerate(colours.get(code, (0,) * 4), 1)})
    return table


def raster_legend(legend: Legend) -> Element:
    """A GDAL sidecar: an attribute table for QGIS from 3.30 on, and category names for older ones."""
    dataset = Element("PAMDataset")
    band = SubElement(dataset, "PAMRasterBand", band="1")
    names = {c.code: legible(c.name) for c in legend}
    categories = SubElement(band, "CategoryNames")
    for code in range(max(names) + 1):
        SubElement(categories, "Category").text = names.get(code, "")
    if not all(_rgba(c)[3] for c in legend):  # a TIFF's own colour table cannot be transparent
        band.append(colour_table(legend))
    table = SubElement(band, "GDALRasterAttributeTable", tableType="thematic")
    # Name, GDALRATFieldType and GDALRATFieldUsage of each column.
    fields = [
        ("value", 0, 5),
        ("name", 2, 2),
        ("red", 0, 6),
        ("green", 0, 7),
        ("blue", 0, 8),
        ("alpha", 0, 9),
    ]
    for index, field in enumerate(fields):
        _fill(SubElement(table, "FieldDefn", index=str(index)), ("Name", "Type", "Usage"), field)
    for index, c in enumerate(legend):
        _fill(SubElement(table, "Row", index=str(index)), "F" * 6, (c.code, names[c.code], *_rgba(c)))
    return dataset


def classes_style(legend: Legend) -> str:
    style = Element("qgis", version=QGIS_VERSION, styleCategories="Symbology")
    _categorise(style, "code", "fill", [(str(c.code), c.name, _rgba(c)) for c in legend])
    return tostring(style, encoding="unicode")


def zones_style(legend: Legend, field: str) -> str:
    """Each zone in the colour of the class that `field` names."""
    style = Element("qgis", version=QGIS_VERSION, styleCategories="Symbology")
    _categorise(
        style, field, "fill", [*((c.name, c.name, c.colour) for c in legend), ("", "none", (238,) * 3)]
    )
    return tostring(style, encoding="unicode")


def outline_style() -> str:
    """Unfilled polygons, so that the map shows through."""
    style = Element("qgis", version=QGIS_VERSION, styleCategories="Symbology")
    symbols = SubElement(SubElement(style, "renderer-v2", type="singleSymbol"), "symbols")
    _symbol(symbols, 0, "fill", {"style": "no", "outline_width": "0.5"})
    return tostring(style, encoding="unicode")


def labelling_style(legend: Legend, *, points: bool, blank: str) -> str:
    """A drop-down of the classes on the field `class` and, for points, markers in their colours."""
    style = Element("qgis", version=QGIS_VERSION, styleCategories="Forms|Fields" + "|Symbology" * points)
    if points:
        known = [(c.name, c.name, c.colour) for c in legend]
        _categorise(style, "class", "marker", [*known, ("", blank, (255, 255, 255))])
    _drop_down(SubElement(style, "fieldConfiguration"), "class", [c.name for c in legend])
    return tostring(style, encoding="unicode")


def objects_style(legend: Legend, reviews: Iterable[str]) -> str:
    """See-through objects in their classes' colours, with a drop-down of the reviews."""
    style = Element("qgis", version=QGIS_VERSION, styleCategories="Forms|Fields|Symbology")
    _categorise(style, "class", "fill", [(c.name, c.name, (*c.colour, 110)) for c in legend], outlined=True)
    _drop_down(SubElement(style, "fieldConfiguration"), "review", reviews)
    return tostring(style, encoding="unicode")


def _drop_down(fields: Element, name: str, values: Iterable[str]) -> None:
    field = SubElement(fields, "field", name=name)
    config = SubElement(SubElement(field, "editWidget", type="ValueMap"), "config")
    choices = SubElement(SubElement(config, "Option", type="Map"), "Option", type="List", name="map")
    for label, value in [("(none)", QGIS_NULL), *((value, value) for value in values)]:
        _options(choices, {legible(label): legible(value)})


def _rgba(entry: LandClass) -> tuple[int, ...]:
    return (*entry.colour, 0 if entry.code == 1 and entry.name in UNCHANGED else 255)


def _categorise(
    style: Element,
    field: str,
    kind: str,
    entries: list[tuple[str, str, tuple[int, ...]]],
    outlined: bool = False,
) -> None:
    renderer = SubElement(style, "renderer-v2", type="categorizedSymbol", attr=field)
    categories, symbols = SubElement(renderer, "categories"), SubElement(renderer, "symbols")
    for index, (value, label, colour) in enumerate(entries):
        SubElement(
            categories,
            "category",
            value=legible(value),
            label=legible(label),
            symbol=str(index),
            render="true",
        )
        look = (
            {"outline_style": "solid" if outlined else "no"}
            if kind == "fill"
            else {"size": "3", "outline_width": "0.4"}
        )
        _symbol(symbols, index, kind, {"color": ",".join(map(str, (*colour, 255)[:4])), **look})


def _symbol(symbols: Element, index: int, kind: str, look: dict[str, str]) -> None:
    symbol = SubElement(symbols, "symbol", type=kind, name=str(index), alpha="1")
    layer = SubElement(symbol, "layer", {"class": f"Simple{kind.title()}", "enabled": "1"})
    _options(layer, {"outline_color": "0,0,0,255", **look})


def _options(parent: Element, values: dict[str, str]) -> None:
    options = SubElement(parent, "Option", type="Map")
    for name, value in values.items():
        SubElement(options, "Option", type="QString", name=name, value=value)


def _fill(parent: Element, tags: str | tuple[str, ...], values: tuple[object, ...]) -> None:
    for tag, value in zip(tags, values, strict=True):
        SubElement(parent, tag).text = str(value)

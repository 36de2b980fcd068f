"""Legends kept as symbology: QGIS styles and colour maps."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree

from rsgeo.core.errors import InputError
from rsgeo.core.palettes import qml_palette, without_code
from rsgeo.labels.colours import parse_colour
from rsgeo.labels.entries import Entry, join_namesakes
from rsgeo.labels.matching import as_code, tidy

_COLOUR_MAP_LINE = re.compile(
    r"(-?\d+(?:\.\d+)?)((?:[\s,;:]+\d{1,3}){3})(?:[\s,;:]+(\d{1,3})(?=$|[\s,;]))?(?:[\s,;]+(.*))?"
)
_COLOUR_MAP_EXTRAS = re.compile(r"#.*|INTERPOLATION:.*|(nv|default)\b.*|[\s,;]*", re.I)


def qml_entries(text: str, origin: str) -> list[Entry]:
    """The classes of a paletted or pseudocolour raster, or of a categorised vector layer."""
    try:
        root = ElementTree.fromstring(text.strip())
        entries = [
            Entry(name or str(code), code, colour) for code, (name, colour) in qml_palette(root).items()
        ]
        colours = {
            symbol.get("name"): option.get("value") or option.get("v")
            for symbol in root.iterfind(".//renderer-v2/symbols/symbol")
            for option in reversed(list(symbol.iter()))
            if (option.get("name") or option.get("k")) in ("color", "line_color")
        }
        for item in root.iterfind(".//renderer-v2/categories/category"):
            label, colour = tidy(item.get("label", "")), colours.get(item.get("symbol"))
            # A merged category lists its values inside it.
            values = [tidy(part.get("value", "")) for part in item.findall("val") or [item]]
            for value in (value for value in values if value not in ("", "NULL")):
                if as_code(value) is not None:
                    entries.append(_entry(value, label, colour))
                else:
                    aliases = (value,) if label and label != value else ()
                    entries.append(
                        Entry(label or value, None, parse_colour(colour) if colour else None, aliases=aliases)
                    )
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"Cannot read {origin} as a QGIS style of classes: {error}.") from error
    if not entries:
        raise InputError(f"{origin} has no classes. Save the style of a paletted or categorised layer.")
    return join_namesakes(entries)


def colour_map_entries(lines: Sequence[str], origin: str) -> list[Entry]:
    """Lines of `code red green blue [alpha] [name]`, as QGIS, GDAL and ArcGIS write; none if they are not."""
    found = {
        number: _COLOUR_MAP_LINE.fullmatch(line)
        for number, line in enumerate(map(tidy, lines), 1)
        if not _COLOUR_MAP_EXTRAS.fullmatch(line)
    }
    if 2 * sum(map(bool, found.values())) <= len(found):
        return []
    entries = []
    for number, match in found.items():
        try:
            if match and match[3] != "0":
                entries.append(_entry(match[1], (match[4] or "").strip('" ,;'), match[2].strip(" ,;:")))
            elif not match and entries:  # above the first, it is a title
                raise ValueError("write the code, red, green, blue and name, as the other lines do")
        except ValueError as error:
            raise InputError(f"{origin}, line {number}: {error}.") from None
    return entries


def _entry(value: str, label: str, colour: str | None) -> Entry:
    if (code := as_code(value)) is None:
        raise ValueError(f"the value '{value}' is not a whole number, so it is no class code")
    return Entry(without_code(tidy(label), code) or str(code), code, parse_colour(colour) if colour else None)

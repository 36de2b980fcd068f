"""The names and colours that other programs keep for a raster's values."""

import math
import re
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import rasterio.shutil
from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader, MemoryFile

from rsgeo.core.errors import InputError
from rsgeo.core.textfile import read_text


class Swatch(NamedTuple):
    """The name is empty, and the colour None, where the file gives none."""

    name: str = ""
    colour: tuple[int, int, int] | None = None


def read_palette(path: Path, source: DatasetReader) -> dict[int, Swatch]:
    """By value. A QGIS style beside the file comes first, as it is what its maker sees."""
    table = source.colormap(1) if source.colorinterp[0] == ColorInterp.palette else {}
    names = _gdal_names(source)
    palette = {v: Swatch(names.get(v, ""), table[v][:3] if v in table else None) for v in {*table, *names}}
    if (style := path.with_suffix(".qml")).is_file():
        try:
            root = ElementTree.fromstring(read_text(style).strip())
            styled = {} if root.find(".//*[@colorRampType='INTERPOLATED']") is not None else qml_palette(root)
        except (ElementTree.ParseError, ValueError) as error:
            raise InputError(f"Cannot read the style {style}: {error}. Save it again, or move it.") from error
        palette |= {v: Swatch(name or names.get(v, ""), colour) for v, (name, colour) in styled.items()}
    return palette


def qml_palette(root: ElementTree.Element) -> dict[int, Swatch]:
    """The visible values of a paletted or pseudocolour raster's style. Raises ValueError."""
    palette, codes = {}, [0, 0]
    # The items of a discrete ramp are upper bounds, and the last has none.
    discrete = root.find(".//colorrampshader[@colorRampType='DISCRETE']") is not None
    for item in (*root.iter("paletteEntry"), *root.iterfind(".//colorrampshader/item")):
        value = float(item.get("value", ""))
        if not (discrete or value.is_integer()):
            raise ValueError(f"the value '{item.get('value')}' is not a whole number, so it is no class code")
        codes.append(math.floor(value) if value < math.inf else codes[-1] + max(codes[-1] - codes[-2], 1))
        if item.get("alpha") != "0":
            red, green, blue = bytes.fromhex(item.get("color", "")[1:7])
            palette[codes[-1]] = Swatch(without_code(item.get("label", ""), codes[-1]), (red, green, blue))
    return palette


def without_code(label: str, code: int) -> str:
    """The name in a label such as "10 - water". Empty if it has only numbers, as "10" or "<= 10" has."""
    name = re.sub(rf"^{code}\s*[-–:=.)]?\s+", "", " ".join(label.split()))
    return name if any(map(str.isalpha, name)) else ""


def _gdal_names(source: DatasetReader) -> dict[int, str]:
    """From an attribute table or category names. rasterio shows neither, but a VRT copy lists both."""
    with MemoryFile(ext=".vrt") as vrt:
        rasterio.shutil.copy(source, vrt.name, "VRT")
        tree = ElementTree.fromstring(vrt.read().decode(errors="replace"))
    names = {code: item.text for code, item in enumerate(tree.iter("Category"))}
    columns = list(tree.iter("FieldDefn"))
    titles = [column.findtext("Name", "").casefold() for column in columns]
    usages = [column.findtext("Usage") for column in columns]
    texts = [i for i, column in enumerate(columns) if column.findtext("Type") == "2"]
    if texts:
        # GDAL's usage 2 marks the name and 5 the value. Without a value, the row's number is the value.
        name = usages.index("2") if "2" in usages else texts[0]
        value = usages.index("5") if "5" in usages else titles.index("value") if "value" in titles else None
        for number, row in enumerate(tree.iter("Row")):
            names[number if value is None else int(float(row[value].text or 0))] = row[name].text
    return {code: name.strip() for code, name in names.items() if name and name.strip()}

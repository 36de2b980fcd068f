"""Image, map and legend side by side, above a scale bar."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rsgeo.core.legend import LandClass, Legend, grouped
from rsgeo.products.areas import AreaUnit, ClassArea, area_unit, group_areas
from rsgeo.products.lettering import font_for, plain_font
from rsgeo.products.overview import Overview, paint
from rsgeo.products.styles import legible

PANEL, THINNEST = 800, 24
MARGIN, TEXT, LINE, SWATCH, NAME_WIDTH = 20, 16, 26, 18, 300
MOST_ENTRIES, FEWEST_LINES = 60, 20
PAPER, INK, FAINT = (255, 255, 255), (32, 32, 32), (105, 105, 105)
LONGEST_BAR = PANEL // 4


def write_picture(
    path: Path, image: Overview | None, codes: Overview, legend: Legend, areas: Sequence[ClassArea]
) -> None:
    size = width, height = [
        max(THINNEST, round(PANEL * min(1, side))) for side in (codes.aspect, 1 / codes.aspect)
    ]
    panels = {"Image": Image.fromarray(image.pixels).resize(size, Image.Resampling.BICUBIC)} if image else {}
    # Blending the map's colours would invent classes.
    drawn = np.asarray(Image.fromarray(codes.pixels).resize(size, Image.Resampling.NEAREST))
    panels["Map"] = Image.fromarray(paint(drawn, legend))
    lines = max(FEWEST_LINES, height // LINE)
    keys = [_titled("Legend", _legend(legend, areas, lines))]
    if totals := group_areas(legend, areas):
        groups, places = grouped(legend)
        merged = tuple(replace(c, colour=groups[n].colour) for c, n in zip(legend, places, strict=True))
        panels["Groups"] = Image.fromarray(paint(drawn, merged))
        keys.append(_titled("Groups", _legend(groups, totals, lines)))
    maps = _arrange([_titled(*panel) for panel in panels.items()], across=width <= 3 * height)
    if resolution := codes.grid.resolution:
        # A very thin map is drawn thicker than it is, so the scale is that of the longer side.
        ground_side = resolution * math.sqrt(
            math.prod(codes.grid.shape) * max(codes.aspect, 1 / codes.aspect)
        )
        maps = _arrange([maps, _scale_bar(ground_side / PANEL)], across=False)
    page = _arrange([maps, _arrange(keys, across=False)], across=True, border=MARGIN)
    page.save(path, "PNG", compress_level=1)


def _scale_bar(metres_a_pixel: float) -> Image.Image:
    """The longest bar that fits and whose length is 1, 2 or 5 times a power of ten."""
    longest = LONGEST_BAR * metres_a_pixel
    power = 10.0 ** math.floor(math.log10(longest))
    metres = max(step * power for step in (0.5, 1, 2, 5) if step * power <= longest)
    text = f"{metres / 1000:,g} km" if metres >= 1000 else f"{metres:g} m"
    length, font = round(metres / metres_a_pixel), plain_font(TEXT)
    bar = Image.new("RGB", (length + TEXT + math.ceil(font.getlength(text)), SWATCH), PAPER)
    draw = ImageDraw.Draw(bar)
    draw.rectangle((0, SWATCH // 3, length - 1, 2 * SWATCH // 3), INK)
    draw.text((length + TEXT // 2, SWATCH // 2), text, INK, font, anchor="lm")
    return bar


def _titled(title: str, body: Image.Image) -> Image.Image:
    font = plain_font(TEXT)
    page = Image.new("RGB", (max(body.width, math.ceil(font.getlength(title))), body.height + LINE), PAPER)
    ImageDraw.Draw(page).text((0, 0), title, FAINT, font)
    page.paste(body, (0, LINE))
    return page


def _arrange(parts: Sequence[Image.Image], *, across: bool, border: int = 0) -> Image.Image:
    sizes = np.array([part.size for part in parts])
    direction = np.array([across, not across])
    corners = border + (np.cumsum(sizes + MARGIN, axis=0) - sizes - MARGIN) * direction
    page = Image.new("RGB", tuple(((corners + sizes).max(axis=0) + border).tolist()), PAPER)
    for part, corner in zip(parts, corners.tolist(), strict=True):
        page.paste(part, tuple(corner))
    return page


def _legend(legend: Legend, areas: Sequence[ClassArea], lines: int) -> Image.Image:
    """In the list's order. Of a very long list, only the largest classes."""
    shown = sorted(sorted(range(len(legend)), key=lambda i: -areas[i].share)[:MOST_ENTRIES])
    columns = np.array_split(shown, math.ceil(len(shown) / lines))
    unit = area_unit(area.area_m2 for area in areas)
    key = _arrange([_column([(legend[i], areas[i]) for i in part], unit) for part in columns], across=True)
    if hidden := len(legend) - len(shown):
        key = _arrange(
            [key, _titled(f"and {hidden} smaller classes", Image.new("RGB", (0, 0)))], across=False
        )
    return key


def _column(entries: list[tuple[LandClass, ClassArea]], unit: AreaUnit | None) -> Image.Image:
    plain = plain_font(TEXT)
    names = [_name(land_class) for land_class, _ in entries]
    figures = [[f"{area.share:.1%}" for _, area in entries]]
    if unit:
        figures.append([f"{unit.figure(area.area_m2)} {unit.name}" for _, area in entries])
    name_left = SWATCH + TEXT // 2
    name_right = name_left + max(font.getlength(text) for text, font in names)
    rights = name_right + np.cumsum([TEXT + max(map(plain.getlength, texts)) for texts in figures])
    page = Image.new("RGB", (math.ceil(rights[-1]) + 1, LINE * len(entries)), PAPER)
    draw = ImageDraw.Draw(page)
    for line, ((land_class, _), (text, font)) in enumerate(zip(entries, names, strict=True)):
        top = line * LINE
        draw.rectangle((0, top, SWATCH, top + SWATCH), tuple(land_class.colour), FAINT)
        draw.text((name_left, top + TEXT - 1), text, INK, font, anchor="ls")
        for right, texts in zip(rights, figures, strict=True):
            draw.text((right, top + TEXT - 1), texts[line], FAINT, plain, anchor="rs")
    return page


def _name(land_class: LandClass) -> tuple[str, ImageFont.FreeTypeFont]:
    """The name, cut to fit. Where no installed font has its script, a description or the code stands in."""
    texts = (legible(text)[:100] for text in (land_class.name, *land_class.descriptions))
    drawable = ((text, font) for text in texts if (font := font_for(text, TEXT)))
    text, font = next(drawable, (f"class {land_class.code}", plain_font(TEXT)))
    # Long names often differ only at the end, so the middle goes.
    keep = int(len(text) * NAME_WIDTH / (font.getlength(text) or 1)) - 2
    return (text if keep >= len(text) - 2 else f"{text[: keep * 2 // 3]}…{text[-keep // 3 :]}"), font

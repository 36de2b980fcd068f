"""The report of a map: one HTML file that needs no other."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pyproj

from rsgeo.core.legend import Legend, grouped
from rsgeo.core.mapfile import MapFile
from rsgeo.core.tags import hex_colour
from rsgeo.core.version import VERSION
from rsgeo.products.areas import AreaUnit, ClassArea, area_unit, group_areas
from rsgeo.products.overview import NOTHING, data_url

MAX_MATRIX_CLASSES = 100
_SCRIPT = """
const slider = document.getElementById("slider");
slider?.addEventListener("input", () => slider.parentNode.style.setProperty("--split", slider.value + "%"));
"""
_CONFIDENCE_COLOURS = np.array([(40, 20, 80), (50, 100, 145), (60, 175, 130), (250, 240, 150)])


@dataclass(frozen=True)
class Confidence:
    """`picture` is in percent, and above 100 where there is none. `counts` is pixels by class and percent."""

    picture: np.ndarray
    counts: np.ndarray

    @property
    def means(self) -> list[float | None]:
        return [float(row @ np.arange(101) / row.sum()) if row.any() else None for row in self.counts]

    @property
    def bands(self) -> list[dict[str, Any]]:
        lows = np.arange(0, 100, 10)
        shares = 100 * np.add.reduceat(self.counts.sum(axis=0), lows) / max(self.counts.sum(), 1)
        return [
            {"low": low, "high": 100 if low == 90 else low + 9, "share": share, "colour": _shade(low + 5)}
            for low, share in zip(lows, shares, strict=True)
        ][::-1]


@dataclass(frozen=True)
class Thumbnail:
    name: str
    caption: str
    picture: np.ndarray | None


@dataclass(frozen=True)
class Report:
    """What the page shows. `pictures` holds each map in RGB, by name, and `image` what lies under a lone one.

    Of a folder of maps, `map` is the first.
    """

    path: Path
    map: MapFile
    legend: Legend
    areas: Sequence[ClassArea]
    pictures: Mapping[str, np.ndarray]
    aspect: float = 1
    image: np.ndarray | None = None
    confidence: Confidence | None = None
    shots: Sequence[Thumbnail] = ()
    shot_count: int = 0


def render_report(report: Report, accuracy: Mapping[str, Any]) -> str:
    """The page. `accuracy` is the object that `rsgeo assess --json` prints."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {
        "figure": format_figure,
        "area": format_area,
        "count": "{:,}".format,
        "css": hex_colour,
        "file": lambda path: Path(path).name,
        "lossless": lambda pixels: data_url(pixels, "png"),
        "photo": lambda pixels: data_url(pixels, "jpeg", quality=85),
        "shaded": _shade,
        "setting": lambda value: ", ".join(map(str, value)) if isinstance(value, list) else value,
    }
    template = environment.from_string(files(__package__).joinpath("report.html.jinja").read_text("utf-8"))
    crs = report.map.grid.crs
    return template.render(
        report=report,
        crs=pyproj.CRS.from_user_input(crs).name if crs else "no coordinate system",
        accuracy=accuracy,
        groups=grouped(report.legend)[0],
        group_areas=group_areas(report.legend, report.areas),
        matrix=_lay_out_matrix(accuracy["confusion_matrix"]),
        unit=area_unit(area.area_m2 for area in report.areas),
        script=_SCRIPT,
        script_hash="sha256-" + base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode(),
        version=VERSION,
    )


def format_figure(value: float | None, margin: float | None = None) -> str:
    return "–" if value is None else " ± ".join(f"{n:,.1f}" for n in (value, margin) if n is not None)


def format_area(area_m2: float | None, unit: AreaUnit, margin_m2: float | None = None) -> str:
    return (
        "–" if area_m2 is None else " ± ".join(unit.figure(n) for n in (area_m2, margin_m2) if n is not None)
    )


def _shade(percent: np.ndarray | np.integer) -> np.ndarray:
    stops = np.linspace(0, 100, len(_CONFIDENCE_COLOURS))
    palette = np.tile(NOTHING, (256, 1))
    palette[:101] = np.transpose([np.interp(range(101), stops, channel) for channel in _CONFIDENCE_COLOURS.T])
    return palette[percent]


def _lay_out_matrix(matrix: Mapping[str, Any]) -> dict[str, Any] | None:
    """Without the classes that neither side has."""
    counts = np.array(matrix["counts"])
    shown = np.flatnonzero(counts.sum(0) + counts.sum(1))
    if len(shown) > MAX_MATRIX_CLASSES:
        return None
    counts = counts[np.ix_(shown, shown)]
    return {"names": [matrix["classes"][k] for k in shown], "rows": counts.tolist(), "totals": counts.sum(0)}

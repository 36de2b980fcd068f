"""What `rsgeo live` can be asked: the library's calls, from JSON and back to it."""

import base64
import zlib
from collections.abc import Callable
from typing import Any

import geopandas as gpd
import numpy as np
from rasterio.windows import Window

import rsgeo
from rsgeo.core.legend import name_key
from rsgeo.core.tags import hex_colour
from rsgeo.labels import read_classes
from rsgeo.live.examples import object_examples
from rsgeo.live.legends import revised
from rsgeo.live.overruling import exact_object, patch_at
from rsgeo.live.views import ProgressiveView, window_over
from rsgeo_cli.map import summary

MAX_CLASSES = 255
MOST_DOUBTS = 200
SKIP = "skip"

Json = dict[str, Any]


class Answers:
    """`opened` and `fitted` give the Mapper. Bounds, and shapes as WKT, come and go in `crs`."""

    def __init__(self, opened: Callable[[], rsgeo.Mapper], fitted: Callable[[], rsgeo.Mapper]) -> None:
        self._opened, self._fitted = opened, fitted
        self.crs: str | None = None
        self._shown: ProgressiveView | None = None

    def legend(self, lines: list[str], earlier: list[str], labelled: list[str]) -> Json:
        """The classes of `lines`, or else of the saved classifier, and the new names of `earlier` ones."""
        legend, renamed = read_classes(lines) if lines else self._opened().legend, dict[str, str]()
        if earlier:
            legend, renamed = revised(read_classes(earlier), legend, labelled)
        if len(legend) > MAX_CLASSES:
            raise rsgeo.InputError(f"Live mapping takes {MAX_CLASSES} classes at most. Use “Map land cover”.")
        if any(name_key(entry.name) == SKIP for entry in legend):
            raise rsgeo.InputError("“skip” marks the places that were skipped. Give the class another name.")
        classes = [
            {"name": c.name, "code": c.code, "colour": hex_colour(c.colour), "texts": c.descriptions}
            | ({"group": c.group} if c.group else {})
            for c in legend
        ]
        return {"legend": classes, "renamed": renamed}

    def view(self, bounds: list[float]) -> Json | None:
        mapper = self._fitted()
        window = window_over(mapper.grid, bounds, self.crs)
        self._shown = None if window is None else ProgressiveView(mapper, window)
        return self._picture()

    def refine(self) -> Json | None:
        """The last view again, with one more piece of its estimate replaced by the real map."""
        if self._shown:
            self._shown.refine()
        return self._picture()

    def suggest(self) -> Json | None:
        """The place most worth labelling, and its two likeliest classes."""
        for place in _to_crs(self._fitted().suggest(1), self.crs).itertuples():
            return {"x": place.geometry.x, "y": place.geometry.y, "classes": [place.first, place.second]}
        return None

    def signatures(self) -> list[Json]:
        return self._fitted().signatures().to_dict("records")

    def patch(self, point: str) -> str:
        """The patch of the last view around a point."""
        if not self._shown or self._shown.step > 1:
            raise rsgeo.InputError("Zoom in to change a patch, so that the map is drawn pixel by pixel.")
        (place,), view = self._shapes([point]), self._shown.view
        return self._texts(gpd.GeoSeries([patch_at(view, place)], crs=view.grid.crs))[0]

    def encode(self, bounds: list[float]) -> None:
        self._opened().prepare_outlines(self._window(bounds))

    def outline(
        self, points: list[str], exclude: list[str], box: list[str], bounds: list[float]
    ) -> list[str]:
        on, off, around = (self._shapes(texts) if texts else None for texts in (points, exclude, box))
        return self._texts(self._opened().outline(on, exclude=off, box=around, window=self._window(bounds)))

    def exact(self, outline: str, name: str) -> list[tuple[str, str]]:
        """The shapes that make one object exact, each with its class. The object is the last."""
        overrides = exact_object(self._fitted(), self._shapes([outline])[0], name)
        return list(zip(self._texts(overrides), overrides["class"], strict=True))

    def objects(self, name: str, square: bool, output: str, bounds: list[float] | None = None) -> None:
        """Write the objects like the examples of a class: those within `bounds`, or all."""
        mapper = self._fitted()
        like = {"examples": object_examples(mapper.shots, mapper.legend, name), "square": square}
        if bounds:
            mapper.objects(self._window(bounds), **like).to_file(output, layer="objects")
        else:
            mapper.write_objects(output, **like)

    def write(
        self, output: str, ungrouped: str | None, overwrite: bool, min_area: float, smooth: bool
    ) -> Json:
        """Return what `rsgeo map --json` prints. With `ungrouped`, `output` is the map of the groups."""
        mapper = self._fitted()
        finish: Json = {"min_area": min_area or None, "smooth": smooth}
        if ungrouped is None:
            return summary(mapper.write(output, overwrite, **finish))
        mapper.write(ungrouped, overwrite)
        return summary(rsgeo.regroup(ungrouped, output=output, overwrite=overwrite, **finish))

    def sample(self, map: str, points: int, output: str) -> None:
        rsgeo.sample(map, points, output=output)

    def assess(self, map: str, sample: str, report: str | None) -> Json:
        return rsgeo.assess(map, sample, output=report, overwrite=True).as_dict()

    def _picture(self) -> Json | None:
        """The view, a byte a pixel: its class's place in `codes` or 255, and confidence."""
        if self._shown is None:
            return None
        view, shots = self._shown.view, self._shown.mapper.shots
        codes = [entry.code for entry in view.legend]
        places = np.full(2**16, 255, np.uint8)
        places[codes] = range(len(codes))
        noted = shots[shots["note"].notna() & ~shots["override"] & (shots["class"] != SKIP)]
        left, bottom, right, top = view.grid.bounds
        noted = _to_crs(noted, view.grid.crs).cx[left:right, bottom:top].tail(MOST_DOUBTS)
        marks = noted.representative_point()
        return {
            "crs": view.grid.crs and view.grid.crs.to_wkt(),
            "transform": view.grid.transform[:6],
            "size": [view.grid.width, view.grid.height],
            "codes": codes,
            "classes": _packed(places[view.classes]),
            "confidence": _packed(view.confidence),
            "refined": [self._shown.done, len(self._shown.pieces)],
            "doubts": list(zip(marks.x, marks.y, noted["note"], strict=True)),
        }

    def _window(self, bounds: list[float] | None) -> Window:
        if not bounds or (window := window_over(self._opened().grid, bounds, self.crs)) is None:
            raise rsgeo.InputError("The image is out of view. Move the canvas to it.")
        return window

    def _shapes(self, texts: list[str]) -> gpd.GeoSeries:
        return _to_crs(gpd.GeoSeries.from_wkt(texts, crs=self.crs), self._opened().grid.crs)

    def _texts(self, shapes: gpd.GeoSeries | gpd.GeoDataFrame) -> list[str]:
        return list(_to_crs(shapes.geometry, self.crs).to_wkt(rounding_precision=-1))


def _to_crs[T: (gpd.GeoSeries, gpd.GeoDataFrame)](shapes: T, crs: Any) -> T:
    """A picture has no CRS, and its shapes stay as they are."""
    return shapes.to_crs(crs) if shapes.crs and crs else shapes


def _packed(pixels: np.ndarray) -> str:
    return base64.b64encode(zlib.compress(pixels.tobytes(), 1)).decode()

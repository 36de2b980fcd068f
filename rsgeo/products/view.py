"""A map in memory, and the forms in which other libraries take it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING

import numpy as np

from rsgeo.core.errors import InputError
from rsgeo.core.grid import Grid
from rsgeo.core.legend import Legend, nodata_of
from rsgeo.core.mapfile import strips
from rsgeo.core.tags import hex_colour
from rsgeo.products.areas import ClassArea, Ground, area_unit, class_areas
from rsgeo.products.geotiff import CONFIDENCE_NODATA
from rsgeo.products.overview import Overview, data_url, paint

if TYPE_CHECKING:
    import geopandas as gpd
    import xarray as xr
    from matplotlib.axes import Axes

MOST_LISTED = 30


@dataclass(frozen=True, eq=False)
class View:
    """The classes and confidence of the pixels of `grid`, as in a map's GeoTIFFs.

    `classes` holds the codes of `legend`, and `nodata` where there is no class. `confidence` is in percent,
    and 255 there.
    """

    classes: np.ndarray = field(repr=False)
    confidence: np.ndarray = field(repr=False)
    grid: Grid
    legend: Legend
    find_probabilities: Callable[[], np.ndarray] | None = field(default=None, repr=False)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """[classes, rows, columns] from 0 to 1, in the legend's order. They are computed when first read."""
        if self.find_probabilities is None:
            raise InputError("Only a view from a Mapper has probabilities.")
        return self.find_probabilities()

    @property
    def nodata(self) -> int:
        """The value of unclassified pixels: 0, unless a class has that code."""
        return nodata_of(self.legend)

    @property
    def areas(self) -> list[ClassArea]:
        """The pixels, area and share of each class."""
        return class_areas(self._strips(self.classes), Ground(self.grid), self.legend)

    def to_xarray(self) -> xr.Dataset:
        """The variables `classes` and `confidence`, georeferenced for rioxarray."""
        import xarray as xr
        from rioxarray.rioxarray import affine_to_coords

        grid = self.grid
        flags = {  # the CF conventions' legend
            "flag_values": np.array([c.code for c in self.legend], self.classes.dtype),
            "flag_meanings": " ".join("_".join(c.name.split()) for c in self.legend),
        }
        variables = {
            "classes": (("y", "x"), self.classes, {"_FillValue": self.nodata, **flags}),
            "confidence": (("y", "x"), self.confidence, {"_FillValue": CONFIDENCE_NODATA, "units": "%"}),
        }
        coordinates = affine_to_coords(grid.transform, grid.width, grid.height)
        dataset = xr.Dataset(variables, coordinates if grid.transform.b == grid.transform.d == 0 else None)
        if grid.crs:
            dataset = dataset.rio.write_crs(grid.crs)
        return dataset.rio.write_transform(grid.transform)

    def to_geodataframe(self, *, smooth: bool = False) -> gpd.GeoDataFrame:
        """A polygon for each patch, with `name`, `code`, `area_m2` and `confidence` (0 to 1)."""
        from rsgeo.products.polygons import polygonize

        return polygonize(self.classes, self._strips(self.confidence), self.grid, self.legend, smooth=smooth)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the map and its legend in map coordinates, on `ax` or a new matplotlib figure."""
        from matplotlib import pyplot
        from matplotlib.patches import Patch
        from matplotlib.transforms import Affine2D

        ax, grid = ax or pyplot.subplots(layout="constrained")[1], self.grid
        to_map = Affine2D(np.array(grid.transform).reshape(3, 3))
        ax.imshow(
            paint(self._overview().unflipped, self.legend),
            extent=(0, grid.width, grid.height, 0),
            transform=to_map + ax.transData,
            interpolation="nearest",
        )
        x, y = to_map.transform([(0, 0), (grid.width, 0), (0, grid.height), (grid.width, grid.height)]).T
        ax.set(
            xlim=(x.min(), x.max()),
            ylim=(y.max(), y.min()) if grid.transform.is_identity else (y.min(), y.max()),
        )
        listed = self._listed()
        swatches = [Patch(color=colour) for _, colour in listed]
        key = ax.legend(swatches, [area.name for area, _ in listed], loc="upper left", bbox_to_anchor=(1, 1))
        for text in key.get_texts():
            text.set_parse_math(False)
        return ax

    def _repr_html_(self) -> str:
        overview, listed = self._overview(), self._listed()
        unit = area_unit(area.area_m2 for area, _ in listed)
        rows = "".join(
            f'<tr><td style="text-align: left"><span style="color: {colour}">■</span> '
            f"<bdi>{escape(area.name)}</bdi></td><td>{area.code}</td><td>{area.share:.1%}</td>"
            f"<td>{unit.figure(area.area_m2) if unit else f'{area.pixels:,}'}</td></tr>"
            for area, colour in listed
        )
        return (
            '<div style="display: flex; flex-wrap: wrap; gap: 1em; align-items: flex-start">'
            f'<img alt="The map" src="{data_url(paint(overview.pixels, self.legend), "png")}" style="width: '
            f"{480 * min(overview.aspect, 1):.0f}px; aspect-ratio: {overview.aspect}; "
            'image-rendering: pixelated">'
            f"<table><caption>{self.grid.width:,} × {self.grid.height:,} pixels</caption><tr><th>Class</th>"
            f"<th>Code</th><th>Share</th><th>{unit.name if unit else 'Pixels'}</th></tr>{rows}</table></div>"
        )

    def _strips(self, values: np.ndarray) -> list[tuple[int, np.ndarray]]:
        return [(window.row_off, values[window.toslices()]) for window in strips(self.grid)]

    def _overview(self) -> Overview:
        overview = Overview(self.grid, np.uint16(self.nodata))
        overview.add(self.classes, 0)
        return overview

    def _listed(self) -> list[tuple[ClassArea, str]]:
        """The area and colour of each class; of very many, the largest."""
        pairs = [(area, hex_colour(c.colour)) for area, c in zip(self.areas, self.legend, strict=True)]
        return pairs if len(pairs) <= MOST_LISTED else sorted(pairs, key=lambda p: -p[0].share)[:MOST_LISTED]

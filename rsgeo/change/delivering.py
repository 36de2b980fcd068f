"""From a series of maps to the files of its change."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rsgeo.change.series import Series, carried_forward
from rsgeo.core.legend import Legend
from rsgeo.core.plane import Plane
from rsgeo.core.staging import scratch_folder, staged, write_error
from rsgeo.core.tags import map_tags
from rsgeo.products import MapPaths, MapWriter, transitions
from rsgeo.products.areas import ClassArea, Ground
from rsgeo.products.geotiff import write_classes
from rsgeo.products.results import MapResult
from rsgeo.writing import checked_output, names_folder


@dataclass(frozen=True)
class ChangeResult(MapResult):
    """`maps` are any maps of the dates, then the change. The other files are None where not written."""

    table: Path | None = None
    areas: Path | None = None
    chart: Path | None = None
    when: Path | None = None


class Outputs(NamedTuple):
    """The change map, and the further files under the names of `ChangeResult`'s fields."""

    change: MapPaths
    files: dict[str, Path]

    @classmethod
    def named(cls, output: Any, folder: Path | None, name: str, dates: int) -> Outputs:
        """By default they go into the `folder` of the last date, under its `name`."""
        path = checked_output(output)
        if path is None or names_folder(output):
            path = (path or folder or Path()) / f"{name}.change.tif"
        change, endings = MapPaths.for_output(path), {"table": ".csv"}
        if dates > 2:
            endings |= {"areas": ".areas.csv", "chart": ".areas.png", "when": ".when.tif"}
        return cls(change, {name: change.classes.with_suffix(ending) for name, ending in endings.items()})

    def of_date(self, name: str) -> MapPaths:
        return MapPaths.beside(self.change.classes.with_suffix(f".{name}{self.change.classes.suffix}"))

    @contextmanager
    def drafting(self, overwrite: bool, inputs: list[Path]) -> Iterator[tuple[ExitStack, Outputs, Path]]:
        """A stack for the writers, these outputs' drafts, and a scratch folder. All appear, or none."""
        with ExitStack() as stack:
            drafts = stack.enter_context(staged([*self.files.values()], overwrite=overwrite, inputs=inputs))
            try:
                folder = stack.enter_context(scratch_folder(drafts[0].parent))
                yield stack, Outputs(self.change, dict(zip(self.files, drafts, strict=True))), folder
            except OSError as error:
                raise write_error(self.change.classes, error) from error


def write_change(
    series: Series, drafts: Outputs, open_writer: Callable[[Legend], MapWriter], **finishing: Any
) -> list[ClassArea]:
    """Write the change from the first date to the last, and the tables. `finishing` is `MapWriter`'s."""
    legend, size, ground = series.legend, len(series.legend) + 1, Ground(series.grid)
    codes, occurring = np.pad(transitions.change_codes(len(legend)), (1, 0)), np.zeros(size**2, int)
    areas, steps = np.zeros((len(series.dates), 2, size)), np.zeros((len(series.dates) - 1, 2, size**2))
    when = Plane(series.folder / "when.raw", series.grid, np.uint8 if len(areas) < 256 else np.uint16)
    for window, classes, *_ in series.strips():
        known, top = carried_forward(classes), window.row_off
        last, mapped = (known[-1] > 0).astype(when.dtype), known[-1] > 0
        for date, own in enumerate(classes.astype(np.uint16)):
            areas[date] += ground.tally(np.where(mapped, own, size), top, size + 1)[:, :size]
            if date:
                steps[date - 1] += ground.tally(known[date - 1].astype(np.uint16) * size + own, top, size**2)
                last[(known[date] != known[date - 1]) & (known[date - 1] > 0)] = date + 1
        occurring += np.bincount((classes[0].astype(np.uint16) * size + classes[-1]).ravel(), None, size**2)
        when.write(last, top)

    changes = transitions.change_legend(legend, set(codes.ravel()[occurring > 0]))
    places = np.searchsorted([0, *(entry.code for entry in changes)], codes).clip(max=len(changes))
    writer = open_writer(changes)
    for window, classes, percent, alike in series.strips():
        both = np.minimum(percent[0], percent[-1])
        sure = np.where(classes[0] == classes[-1], np.maximum(both, alike), both)
        writer.write(window, places[classes[0], classes[-1]], sure / 100)

    files, pairs = drafts.files, steps.reshape(-1, 2, size, size)[..., 1:, 1:]
    transitions.write_steps(files["table"], legend, series.dates, pairs, ground.known)
    if "when" in files:
        transitions.write_areas(files["areas"], legend, series.dates, areas, ground.known)
        transitions.write_chart(files["chart"], legend, series.dates, areas[:, 1], ground.known)
        dates = transitions.date_legend(series.dates)
        write_classes(files["when"], when, dates, map_tags(dates, {}))
    return writer.finish(describe=partial(transitions.with_ends, legend), **finishing)

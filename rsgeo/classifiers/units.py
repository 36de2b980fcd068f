"""What gets a class: small cells, or whole chips. They differ in how they are read and painted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from rasterio.windows import Window

from rsgeo.core.grid import Grid
from rsgeo.core.legend import NO_CLASS, Legend
from rsgeo.core.workers import Workers
from rsgeo.encoders import FeatureCache
from rsgeo.features.models import Models
from rsgeo.features.sites import Cells, Marked, Site
from rsgeo.labels import OldMap
from rsgeo.options import Options
from rsgeo.refine.guided_filter import GuidedFilter
from rsgeo.solvers.problem import Problem, Solver
from rsgeo.solvers.support import Support

if TYPE_CHECKING:
    from rsgeo.classifiers.attributes import Attributes


@dataclass(frozen=True)
class Runtime:
    """What all the classifiers of one job share."""

    options: Options
    models: Models
    cache: FeatureCache
    workers: Workers


class Painted(NamedTuple):
    """A finished window of a map. `classes` holds indices into the legend."""

    window: Window
    classes: np.ndarray
    confidence: np.ndarray
    rgb: np.ndarray
    valid: np.ndarray
    probabilities: np.ndarray | None = None
    """[K, H, W] in whole percent, if they were asked for."""


class Space(NamedTuple):
    """All that fixes the units' features, so that those of another scene can share them."""

    settings: dict[str, Any]
    arrays: dict[str, np.ndarray]


class Clicks(NamedTuple):
    """The labels that must hold where they were made, oldest first: a pixel [S, 2] of each, and its class."""

    places: np.ndarray
    labels: np.ndarray


class Old(NamedTuple):
    """A map to update. `classes` gives the solver's class for each place in its legend."""

    map: OldMap
    classes: np.ndarray

    def read(self, grid: Grid, window: Window) -> np.ndarray:
        return np.append(self.classes, NO_CLASS).astype(np.int16)[self.map.read(grid, window)]


class Painter(Protocol):
    def __call__(self, window: Window, step: int = 1, probabilities: bool = False) -> Iterator[Painted]:
        """The parts of a window that may hold valid pixels. With a `step`, only every so many pixels."""


class Units(Protocol):
    site: Site
    sample: Cells
    """Those that are solved jointly, in random order."""
    attributes: Attributes | None

    @property
    def space(self) -> Space: ...

    @property
    def side(self) -> int:
        """Pixels along one side of a unit."""

    @property
    def estimates(self) -> bool:
        """Whether a window that is painted with a step is only a quick estimate."""

    def solver(self) -> Solver:
        """The solver that the options ask for."""

    def under(self, marked: Sequence[Marked], areas: np.ndarray) -> tuple[Cells, np.ndarray, np.ndarray]:
        """The valid units under labels that cover `areas` pixels, each one's label, and its weight."""

    def within(self, area: Window) -> Cells | None:
        """A sample of the units in part of the site, or None if `sample` holds them all."""

    def comparable(self, features: np.ndarray) -> np.ndarray:
        """Features in a form whose Euclidean distances tell how alike units are."""

    def solvable(self, features: np.ndarray) -> np.ndarray:
        """Features as the solver takes them."""

    def problem(self, legend: Legend, support: Support) -> Problem:
        """The sample, with what these classes' names say of it."""

    def painter(self, solver: Solver, clicks: Clicks, smoothing: GuidedFilter, old: Old | None) -> Painter:
        """What paints the answers of a fitted solver."""

"""What a map needs of a classifier, be its cells chips or a few pixels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from rasterio.windows import Window

from rsgeo.core.legend import Legend
from rsgeo.core.workers import Workers
from rsgeo.encoders import FeatureCache
from rsgeo.features.models import Models
from rsgeo.features.sites import Cells, Marked, Site
from rsgeo.options import Options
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
    """All that fixes a classifier's features, so that another can share them."""

    settings: dict[str, Any]
    arrays: dict[str, np.ndarray]


class Classifier(Protocol):
    site: Site
    cells: Cells
    """Those that are solved jointly."""
    attributes: Attributes | None

    @property
    def space(self) -> Space: ...

    @property
    def cell(self) -> int:
        """Pixels along one side of a cell."""

    def examples(self, marked: Sequence[Marked]) -> tuple[Cells, np.ndarray]:
        """The valid cells under the items of `marked`, of any site, and the item that each belongs to."""

    def comparable(self, features: np.ndarray) -> np.ndarray:
        """Features in a form whose Euclidean distances tell how alike cells are."""

    def fit(self, legend: Legend, support: Support, clicked: np.ndarray, home: np.ndarray | None) -> None:
        """`clicked` [S, 2] has the pixel of each shot on this site, and -1 for others.

        `home` are cells of the scene that the first shots came from, if that is another.
        """

    def candidates(self, area: Window | None = None) -> tuple[Cells, np.ndarray]:
        """A sample of the cells in an area, and their probabilities."""

    def paint(self, window: Window, step: int = 1, probabilities: bool = False) -> Iterator[Painted]:
        """The parts of a window that may hold valid pixels. With a `step`, a single part of every so many."""

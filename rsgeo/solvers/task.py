"""What a solver is given."""

from dataclasses import dataclass
from typing import Literal

from rsgeo.core.errors import InputError
from rsgeo.solvers.arrays import Array, at_least, log_softmax, one_hot

CLIP_LOGIT_SCALE = 100.0
GRAPHS = ("fused", "first", "second")


@dataclass(frozen=True, eq=False)
class Task:
    """N queries to sort into K classes, given S shots. All arrays are of one library and device."""

    queries: Array
    """[N, D] unit image features."""
    shots: Array
    """[S, D] unit image features. S may be 0."""
    labels: Array
    """[S] class index of each shot. A class may have no shots."""
    texts: Array
    """[K, D] unit text features."""
    log_prior: Array | None = None
    """[N, K] what the names say of each query, in place of 100 f.t; rows need not be normalised."""
    second: Array | None = None
    """[N, D2] unit features of the queries from a second encoder, for LC-TIM's graph."""
    rich_queries: Array | None = None
    """[N, R] features from `rsgeo.features.chip_features`. Only lc-tim-adaptive reads them."""
    rich_shots: Array | None = None
    """[S, R] the same for the shots."""
    validation: tuple[Array, Array] | None = None
    """Features and labels on which TransCLIP chooses gamma and LP++ its iteration."""

    @property
    def classes(self) -> int:
        return self.texts.shape[0]

    def one_hot_labels(self) -> Array:
        return one_hot(self.labels, self.classes)

    def log_z(self) -> Array:
        """[N, K] log of the zero-shot prior z, finite everywhere."""
        logits = (
            CLIP_LOGIT_SCALE * (self.queries @ self.texts.T) if self.log_prior is None else self.log_prior
        )
        return at_least(log_softmax(logits), -2 * CLIP_LOGIT_SCALE)


@dataclass(frozen=True)
class Settings:
    """The choices that the LC-TIM paper ablates, at the paper's values."""

    neighbours: int = 5
    """kappa: the size of each query's neighbourhood in LC-TIM."""
    consistency: float = 0.3
    """lambda_LC: the weight of LC-TIM's local consistency. 0 gives TIM++."""
    graph: Literal["fused", "first", "second"] = "fused"
    """Whose features find LC-TIM's neighbours when the task has a second encoder's."""

    def __post_init__(self) -> None:
        if self.neighbours < 1:
            raise InputError(f"{self.neighbours} neighbours is too few. Give 1 or more.")
        if not 0 <= self.consistency < float("inf"):
            raise InputError(
                f"The local-consistency weight {self.consistency} cannot be used. Give 0 or more."
            )
        if self.graph not in GRAPHS:
            raise InputError(f"There is no graph source {self.graph!r}. Choose from {', '.join(GRAPHS)}.")

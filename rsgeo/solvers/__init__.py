"""Features in, probabilities out. Each solver takes NumPy arrays or torch tensors."""

from collections.abc import Callable

from rsgeo.core.errors import InputError
from rsgeo.solvers.adaptive import lc_tim_adaptive
from rsgeo.solvers.arrays import Array
from rsgeo.solvers.linear_probe import lp_plus_plus
from rsgeo.solvers.task import Settings, Task
from rsgeo.solvers.tim import lc_tim, tim_plus_plus
from rsgeo.solvers.transclip import transclip
from rsgeo.solvers.zero_shot import zero_shot

__all__ = ["METHODS", "Settings", "Task", "check_method", "solve"]

METHODS: dict[str, Callable[[Task, Settings], Array]] = {
    "zero-shot": zero_shot,
    "lp++": lp_plus_plus,
    "transclip": transclip,
    "tim++": tim_plus_plus,
    "lc-tim": lc_tim,
    "lc-tim-adaptive": lc_tim_adaptive,
}
_PAPER = Settings()


def check_method(method: str) -> None:
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}. Choose from {', '.join(METHODS)}.")


def solve(method: str, task: Task, settings: Settings = _PAPER) -> Array:
    """Probabilities [N, K] of the queries. Their argmax is the method's answer."""
    check_method(method)
    if task.queries.shape[0] == 0:
        return task.queries @ task.texts.T
    return METHODS[method](task, settings)

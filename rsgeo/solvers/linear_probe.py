"""LP++: a linear probe on the shots, blended class by class with the text's similarity.

With features f, texts t and the shots' matrix F, the logits are f.w_k + b_k + alpha_k f.t_k, and the
cross-entropy of the shots is minimised by 300 full-batch steps:

    w, b    start at the sum of the class's shots, and 0; momentum 0.9, step 4 |S| / largest eigenvalue of F'F
    alpha   starts at 250 times the mean similarity of the shots to their own text;
            every tenth iteration, step |S| / (4 max_k sum_i (f_i.t_k)^2)

Validation images choose the iteration, and whether alpha's gradient accumulates between its steps as it
does in the authors' program. Without them the last iteration is used, and it does not.
"""

from collections.abc import Iterator
from typing import NamedTuple

from rsgeo.solvers.arrays import TINY, Array, array_namespace, softmax
from rsgeo.solvers.task import Settings, Task

ITERATIONS = 300
MOMENTUM = 0.9
ALPHA_SCALE = 250.0
ALPHA_EVERY = 10


class _Probe(NamedTuple):
    weights: Array
    """w_k + alpha_k t_k."""
    bias: Array

    def logits(self, features: Array) -> Array:
        return features @ self.weights.T + self.bias


def lp_plus_plus(task: Task, settings: Settings) -> Array:
    """A class with no shots keeps its zero-shot probability, and the probed classes share the rest."""
    xp = array_namespace(task.queries)
    z, y = softmax(task.log_z()), task.one_hot_labels()
    if task.shots.shape[0] == 0:
        return z
    probed = xp.nonzero(xp.sum(y, axis=0))[0]
    given = task.shots, y[:, probed], task.texts[probed]
    if task.validation is None:
        *_, probe = _train(*given, accumulate=False)
    else:
        features, labels = task.validation
        probes = (probe for accumulate in (False, True) for probe in _train(*given, accumulate=accumulate))
        # Of equally good iterations the last is kept, as in the authors' program.
        _, _, probe = max(
            (int(xp.sum(probed[xp.argmax(probe.logits(features), axis=1)] == labels)), order, probe)
            for order, probe in enumerate(probes)
        )
    z[:, probed] = xp.sum(z[:, probed], axis=1, keepdims=True) * softmax(probe.logits(task.queries))
    return z


def _train(f: Array, y: Array, t: Array, *, accumulate: bool) -> Iterator[_Probe]:
    """Yield the probe after each iteration."""
    xp = array_namespace(f)
    shots, similarity = f.shape[0], f @ t.T
    step_w = 4 * shots / max(float(xp.linalg.svdvals(f)[0]) ** 2, TINY)
    step_alpha = shots / max(4 * float(xp.max(xp.sum(similarity * similarity, axis=0))), TINY)
    w, b = y.T @ f, xp.zeros_like(y[0])
    alpha = b + ALPHA_SCALE * xp.sum(y * similarity) / shots
    speed_w = speed_b = gradient_alpha = 0.0
    for iteration in range(1, ITERATIONS + 1):
        error = (softmax(f @ w.T + b + alpha * similarity) - y) / shots
        speed_w = MOMENTUM * speed_w + error.T @ f
        speed_b = MOMENTUM * speed_b + xp.sum(error, axis=0)
        w, b = w - step_w * speed_w, b - step_w * speed_b
        gradient_alpha = xp.sum(error * similarity, axis=0) + (gradient_alpha if accumulate else 0.0)
        if iteration % ALPHA_EVERY == 0:
            alpha = alpha - step_alpha * gradient_alpha
        yield _Probe(w + alpha[:, None] * t, b)

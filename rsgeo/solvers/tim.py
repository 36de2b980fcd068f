"""TIM++ and LC-TIM: transductive information maximisation, without and with local consistency.

With features f, texts t, shots S with one-hot labels y, queries Q, the prior z and neighbourhoods N_i:

    w_k  = mean of the shots of class k and of the queries whose prior peaks at k
    repeat 150 times
        p_ik = softmax_k(120 (f_i.w_k - |w_k|^2 / 2))
        u_ik = p_ik^1.1 z_ik^0.05 (mean of p_jk over N_i)^0.3        TIM++ lacks the last factor
        q_ik = u_ik / sqrt(sum_i u_ik), each row then scaled to sum to 1
        w_k += [c sum_S (y_ik - p_ik)(f_i - w_k) + r sum_Q (q_ik - p_ik)(f_i - w_k)]
               / [c sum_S y_ik + r sum_Q q_ik]                       c = 0.4 / 1.1, r = |S| / |Q|
    answer argmax_k cosine(f_i, w_k)

The division by the column sum pulls the classes towards equal shares.
"""

from rsgeo.solvers.arrays import Array, array_namespace, at_least, one_hot, softmax, unit
from rsgeo.solvers.neighbours import nearest, nearest_fused
from rsgeo.solvers.task import Settings, Task

ITERATIONS = 150
TEMPERATURE = 120.0
SHARPENING = 1.1
PRIOR_WEIGHT = 0.05
SHOT_WEIGHT = 0.4


def tim_plus_plus(task: Task, settings: Settings) -> Array:
    return _maximise_information(task, [], 0.0)


def lc_tim(task: Task, settings: Settings) -> Array:
    if task.second is None or settings.graph == "first":
        neighbours, _ = nearest(task.queries, settings.neighbours)
    elif settings.graph == "second":
        neighbours, _ = nearest(task.second, settings.neighbours)
    else:
        neighbours, _ = nearest_fused(task.queries, task.second, settings.neighbours)
    return _maximise_information(task, list(neighbours.T), settings.consistency)


def _maximise_information(task: Task, neighbours: list[Array], consistency: float) -> Array:
    """`neighbours` holds every query's nearest, then every query's second nearest, and so on."""
    xp = array_namespace(task.queries)
    f_q, f_s, y, log_z = task.queries, task.shots, task.one_hot_labels(), task.log_z()
    c, r = SHOT_WEIGHT / SHARPENING, f_s.shape[0] / f_q.shape[0] or 1.0

    guess = one_hot(xp.argmax(log_z, axis=1), task.classes)
    members = (xp.sum(y, axis=0) + xp.sum(guess, axis=0))[:, None]
    w = xp.where(members > 0, (y.T @ f_s + guess.T @ f_q) / at_least(members, 1), task.texts)

    def posterior(f: Array) -> Array:
        return softmax(TEMPERATURE * (f @ w.T - xp.sum(w * w, axis=1) / 2))

    for _ in range(ITERATIONS):
        p_s, p_q = posterior(f_s), posterior(f_q)
        log_u = SHARPENING * xp.log(p_q) + PRIOR_WEIGHT * log_z
        if neighbours:
            log_u += consistency * xp.log(sum(xp.take(p_q, n, axis=0) for n in neighbours) / len(neighbours))
        u = xp.exp(at_least(log_u, -60.0))  # short of the denormals, whatever the weights
        q = u / xp.sqrt(xp.sum(u, axis=0))
        q /= xp.sum(q, axis=1, keepdims=True)

        pull_s, pull_q = c * (y - p_s), r * (q - p_q)
        pull = (xp.sum(pull_s, axis=0) + xp.sum(pull_q, axis=0))[:, None]
        mass = (c * xp.sum(y, axis=0) + r * xp.sum(q, axis=0))[:, None]
        w = w + (pull_s.T @ f_s + pull_q.T @ f_q - pull * w) / at_least(mass, 1e-6)
    return softmax(TEMPERATURE * (f_q @ unit(w).T))

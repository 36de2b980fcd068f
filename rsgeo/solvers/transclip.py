"""TransCLIP: a Gaussian mixture held to the zero-shot prior and smoothed over a neighbour graph.

With features f, the prior z, unit means mu, one diagonal variance for all classes, and A linking each shot
and query to its 3 nearest queries by cosine, each of ten rounds and a last assignment does:

    five times   a_i ~ z_i^lambda exp(loglik_i / 50 + (A'a + Aa)_i / 6)      shots stay at their labels
                 loglik_ik = -sum((f_i - mu_k)^2 / variance) / 2
    then         mu and the variance from queries weighted a / |Q| and shots weighted 50 gamma / |S|

lambda is 1 without shots and 0.5 with them.
"""

from rsgeo.solvers.arrays import Array, array_namespace, at_least, link_matrix, softmax, unit
from rsgeo.solvers.neighbours import nearest
from rsgeo.solvers.task import Settings, Task

ROUNDS = 10
ASSIGNMENT_STEPS = 5
NEIGHBOURS = 3
SCALE = 50.0
CONFIDENT_QUERIES = 8
GAMMAS = (0.002, 0.01, 0.02, 0.2)
GAMMA_WITHOUT_VALIDATION = 0.02


def transclip(task: Task, settings: Settings) -> Array:
    xp = array_namespace(task.queries)
    mixture = _Mixture(task)
    if task.validation is None or task.shots.shape[0] == 0:
        return mixture.fit(GAMMA_WITHOUT_VALIDATION)
    features, labels = task.validation
    stand_ins = nearest(features, 1, among=task.queries)[0][:, 0]
    return max(map(mixture.fit, GAMMAS), key=lambda a: int(xp.sum(xp.argmax(a[stand_ins], axis=1) == labels)))


class _Mixture:
    """What does not depend on gamma."""

    def __init__(self, task: Task) -> None:
        xp = self.xp = array_namespace(task.queries)
        self.task, self.y, self.log_z = task, task.one_hot_labels(), task.log_z()
        count = task.queries.shape[0]
        self.links, self.links_back = link_matrix(*nearest(task.queries, NEIGHBOURS), count)
        _, from_shots = link_matrix(*nearest(task.shots, NEIGHBOURS, among=task.queries), count)
        self.shot_votes = from_shots @ self.y

        z = softmax(self.log_z)
        confident = xp.argsort(-self.log_z, axis=0)[:CONFIDENT_QUERIES]
        by_name = xp.sum(
            xp.take_along_axis(z, confident, axis=0)[..., None] * task.queries[confident], axis=0
        )
        by_name = by_name / xp.max(z, axis=0)[:, None]
        self.start = unit(xp.where(xp.sum(self.y, axis=0)[:, None] > 0, self.y.T @ task.shots, by_name))

    def fit(self, gamma: float) -> Array:
        xp, f_q, f_s = self.xp, self.task.queries, self.task.shots
        shots = f_s.shape[0]
        prior = (0.5 if shots else 1.0) * self.log_z
        on_shots = self.y * (SCALE * gamma / max(shots, 1))
        # Each row of assignments sums to 1, so the weighted sum of squares is the same in every round.
        squares = xp.mean(f_q * f_q, axis=0) + xp.sum(on_shots, axis=1) @ (f_s * f_s)
        mu, a = self.start, softmax(self.log_z)
        variance = xp.ones_like(squares) / f_q.shape[1]
        for _ in range(ROUNDS + 1):
            # The term in f^2 is the same for every class, and drops out of the softmax.
            loglik = f_q @ (mu / variance).T - xp.sum(mu * mu / variance, axis=1) / 2
            for _ in range(ASSIGNMENT_STEPS):
                votes = self.links_back @ a + self.shot_votes + self.links @ a
                a = softmax(prior + loglik / SCALE + votes / (2 * NEIGHBOURS))
            sums = a.T @ f_q / f_q.shape[0] + on_shots.T @ f_s
            mass = xp.mean(a, axis=0) + xp.sum(on_shots, axis=0)
            mu = unit(sums / mass[:, None])
            scatter = squares - 2 * xp.sum(mu * sums, axis=0) + mass @ (mu * mu)
            variance = at_least(scatter / xp.sum(mass), 1e-8)
        return a

"""What class names say about a scene's units."""

import numpy as np

from rsgeo.solvers.arrays import softmax, unit
from rsgeo.solvers.kernel import Kernel, ridge

ANCHORS, NOISE = 256, 3e-4
"""Of the regression that carries the names from where they were read."""
CREDIBLE = 0.0, 0.3
"""It is this low only if a name does no better than chance, so corrections leave its weight alone."""
VOTE_POWER = 5
FAINTEST = 1e-7, 1e-3
"""Below this mean of its probability to that power a name finds nothing: among names, and among labels."""
FADING = 0.8
"""How quickly the names give way, for each point that the classes have on average."""
RARITY_COST, ABSENT_COST = 0.6, 12.0
"""Logits: for each step of rarity, and for a rare name that leads nowhere."""
ALIKE = 0.45
"""Two classes whose likeliest ground overlaps more than this are told apart little better than by chance."""


def carried(named: np.ndarray, logits: np.ndarray, queries: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """[N, K] the logits of the queries, from those of the units `named`. `scale` weighs the features."""
    kernel, weights = Kernel(queries[:ANCHORS], scale), np.full(len(logits), 1 / max(len(logits), 1))
    b = ridge(kernel.features(named), logits - logits.mean(1, keepdims=True), weights, NOISE)
    return kernel.apply(queries, kernel.whitening @ b)[0]


def rarity_costs(logits: np.ndarray, rarity: np.ndarray) -> np.ndarray:
    """[K] what to take from the logits [N, K] of classes that most scenes lack.

    Any name has some ground that it fits best. One of `rarity` 2 or more, such as mangroves or snow, must
    lead the common names clearly somewhere, or it is taken to be absent.
    """
    costs, common = RARITY_COST * rarity, rarity < 2
    if common.any():
        rivals = (logits - costs)[:, common].max(1, keepdims=True)
        lead = np.percentile(logits - costs - rivals, 99.7, axis=0)
        costs = costs + ~common * ABSENT_COST * (2 * rarity - 2 - lead).clip(0, 1)
    return costs.astype(np.float32)


def credit(said: np.ndarray, shots: np.ndarray) -> np.ndarray:
    """[K] 1 for each name, falling to 0 if its class's labels contradict it.

    `said` [S, K] are the names' logits at the shots, and `shots` [S, K] their weight in each class. The
    measure is the name's mean standard score at its own shots, to which a third of a sound point is added.
    """
    scores = (said - said.mean(1, keepdims=True)) / (said.std(1, keepdims=True) + 1e-3)
    return np.interp(((shots * scores).sum(0) + 1 / 3) / (shots.sum(0) + 1 / 3), CREDIBLE, (0, 1))


def votes(logits: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """[N, K] weak labels of each class where its name is surest, given the weight of each class's labels.

    A name's votes sum to 1 at most. All names fade together as labels come: if a class's first label
    replaced its name, the class would shrink to the look of that one place. Once every class has labels
    no votes are left, so a misleading name cannot overrule them.
    """
    sure = softmax(logits) ** VOTE_POWER * (np.ptp(logits, axis=1, keepdims=True) > 0)
    worth = (
        np.where(labelled > 0, np.mean(labelled == 0), 1) / (1 + FADING * labelled.clip(max=4).mean()) ** 2
    )
    faintest = np.exp(np.interp(np.mean(labelled > 0), (0, 1), np.log(FAINTEST)))
    return np.float32(worth * sure / (sure.sum(0) + faintest * len(sure)))


def look_alikes(probabilities: np.ndarray, taught: np.ndarray, traits: np.ndarray) -> list[np.ndarray]:
    """Groups of classes without shots whose names point at the same ground, or have the same `traits`."""
    lacking = np.setdiff1d(np.arange(probabilities.shape[1]), taught)
    ground, traits = unit(probabilities[:, lacking].T ** 2), traits[lacking]
    alike, groups = (ground @ ground.T > ALIKE) | (traits[:, None] == traits).all(2), []
    while alike.sum(1).max(initial=0) > 1:
        members = alike[alike.sum(1).argmax()].copy()
        groups.append(lacking[members])
        alike[members], alike[:, members] = False, False
    return [group for group in groups if np.isin(probabilities.argmax(1), group).any()]

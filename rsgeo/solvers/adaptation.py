"""Carries labelled cells from the scene on which they were marked to another.

Cells of the two scenes that are among each other's nearest neighbours show the same kind of ground.
An affine map is fitted to those pairs, and the pairs are found again.
Ground that only one scene has makes few pairs, so the classes' shares may differ. But a scene that
shows few of the classes cannot tell other light from other ground, and the map would invent the rest.
"""

import numpy as np

from rsgeo.solvers.kernel import ridge, squared_distances

CELLS = 1000
"""Compared of each scene."""
NEIGHBOURS = 3
ROUNDS = 5
STIFFNESS = 0.2
"""The ridge penalty on all of the map but its shift, beside a cell's squared length of about 1."""
ALIKE = 1.1
"""Cells at most so many times further from a scene's than its own are could be of that scene."""
COVERED, NEAR = 0.55, 5
"""The share of the source that the target must show, and among how many neighbours a cell counts as shown."""


def needs_adapting(source: np.ndarray, target: np.ndarray, moving: np.ndarray) -> bool:
    """Whether the target shows most kinds of the source's ground, and is another scene.

    The kinds are told by the columns that are not `moving`. Both sets of cells are in random order.
    """
    source, target = source[:CELLS], target[:CELLS]
    if len(source) <= NEAR:
        return False
    own = np.partition(squared_distances(source, source), 1)[:, 1]
    if np.median(squared_distances(target, source).min(1)) <= ALIKE**2 * np.median(own):
        return False
    source, target = source[:, ~moving], target[:, ~moving]
    near = np.argpartition(squared_distances(source, source), NEAR)[:, :NEAR]
    return bool(np.isin(near, squared_distances(target, source).argmin(1)).any(1).mean() > COVERED)


def adapt(shots: np.ndarray, source: np.ndarray, target: np.ndarray, moving: np.ndarray) -> np.ndarray:
    """Shots from among the cells `source`, as they would look among the cells `target`.

    Both sets of cells are in random order. Only the columns `moving` move: light changes the other
    features little, and moving them would cost accuracy where only the ground differs.
    """
    source, target = source[:CELLS], target[:CELLS]
    last, moved = min(NEIGHBOURS, len(source), len(target)) - 1, source
    for _ in range(ROUNDS):
        squares = squared_distances(moved, target)
        reach = np.minimum(np.partition(squares, last, 1)[:, [last]], np.partition(squares, last, 0)[last])
        here, there = np.nonzero(squares <= reach)
        steps = (target[there] - source[here]) * moving
        centre, shift = source[here].mean(0), steps.mean(0)
        slopes = ridge(source[here] - centre, steps - shift, np.ones(len(here)), STIFFNESS * len(here))
        moved = source + shift + (source - centre) @ slopes
    return shots + shift + (shots - centre) @ slopes

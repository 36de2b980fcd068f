"""Carries labelled cells from the scene on which they were marked to another.

Cells of the two scenes that are among each other's nearest neighbours show the same kind of ground.
An affine map is fitted to those pairs, and the pairs are found again.
Ground that only one scene has makes few pairs, so the classes' shares may differ.
"""

import numpy as np

from rsgeo.solvers.kernel import ridge, squared_distances

CELLS = 1000
"""Compared of each scene."""
NEIGHBOURS = 3
ROUNDS = 5
STIFFNESS = 0.2
"""The ridge penalty on all of the map but its shift, beside a cell's squared length of about 1."""
ALIKE = 1.04
"""Scenes are alike if one's cells are at most so many times further from the other's than its own are."""


def are_alike(source: np.ndarray, target: np.ndarray) -> bool:
    """Whether two sets of cells, in random order, could be of one scene."""
    known, rest = np.array_split(source[:CELLS], 2)
    if not len(rest):
        return True
    own, other = (np.median(squared_distances(cells, known).min(1)) for cells in (rest, target[:CELLS]))
    return bool(other <= ALIKE**2 * own)


def adapt(
    shots: np.ndarray, source: np.ndarray, target: np.ndarray, moving: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The shots, and the cells `source` of their own scene, as they would look among the cells `target`.

    Both sets of cells are in random order. Only the columns `moving` move: light changes the other
    features little, and moving them would cost accuracy where only the ground differs.
    """
    everything, source, target = source, source[:CELLS], target[:CELLS]
    last, moved = min(NEIGHBOURS, len(source), len(target)) - 1, source
    for _ in range(ROUNDS):
        squares = squared_distances(moved, target)
        reach = np.minimum(np.partition(squares, last, 1)[:, [last]], np.partition(squares, last, 0)[last])
        here, there = np.nonzero(squares <= reach)
        steps = (target[there] - source[here]) * moving
        centre, shift = source[here].mean(0), steps.mean(0)
        slopes = ridge(source[here] - centre, steps - shift, np.ones(len(here)), STIFFNESS * len(here))
        moved = source + shift + (source - centre) @ slopes
    return shots + shift + (shots - centre) @ slopes, everything + shift + (everything - centre) @ slopes

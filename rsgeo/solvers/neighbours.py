"""Nearest neighbours by inner product, with no N x N matrix in memory."""

from collections.abc import Callable
from math import isqrt

import numpy as np
from array_api_compat import device, is_numpy_array

from rsgeo.solvers.arrays import TINY, Array, array_namespace, beside, to_numpy, unit

BLOCK_VALUES = 2**22
"""Similarities held at a time."""
EXACT_PAIRS_CPU = 12_000**2
EXACT_PAIRS_GPU = 300_000**2
"""Past these many pairs an inverted-file index is quicker than comparing them all."""
PROBED_CELLS = 10
LARGEST_CELL = 8
"""Times the mean: a cell with more members is thinned to that many."""
FUSED_CANDIDATES = 4
"""Times k: how many approximate neighbours are ranked by the fused affinity."""


def nearest(queries: Array, k: int, *, among: Array | None = None) -> tuple[Array, Array]:
    """Indices and similarities [N, k] of the rows of `among` nearest to each query, best first.

    Without `among` the queries are searched, each leaving itself out. There are fewer than `k` columns
    when there are fewer candidates. Large searches are approximate, but the same on every run.
    """
    base = queries if among is None else among
    k = max(0, min(k, base.shape[0] - (among is None)))
    if k == 0 or _exact_is_cheap(queries, base):
        return _exact(lambda rows: queries[rows] @ base.T, queries, base.shape[0], k, among is None)
    indices, similarities = _approximate(to_numpy(queries), to_numpy(base), k + (among is None))
    if among is None:
        # Among duplicates a query may come anywhere in its own list, or miss it.
        is_self = indices == np.arange(len(indices))[:, None]
        others = np.argsort(is_self, axis=1, kind="stable")[:, :k]
        indices, similarities = (np.take_along_axis(found, others, 1) for found in (indices, similarities))
    return beside(indices, queries), beside(similarities, queries)


def nearest_fused(first: Array, second: Array, k: int) -> tuple[Array, Array]:
    """Like `nearest`, by the product of two encoders' min-max scaled cosines (LC-TIM's equation 9)."""
    xp = array_namespace(first)
    count = first.shape[0]
    k = max(0, min(k, count - 1))
    exact = _exact_is_cheap(first, first)
    low_f, low_g = _lowest_cosine(first, exact), _lowest_cosine(second, exact)
    span_f, span_g = max(1 - low_f, TINY), max(1 - low_g, TINY)

    def fused(cosines_f: Array, cosines_g: Array) -> Array:
        return (cosines_f - low_f) * (cosines_g - low_g) / (span_f * span_g)

    if exact:
        return _exact(
            lambda rows: fused(first[rows] @ first.T, second[rows] @ second.T), first, count, k, True
        )

    # Near its maximum of 1 x 1 the product ranks pairs as the sum does, and the sum is an inner product.
    joint = xp.concat([first * span_g**0.5, second * span_f**0.5], axis=1)
    candidates, _ = nearest(joint, FUSED_CANDIDATES * k)
    affinity = xp.stack(
        [
            fused(xp.vecdot(first, first[others]), xp.vecdot(second, second[others]))
            for others in candidates.T
        ],
        axis=1,
    )
    best = xp.argsort(-affinity, axis=1)[:, :k]
    return xp.take_along_axis(candidates, best, axis=1), xp.take_along_axis(affinity, best, axis=1)


def _exact_is_cheap(queries: Array, base: Array) -> bool:
    on_cpu = is_numpy_array(queries) or queries.device.type == "cpu"
    pairs = queries.shape[0] * base.shape[0]
    # Building an index costs as much as a few thousand exact queries, and needs points to fill its cells.
    return min(queries.shape[0], base.shape[0]) ** 2 <= EXACT_PAIRS_CPU / 16 or pairs <= (
        EXACT_PAIRS_CPU if on_cpu else EXACT_PAIRS_GPU
    )


def _blocks(rows: int, columns: int) -> list[slice]:
    step = max(64, BLOCK_VALUES // max(columns, 1))
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]


def _exact(
    similarities_of: Callable[[slice], Array], queries: Array, columns: int, k: int, skip_self: bool
) -> tuple[Array, Array]:
    xp, where = array_namespace(queries), device(queries)
    indices = xp.zeros((queries.shape[0], k), dtype=xp.int64, device=where)
    similarities = xp.zeros((queries.shape[0], k), dtype=queries.dtype, device=where)
    for rows in _blocks(queries.shape[0], columns):
        block = similarities_of(rows)
        own = xp.arange(block.shape[0], device=where)
        if skip_self:
            block[own, own + rows.start] = -xp.inf
        # For small k, repeated argmax beats a partition, and breaks ties alike in every library.
        for rank in range(k):
            best = xp.argmax(block, axis=1)
            indices[rows, rank], similarities[rows, rank] = best, block[own, best]
            block[own, best] = -xp.inf
    return indices, similarities


def _approximate(queries: np.ndarray, base: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """An inverted file: each query is compared with the members of its nearest k-means cells.

    FAISS is not used, since its OpenMP and torch's abort a process that loads both on Apple silicon.
    """
    centres = _centres(base, 2 * isqrt(len(base)))
    probes = _search(queries, centres, min(PROBED_CELLS, len(centres)))[0]
    homes = probes[:, :1] if queries is base else _search(base, centres, 1)[0]
    indices = np.zeros((len(queries), k), np.int64)
    similarities = np.full((len(queries), k), -np.inf, np.float32)
    for members, visitors in zip(*(_rows_by_cell(c, len(centres)) for c in (homes, probes)), strict=True):
        if not len(members):
            continue
        # Identical chips (open sea, say) share one cell, which would make the search quadratic.
        members = members[:: len(members) // max(LARGEST_CELL * len(base) // len(centres), 2 * k) + 1]
        found, scores = _search(queries[visitors], base[members], min(k, len(members)))
        found = np.hstack([indices[visitors], members[found]])
        scores = np.hstack([similarities[visitors], scores])
        best = np.argsort(-scores, axis=1, kind="stable")[:, :k]
        indices[visitors], similarities[visitors] = (np.take_along_axis(a, best, 1) for a in (found, scores))
    short = np.isinf(similarities[:, -1])  # their cells held fewer than k points
    indices[short], similarities[short] = _search(queries[short], base, k)
    return indices, similarities


def _search(queries: np.ndarray, base: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    return _exact(lambda rows: queries[rows] @ base.T, queries, len(base), k, False)


def _centres(points: np.ndarray, count: int) -> np.ndarray:
    """A few rounds of spherical k-means on a sample."""
    sample = points[np.random.default_rng(0).permutation(len(points))[: 24 * count]]
    centres = sample[:count]
    for _ in range(5):
        cells = _rows_by_cell(_search(sample, centres, 1)[0], len(centres))
        centres = unit(np.stack([sample[rows].sum(0) for rows in cells if len(rows)]))
    return centres


def _rows_by_cell(cells: np.ndarray, count: int) -> list[np.ndarray]:
    """For each of `count` cells, the rows of `cells` [N, P] that name it."""
    rows = np.argsort(cells, axis=None, kind="stable") // cells.shape[1]
    return np.split(rows, np.bincount(cells.ravel(), minlength=count).cumsum()[:-1])


def _lowest_cosine(features: Array, exact: bool) -> float:
    """The minimum over all pairs or, of a large set, over the pairs of a thousand evenly spaced rows."""
    xp = array_namespace(features)
    count = features.shape[0]
    probes = features if exact else features[:: max(1, count // 1000)]
    return min(float(xp.min(probes[rows] @ features.T)) for rows in _blocks(probes.shape[0], count))

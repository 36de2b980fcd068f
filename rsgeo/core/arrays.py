"""Array operations that several packages share."""

import numpy as np

_R2 = (0.7548776662, 0.5698402910)  # the steps of the R2 low-discrepancy sequence


def spread_order(rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """An order of places on a lattice such that the first few, however many, are spread evenly."""
    return np.argsort((_R2[0] * cols + _R2[1] * rows) % 1, kind="stable")


def pattern_keys(flags: np.ndarray) -> np.ndarray:
    """A key [N] for each column of `flags` [B,N], equal for equal columns. Keys sort faster than columns."""
    packed = np.ascontiguousarray(np.packbits(flags, axis=0).T)
    return packed.view(f"S{packed.shape[1]}")[:, 0]

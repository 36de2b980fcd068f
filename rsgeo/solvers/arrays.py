"""Array steps that the solvers share, for NumPy arrays and torch tensors alike."""

from typing import Any

import numpy as np
from array_api_compat import array_namespace as wrapped_namespace
from array_api_compat import device, is_torch_array

Array = Any
"""A NumPy array or a torch tensor. Features are float32."""

TINY = 1e-12
# Probabilities stop at e^-40: products of smaller ones are denormal in float32, which stalls a CPU.
LOWEST_LOGIT = -40.0


def array_namespace(values: Array) -> Any:
    """NumPy needs no wrapper, whose import would take a tenth of a second."""
    return np if isinstance(values, np.ndarray) else wrapped_namespace(values)


def at_least(values: Array, floor: float) -> Array:
    return values.clip(min=floor)


def softmax(logits: Array) -> Array:
    xp = array_namespace(logits)
    powers = xp.exp(at_least(logits - xp.max(logits, axis=1, keepdims=True), LOWEST_LOGIT))
    return powers / xp.sum(powers, axis=1, keepdims=True)


def log_softmax(logits: Array) -> Array:
    xp = array_namespace(logits)
    shifted = logits - xp.max(logits, axis=1, keepdims=True)
    return shifted - xp.log(xp.sum(xp.exp(at_least(shifted, LOWEST_LOGIT)), axis=1, keepdims=True))


def unit(rows: Array) -> Array:
    """Scale each row to length 1. A row of zeros stays zero."""
    xp = array_namespace(rows)
    return rows / at_least(xp.linalg.vector_norm(rows, axis=1, keepdims=True), TINY)


def one_hot(labels: Array, classes: int) -> Array:
    xp = array_namespace(labels)
    return xp.astype(labels[:, None] == xp.arange(classes, device=device(labels)), xp.float32)


def to_numpy(values: Array) -> np.ndarray:
    return values.cpu().numpy() if is_torch_array(values) else values


def beside(values: np.ndarray, other: Array) -> Array:
    """Move `values` to the library and device of `other`."""
    return array_namespace(other).asarray(values, device=device(other))


def link_matrix(indices: Array, weights: Array, columns: int) -> tuple[Any, Any]:
    """The sparse matrix with `weights[i, n]` at (i, `indices[i, n]`), and its transpose. Both support `@`."""
    count, links = indices.shape
    places = np.stack([np.arange(count).repeat(links), to_numpy(indices).ravel()])
    # The Array API has no sparse matrices, so each library brings its own.
    if is_torch_array(weights):
        import torch

        matrix = torch.sparse_coo_tensor(
            beside(places, weights), weights.reshape(-1), (count, columns), check_invariants=True
        )
        return matrix.coalesce(), matrix.t().coalesce()
    from scipy.sparse import csr_array

    rows = csr_array((weights.ravel(), tuple(places)), shape=(count, columns))
    return rows, rows.T

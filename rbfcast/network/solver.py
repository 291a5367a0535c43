"""The output layer: least squares with weight decay, for every penalty at once."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from rbfcast.arrays import Array, Matrix, Vector
from rbfcast.network.basis import Basis
from rbfcast.parallel import map_threads, row_blocks

EPSILON = float(np.finfo(float).eps)
# Columns that LAPACK's QR handles at a time.
QR_PANEL = 32
# The Gram matrix is summed in this many parts, whatever the number of threads,
# so that the result does not depend on it.
GRAM_PARTS = 8


def qr_factor(
    basis: Basis, inputs: Matrix, targets: Matrix, sample_weight: Vector | None = None
) -> Matrix:
    """Return the square ``R`` of the QR factors of ``M = [design | targets]``.

    Wide units give near-parallel columns, and this keeps all that float64 knows
    of them. ``M`` is never held whole.
    """
    from scipy.linalg.lapack import dtpqrt

    size = basis.n_columns + targets.shape[1]
    factor = np.zeros((size, size), order="F")
    blocks = row_blocks(len(inputs), min(size, 256))
    for block in _blocks(basis, inputs, targets, sample_weight, blocks, np.float64):
        panel = min(QR_PANEL, size)
        factor = dtpqrt(0, panel, factor, block, overwrite_a=1, overwrite_b=1)[0]
    return factor


def gram_factor(
    basis: Basis,
    inputs: Matrix,
    targets: Matrix,
    sample_weight: Vector | None = None,
    dtype: DTypeLike = np.float64,
) -> Matrix:
    """Return what ``qr_factor`` does, several times faster, from ``M.T @ M``.

    That squares the condition number: it is safe for penalties above about
    ``1000 * eps`` a row, for the ``eps`` of ``dtype``.
    """
    size = basis.n_columns + targets.shape[1]

    def sum_products(blocks: list[slice]) -> Matrix:
        total = np.zeros((size, size))
        for block in _blocks(basis, inputs, targets, sample_weight, blocks, dtype):
            total += block.T @ block
        return total

    blocks = row_blocks(len(inputs), min(size, 256) // 2)
    parts = [blocks[i::GRAM_PARTS] for i in range(min(GRAM_PARTS, len(blocks)))]
    gram = np.sum(map_threads(sum_products, parts), axis=0)
    norms = np.sqrt(gram.diagonal())
    norms[norms == 0] = 1
    values, vectors = np.linalg.eigh(gram / norms / norms[:, None])
    return np.sqrt(values.clip(0))[:, None] * vectors.T * norms


def _blocks(
    basis: Basis,
    inputs: Matrix,
    targets: Matrix,
    sample_weight: Vector | None,
    blocks: list[slice],
    dtype: DTypeLike,
) -> Iterator[Matrix]:
    """Yield the weighted rows of ``[design | targets]``, reusing one array."""
    n_rows = None
    for rows in blocks:
        if len(inputs[rows]) != n_rows:
            n_rows = len(inputs[rows])
            evaluate = basis.evaluator(n_rows, dtype, n_spare=targets.shape[1])
        block = evaluate(inputs[rows])
        block[:, basis.n_columns :] = targets[rows]
        if sample_weight is not None:
            block *= np.sqrt(sample_weight[rows, None]).astype(dtype)
        yield block


@dataclass(frozen=True)
class RidgePath:
    """The minimizers of ``|design @ w - targets|^2 + penalty * |w[n_tail:]|^2``.

    The tail is never penalized. With no penalty, this is the pseudo-inverse.
    """

    singular: Vector  # (rank,), of the units with the tail projected out
    directions: Matrix  # (n_columns, rank), the weights of each singular vector
    loadings: Matrix  # (rank, n_outputs), the targets along each
    tail_weights: Matrix  # (n_columns, n_outputs), the fit of the tail alone

    @classmethod
    def of(cls, factor: Matrix, n_outputs: int, n_tail: int = 0) -> "RidgePath":
        """Decompose ``[design | targets]`` or, faster, a factor of it."""
        tail, rest = factor[:, :n_tail], factor[:, n_tail:]
        tail_fit = np.linalg.pinv(tail) @ rest
        left_over = rest - tail @ tail_fit
        u, s, vt = np.linalg.svd(left_over[:, :-n_outputs], full_matrices=False)
        rank = np.count_nonzero(s > 4 * EPSILON * np.linalg.norm(rest[:, :-n_outputs]))
        v = vt[:rank].T
        return cls(
            singular=s[:rank],
            directions=np.vstack([-tail_fit[:, :-n_outputs] @ v, v]),
            loadings=u[:, :rank].T @ left_over[:, -n_outputs:],
            tail_weights=np.vstack(
                [tail_fit[:, -n_outputs:], np.zeros((len(v), n_outputs))]
            ),
        )

    def weights(self, penalties: ArrayLike) -> Array:
        """Return (n_columns, n_outputs) weights, stacked if given several penalties."""
        gains = self.singular / np.add.outer(penalties, self.singular**2)
        return self.tail_weights + self.directions @ (gains[..., None] * self.loadings)

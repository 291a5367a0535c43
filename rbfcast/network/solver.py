"""The output layer: least squares with weight decay, for every penalty at once."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from rbfcast.arrays import Array, Matrix, Vector
from rbfcast.network.basis import Basis
from rbfcast.parallel import map_threads, one_blas_thread, row_blocks

EPSILON = float(np.finfo(float).eps)
# Tail columns that agree to this many digits count as one.
COLLINEAR = 1e-13
# Singular values within this many rounding errors of the design's norm, and
# more for sums over many rows, are noise.
RANK_MARGIN = 16
# Singular values below this come from units that no row reaches.
NEGLIGIBLE = 1e-100
# Columns that LAPACK's QR handles at a time.
QR_PANEL = 32
# The Gram matrix is summed in this many parts, whatever the number of threads,
# so that the result does not depend on it.
GRAM_PARTS = 8
# Rows that give a rough mean of each column.
MEAN_ROWS = 500


def qr_factor(
    basis: Basis,
    inputs: Matrix,
    targets: Matrix,
    sample_weight: Vector | None = None,
    earlier: Matrix | None = None,
) -> Matrix:
    """Return the square ``R`` of the QR factors of ``M = [design | targets]``.

    Wide units give near-parallel columns, and this keeps all that float64 knows
    of them. ``M`` is never held whole. ``earlier`` is the factor of other rows to add.
    """
    from scipy.linalg.lapack import dtpqrt

    size = basis.n_columns + targets.shape[1]
    factor = np.zeros((size, size), order="F") if earlier is None else earlier.copy("F")
    blocks = row_blocks(len(inputs), min(size, 256))
    for block in weighted_blocks(
        basis, inputs, targets, sample_weight, blocks, np.float64
    ):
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
    """Return a square factor of ``M.T @ M``, several times faster than ``qr_factor``.

    It is not triangular. It squares the condition number, so it is safe only for
    penalties above about ``1000 * eps`` a row, for the ``eps`` of ``dtype``.
    """
    size = basis.n_columns + targets.shape[1]
    # Wide units are mostly a constant, which would use up the digits of the sums.
    means = np.zeros(size, dtype)
    if centered := basis.degree >= 0:
        spaced = inputs[:: max(len(inputs) // MEAN_ROWS, 1)]
        # A BLAS thread woken here would spin on a core that the sums need.
        with one_blas_thread():
            means[: basis.n_columns] = basis.design(spaced).mean(axis=0)
        means[basis.bias] = 0

    def sum_products(blocks: list[slice]) -> Matrix:
        total = np.zeros((size, size))
        for block in weighted_blocks(
            basis, inputs, targets, sample_weight, blocks, dtype
        ):
            if centered:
                weighted = sample_weight is not None
                block -= (
                    (means[:, None] * block[:, basis.bias]).T if weighted else means
                )
            total += block.T @ block
        return total

    blocks = row_blocks(len(inputs), min(size, 256) // 2)
    parts = [blocks[i::GRAM_PARTS] for i in range(min(GRAM_PARTS, len(blocks)))]
    factor = _square_root(np.sum(map_threads(sum_products, parts), axis=0))
    return factor + np.outer(factor[:, basis.bias], means)


def _square_root(gram: Matrix) -> Matrix:
    """Return ``F`` with ``F.T @ F == gram``, even if rounding made that indefinite."""
    norms = _column_norms(gram.diagonal())
    with one_blas_thread():
        values, vectors = np.linalg.eigh(gram / norms / norms[:, None])
    return np.sqrt(values.clip(0))[:, None] * vectors.T * norms


def _column_norms(squares: Vector) -> Vector:
    return np.sqrt(np.where(squares > 0, squares, 1))


def weighted_blocks(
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
    tail_inverse: Matrix  # (n_tail, n_rows of the factor), its pseudo-inverse
    unexplained: float  # the sum of squared errors with no penalty

    @classmethod
    def of(
        cls, factor: Matrix, n_outputs: int, n_tail: int = 0, n_rows: int = 0
    ) -> "RidgePath":
        """Decompose ``[design | targets]`` or, faster, a factor of its ``n_rows``."""
        tail, rest = factor[:, :n_tail], factor[:, n_tail:]
        norms = _column_norms(np.vecdot(tail.T, tail.T))
        tail_inverse = np.linalg.pinv(tail / norms, rtol=COLLINEAR) / norms[:, None]
        tail_fit = tail_inverse @ rest
        left_over = rest - tail @ tail_fit
        u, s, vt = np.linalg.svd(left_over[:, :-n_outputs], full_matrices=False)
        margin = RANK_MARGIN + 2 * np.sqrt(n_rows)
        rounding = margin * EPSILON * np.linalg.norm(rest[:, :-n_outputs])
        rank = np.count_nonzero(s > max(rounding, NEGLIGIBLE))
        u, v, targets = u[:, :rank], vt[:rank].T, left_over[:, -n_outputs:]
        loadings = u.T @ targets
        return cls(
            singular=s[:rank],
            directions=np.vstack([-tail_fit[:, :-n_outputs] @ v, v]),
            loadings=loadings,
            tail_weights=np.vstack(
                [tail_fit[:, -n_outputs:], np.zeros((len(v), n_outputs))]
            ),
            tail_inverse=tail_inverse,
            unexplained=float(np.sum((targets - u @ loadings) ** 2)),
        )

    def weights(self, penalties: ArrayLike) -> Array:
        """Return (n_columns, n_outputs) weights, stacked if given several penalties."""
        gains = self.singular / np.add.outer(penalties, self.singular**2)
        return self.tail_weights + self.directions @ (gains[..., None] * self.loadings)

    def damping(self, penalties: ArrayLike) -> Array:
        """Return the share of each loading that each penalty leaves unfitted."""
        return np.asarray(penalties)[..., None] / np.add.outer(
            penalties, self.singular**2
        )

    def squared_error(self, penalties: ArrayLike) -> Array:
        """Return the sum of squared training errors under each penalty."""
        energy = np.vecdot(self.loadings, self.loadings)
        return self.unexplained + self.damping(penalties) ** 2 @ energy


def penalty_ladder(factor: Matrix, roughness: Matrix, penalties: Vector) -> Array:
    """Minimize ``|design @ w - targets|^2 + penalty * |roughness @ w|^2``.

    ``factor`` is from ``qr_factor`` and ``roughness`` is upper triangular too.
    Each of the rising ``penalties`` updates the factor, which for a few is much
    cheaper than an SVD. Returns (n_penalties, n_columns, n_outputs) weights.
    """
    from scipy.linalg.lapack import dtpqrt, dtrtrs

    n, factor = len(roughness), np.array(factor, order="F")
    weights = np.empty((len(penalties), n, len(factor) - n))
    for i, added in enumerate(np.diff(penalties, prepend=0)):
        rows = np.zeros((n, len(factor)), order="F")
        np.multiply(roughness, np.sqrt(added), rows[:, :n])
        panel = min(QR_PANEL, n)
        factor = dtpqrt(n, panel, factor, rows, overwrite_a=1, overwrite_b=1)[0]
        weights[i] = dtrtrs(factor[:, :n], factor[:n, n:])[0]
    return weights

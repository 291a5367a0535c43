"""Choose lags, width, penalty and size by multi-step error on held-out origins."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rbfcast.arrays import Indices, Matrix, Vector
from rbfcast.engine.iterated.holdout import Holdout, Rows, evenly, log_error
from rbfcast.engine.iterated.recurrence import Embedding, Recurrence
from rbfcast.network.basis import Basis, Network
from rbfcast.network.centers import farthest_points
from rbfcast.network.solver import penalty_ladder, qr_factor

SPANS = (1, 2, 3, 5, 8, 12, 18, 27, 40, 60, 90, 135)
MAX_LAGS = 18
SEARCH_CENTERS, SEARCH_ROWS, FINAL_CENTERS = 300, 4000, 900
MAX_TRIALS = 14
N_ORIGINS = 24


@dataclass(frozen=True)
class Design:
    """The settings of one network."""

    lags: tuple[int, ...]
    width: float = 0.6
    n_centers: int = SEARCH_CENTERS
    degree: int = 1


@dataclass(frozen=True)
class Trial:
    """A design with its best penalty, fitted once for each fold."""

    design: Design
    penalty: float
    score: float
    recurrence: Recurrence


def embed(holdout: Holdout, lags: tuple[int, ...]) -> Embedding:
    """Return the embedding that passes ``lags`` and the regressors unmixed."""
    regressor_lags = np.array([max(holdout.transform.difference, 1), 0])
    n_regressors = holdout.batch.regressors.shape[1]
    return Embedding(np.array(lags), regressor_lags, holdout.n_dims, n_regressors)


def roughness(basis: Basis) -> Matrix:
    """Return the factor of the mean squared slope at the centers."""
    points = np.tile(basis.centers, (3, 1))
    nudge = 1e-3 * basis.widths
    moved = points + nudge * np.random.default_rng(0).standard_normal(points.shape)
    slopes = (basis.design(moved) - basis.design(points)) / (nudge * len(points) ** 0.5)
    ridge = 1e-7 * np.eye(basis.n_columns)
    return np.linalg.qr(np.vstack([slopes, ridge]), mode="r")


def solve(basis: Basis, rows: Rows, kept: Indices, rough: Matrix, penalties: Vector):
    factor = qr_factor(basis, rows.inputs[kept], rows.targets[kept])
    return penalty_ladder(factor, rough, penalties * max(kept.sum(), 1))


def run(
    holdout: Holdout, design: Design, penalties: Vector, h: int, limit: int
) -> Trial:
    embedding = embed(holdout, design.lags)
    rows = holdout.training_rows(embedding, limit)
    inputs = rows.inputs if len(rows.inputs) else np.zeros((1, len(embedding.entries)))
    width = design.width * (np.sqrt(inputs.var(axis=0).sum()) or 1.0)
    pool = inputs[evenly(np.arange(len(inputs)), 8000)]
    basis = Basis(
        farthest_points(pool, min(design.n_centers, len(pool))),
        width,
        degree=design.degree,
    )
    rough = roughness(basis)
    weights = np.stack(
        [
            solve(basis, rows, rows.parts != fold, rough, penalties)
            for fold in holdout.folds
        ],
        1,
    )
    low, high = holdout.transform.low, holdout.transform.high
    stacked = Network(basis, weights.reshape(-1, *weights.shape[2:]))
    errors = holdout.errors(
        Recurrence(embedding, stacked, low, high), N_ORIGINS // len(holdout.folds), h
    )
    scores = log_error(errors)
    best = len(scores) - 1 - scores[::-1].argmin()
    recurrence = Recurrence(embedding, Network(basis, weights[best]), low, high)
    return Trial(design, penalties[best], scores[best], recurrence)


def lags_within(span: int) -> tuple[int, ...]:
    return tuple(range(1, span + 1, -(-span // MAX_LAGS)))[::-1]


def search(holdout: Holdout, options: list[tuple[int, ...]], h: int) -> Trial:
    start = Design(
        options[0 if holdout.n_dims > 1 else min(4, len(options) - 1)],
        n_centers=min(SEARCH_CENTERS, len(holdout.rows) // 2 + 1),
    )
    best = run(holdout, start, 10.0 ** np.arange(-18, 1, 2), h, SEARCH_ROWS)
    tried = {start}
    while len(tried) < MAX_TRIALS:
        design = next(
            (d for d in _neighbors(best.design, options) if d not in tried), None
        )
        if design is None:
            break
        tried.add(design)
        trial = run(
            holdout, design, best.penalty * 30.0 ** np.arange(-2, 3), h, SEARCH_ROWS
        )
        best = min(best, trial, key=lambda t: t.score)
    return best


def _neighbors(design: Design, options: list[tuple[int, ...]]) -> Iterator[Design]:
    at = options.index(design.lags)
    for i in (at + 1, at - 1, at - 2):
        if 0 <= i < len(options):
            yield replace(design, lags=options[i])
    yield replace(design, width=round(design.width * 1.5, 6))
    yield replace(design, width=round(design.width / 1.5, 6))
    yield replace(design, n_centers=design.n_centers // 4 + 1)

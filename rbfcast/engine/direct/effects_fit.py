"""Learn the effect of regressors from the fluctuations of the series."""

import numpy as np

from rbfcast.arrays import Array, Indices, Matrix, Vector
from rbfcast.engine.batch import Batch, ranges
from rbfcast.engine.direct import recent
from rbfcast.engine.direct.effects import (
    Effects,
    Group,
    Terms,
    design,
    fluctuations,
    link,
)
from rbfcast.network.basis import Basis
from rbfcast.network.centers import kmeans

# The effect is learned from about this many of the latest rows at most, in
# stretches of two windows; a stretch with fewer values than the least is no use.
MOST_ROWS = 30_000
FEWEST_VALUES = 8
# Units for the curve of one term, and the most terms that get a curve.
CURVE_UNITS = 6
MOST_CURVES = 16
# Units for interactions, and the most regressor terms that they span.
JOINT_UNITS = 60
JOINT_TERMS = 5
# Each kind of column has a ridge penalty of its own. Calendar terms act only
# through the joint units, since the seasonal profiles hold their plain effect.
LINEAR, CURVE, LAGGED, JOINT, CALENDAR = range(5)
OFF = 1e15
FIRST = np.array([3.0, 3.0, 3.0, 3.0, OFF])
PENALTIES = (1e-6, 0.03, 0.3, 3.0, 30.0, 300.0, OFF)
# Rows are dealt to the folds in runs: long, so that none is predicted from its
# neighbors, yet many, so that a lone event falls into more than one fold.
N_FOLDS, N_RUNS = 5, 25
# A kind is switched on only if it saves this many rows' worth of squared error.
ENTRY_FEE = 3.0
# Errors past this many times the median error lose weight in proportion.
HUBER = 1.8
# Differencing more than this would hide effects that take time to show.
MOST_CARRIED = 0.4


def fit_effects(batch: Batch, seasons: tuple[float, ...], seed: int) -> Effects | None:
    """Return the effect of the regressors, or None if there is none to learn."""
    if not batch.regressors.shape[1] or not (stretches := _stretches(batch, seasons)):
        return None
    sample = _Sample(batch, stretches, seasons)
    terms = _terms(batch, sample.rows, seasons)
    inputs = terms.at(batch, sample.rows)
    n_now, n_own = len(terms.scale), len(terms.scale) * len(terms.lags)

    groups = _curves(inputs[:, :n_own])
    kinds = np.repeat(
        [LINEAR, LAGGED, CALENDAR], [n_now, n_own - n_now, 2 * len(seasons)]
    )
    owners = np.arange(inputs.shape[1])
    for group in groups:
        owners = np.append(owners, group.columns.repeat(group.basis.n_columns))
    kinds = np.append(kinds, np.where(owners[len(kinds) :] < n_now, CURVE, LAGGED))
    columns = design(inputs, groups)
    moves = sample.fluctuations(columns)
    fits = {m: sample.fit(moves, kinds, m) for m in sample.links}
    multiplies = min(fits, key=lambda m: fits[m][1])

    # Interactions are sought among the terms that matter on their own.
    parts = (moves * fits[multiplies][0]) @ (owners[:, None] == np.arange(n_own))
    joint = _joint(inputs, parts.std(axis=0), np.random.default_rng(seed))
    units = joint.basis.design(inputs[:, joint.columns])
    moves = np.hstack([moves, sample.fluctuations(units)])
    kinds = np.append(kinds, np.full(units.shape[1], JOINT))
    weights, _ = sample.fit(moves, kinds, multiplies)

    effect = np.hstack([columns, units]) @ weights
    margin = np.ptp(effect) if multiplies else np.inf
    limits = np.array([effect.min() - margin, effect.max() + margin])
    return Effects(terms, (*groups, joint), weights, multiplies, limits)


def _stretches(batch: Batch, seasons: tuple[float, ...]) -> list[Indices]:
    """Return blocks of rows, each of shape (n_stretches, length), the latest first."""
    lengths = np.minimum(batch.lengths, MOST_ROWS)
    counts = np.maximum(lengths // (2 * recent.longest_window(seasons)), 1)
    back = ranges(np.zeros_like(counts), counts)
    series = np.repeat(np.arange(len(batch)), counts)
    sizes = (lengths // counts)[series]
    ends = batch.offsets[series + 1] - back * sizes
    order = np.argsort(back, kind="stable")
    order = order[: 1 + sizes[order].cumsum().searchsorted(MOST_ROWS)]
    blocks = []
    for at, length in recent.blocks(sizes[order], 0):
        rows = ends[order[at], None] + np.arange(-length, 0)
        seen = np.isfinite(batch.values[rows, 0]).sum(axis=1)
        if (enough := seen >= FEWEST_VALUES).any():
            blocks.append(rows[enough])
    return blocks


def _terms(batch: Batch, rows: Indices, seasons: tuple[float, ...]) -> Terms:
    values = batch.regressors[rows]
    lowest = values.min(axis=0)
    # Prices that differ tenfold between series are comparable only as ratios.
    logged = (len(batch) > 1) & (lowest > 0) & (values.max(axis=0) > 10 * lowest)
    values[:, logged] = np.log(values[:, logged])
    # A rare flag keeps a size near one, not that of its many deviations.
    scale = np.maximum(values.std(axis=0), np.ptp(values, axis=0) / 6)
    scale[np.ptp(values, axis=0) == 0] = np.inf
    day = min(seasons, default=0)
    lags = (0, round(day / 8), round(day / 2)) if day % 24 == 0 < day else (0, 1)
    return Terms(logged * lowest / 2, values.mean(axis=0), scale, lags, seasons)


def _curves(inputs: Matrix) -> tuple[Group, ...]:
    """Return units spaced evenly over each term that takes more than two values."""
    groups: list[Group] = []
    for column, values in enumerate(inputs.T):
        low, high = values.min(), values.max()
        if ((values > low) & (values < high)).any() and len(groups) < MOST_CURVES:
            centers = np.linspace(low, high, CURVE_UNITS)[:, None]
            basis = Basis(centers, (high - low) / (CURVE_UNITS - 1), degree=-1)
            groups.append(Group(np.array([column]), basis))
    return tuple(groups)


def _joint(inputs: Matrix, importance: Vector, rng: np.random.Generator) -> Group:
    """Return k-means units over the important terms and the calendar."""
    chosen = np.argsort(-importance, kind="stable")[:JOINT_TERMS]
    share = np.sqrt(importance[chosen] / (importance.max() or 1.0)).clip(0.3)
    calendar = np.arange(len(importance), inputs.shape[1])
    columns = np.append(chosen, calendar)
    scale = np.append(
        1 / share, np.repeat([[0.7, 1.2][: len(calendar) // 2]], 2, axis=0)
    )
    points = inputs[:, columns] / scale
    centers = kmeans(points, min(JOINT_UNITS, 1 + len(points) // 10), rng)
    width = np.sqrt(0.3 * points.var(axis=0).sum()) or 1.0
    return Group(columns, Basis(centers * scale, width, degree=-1, scale=scale))


class _Sample:
    """Stretches of the series, on which effects are fitted and cross-validated."""

    def __init__(
        self, batch: Batch, stretches: list[Indices], seasons: tuple[float, ...]
    ) -> None:
        self.stretches, self.seasons = stretches, seasons
        self.rows = np.concatenate([block.ravel() for block in stretches])
        self.values = batch.values[self.rows, 0]
        self.seen = np.isfinite(self.values)
        self.links = [False, True] if self.values[self.seen].min() >= 0 else [False]
        runs = np.arange(len(self.rows)) * N_RUNS // len(self.rows)
        self.folds = [(runs % N_FOLDS == k).nonzero()[0] for k in range(N_FOLDS)]

    def _filled(self, columns: Matrix) -> list[Array]:
        """Return each block as (n_columns * n_stretches, length), gaps filled."""
        columns = np.where(self.seen, columns.T, np.nan)
        cuts = np.cumsum([block.size for block in self.stretches])[:-1]
        blocks = [
            part.reshape(-1, block.shape[1]).copy()
            for part, block in zip(
                np.hsplit(columns, cuts), self.stretches, strict=True
            )
        ]
        for block in blocks:
            recent.fill(block, self._seasons(block))
        return blocks

    def _seasons(self, block: Matrix) -> tuple[float, ...]:
        return recent.usable_seasons(self.seasons, block.shape[1])

    def fluctuations(self, columns: Matrix) -> Matrix:
        blocks = [fluctuations(b, self._seasons(b)) for b in self._filled(columns)]
        return np.hstack([b.reshape(columns.shape[1], -1) for b in blocks]).T

    def _target(self, multiplies: bool) -> tuple[Vector, Vector]:
        """Return the fluctuations on a link's scale, and what one unit of it is."""
        targets, sizes = [], []
        for block in self._filled(self.values[:, None]):
            linked, unit, shift = link(block, multiplies)
            moves = fluctuations(linked, self._seasons(block))
            targets.append((moves / np.where(unit, unit, 1)).ravel())
            sizes.append(np.where(shift > 0, block + shift, unit).ravel())
        return np.concatenate(targets), np.concatenate(sizes)

    def fit(
        self, moves: Matrix, kinds: Indices, multiplies: bool
    ) -> tuple[Vector, float]:
        """Return robust ridge weights, and the log of their held-out error."""
        target, sizes = self._target(multiplies)
        informative = self.seen & (sizes > 0)
        if not informative.any():
            return np.zeros(len(kinds)), 0.0
        table = np.column_stack([moves, target])
        rough = _solve(
            self._grams(table, informative, target).sum(axis=0), FIRST[kinds]
        )
        # Errors that run together would pass for more evidence than they are.
        errors = target - moves @ rough
        carried = errors[1:] @ errors[:-1] / (errors @ errors + 1e-300)
        table[1:] -= np.clip(carried, 0, MOST_CARRIED) * table[:-1]
        grams = self._grams(table, informative, table @ np.append(-rough, 1))

        penalties = _choose_penalties(grams, kinds, int(informative.sum()))[kinds]
        held = _solve(grams.sum(axis=0) - grams, penalties)
        for fold, weights in zip(self.folds, held, strict=True):
            errors[fold] = target[fold] - moves[fold] @ weights
        error = np.log(np.abs(errors[informative]).mean() + 1e-12)
        score = float(error + np.log(sizes[informative]).mean())
        return _solve(grams.sum(axis=0), penalties), score

    def _grams(self, table: Matrix, informative: Vector, errors: Vector) -> Array:
        """Return each fold's Gram matrix, with Huber's weights for `errors`."""
        limit = HUBER * np.median(np.abs(errors[informative])) + 1e-9
        weight = informative * limit / np.maximum(np.abs(errors), limit)
        weighted = table * np.sqrt(weight)[:, None]
        return np.array([(part := weighted[fold]).T @ part for fold in self.folds])


def _choose_penalties(grams: Array, kinds: Indices, n_rows: int) -> Vector:
    """Return a penalty for each kind of column, by cross-validation."""

    def cost(choice: Vector) -> float:
        weights = _solve(grams.sum(axis=0) - grams, choice[kinds])
        signed = np.column_stack([weights, -np.ones(len(grams))])
        error = np.einsum("fi,fij,fj->", signed, grams, signed)
        return float(error * (1 + ENTRY_FEE / n_rows) ** (choice < OFF).sum())

    choice = FIRST
    for kind in sorted(set(kinds) - {CALENDAR}):
        is_kind = np.arange(len(choice)) == kind
        choice = min((np.where(is_kind, p, choice) for p in PENALTIES), key=cost)
    return choice


def _solve(grams: Array, penalties: Vector) -> Array:
    """Return ridge weights from Gram matrices of [columns | target]."""
    systems = grams[..., :-1, :-1] + np.diag(penalties)
    return np.linalg.solve(systems, grams[..., :-1, -1:])[..., 0]

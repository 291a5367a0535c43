"""Turn any input into a Panel, alone or as the sequel of another."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rbfcast.arrays import Array, Indices, Matrix
from rbfcast.data.axis import Axis, off_grid
from rbfcast.data.observations import Observations, observe
from rbfcast.data.panel import Panel, name_series
from rbfcast.data.regressors import Coding, Regressors, require_rows
from rbfcast.data.stamps import kind_of
from rbfcast.data.tables import Columns, Table, read_table
from rbfcast.engine.batch import Batch
from rbfcast.errors import DataError
from rbfcast.limits import MAX_GRID_PER_ROW, SMALL_GRID, check_grid


def to_panel(
    y: Any,
    X: Any = None,
    *,
    freq: Any = None,
    joint: bool = False,
    id_col: Hashable = None,
    time_col: Hashable = None,
    target_col: Hashable = None,
) -> Panel:
    """Check series and their regressors, and lay them on a regular grid.

    The options are those of `RBFForecaster`. A Panel is returned as it is.
    """
    if isinstance(y, Panel):
        return y
    table = read_table(y, Columns(id_col, time_col, target_col), joint)
    rows = observe(table, joint, freq)
    return _assemble(table, rows, *_past_regressors(table, rows, X, None))


def to_history(fitted: Panel, y: Any, X: Any, columns: Columns) -> Panel:
    """Return another past, with the time step and regressors of ``fitted``."""
    if isinstance(y, Panel):
        return y
    joint = fitted.state is not None
    table = _same_state(read_table(y, columns, joint), fitted)
    rows = _observe_history(table, joint, fitted.axis)
    return _assemble(table, rows, *_past_regressors(table, rows, X, fitted.coding))


def extend(past: Panel, y: Any, X: Any, columns: Columns) -> tuple[Panel, Observations]:
    """Return ``past`` with the values of ``y`` laid over it, and the rows of ``y``.

    Values without stamps follow on from the end.
    """
    joint = past.state is not None
    table = read_table([y] if np.isscalar(y) else y, columns, joint)
    table = _same_state(table, past)
    if table.stamps is None:
        rows = _following(past, observe(table, joint), isinstance(y, np.ndarray | list))
    else:
        rows = _among(past, observe(table, joint, axis=past.axis), table.layout.single)
    _, regressors = _past_regressors(table, rows, X, past.coding)
    return _assemble(table, rows, past.coding, regressors, past), rows


def require_agreement(past: Panel, rows: Observations) -> None:
    """Refuse rows that would change a value that ``past`` holds."""
    known = np.flatnonzero(rows.series < len(past))
    series, positions = rows.series[known], rows.positions[known]
    inside = (positions >= past.batch.starts[series]) & (positions < past.ends[series])
    held = past.batch.values[past.rows(series[inside], positions[inside])]
    changed = (np.abs(held - rows.values[known[inside]]) > 0).any(axis=1)
    if changed.any():
        raise DataError(
            f"{rows.place(known[inside][changed.argmax()])} already has another "
            "value. Give update later stamps, or a plain list; to revise the past, "
            "pass it to predict as history or fit again."
        )


def future_regressors(panel: Panel, X: Any, h: int) -> Array:
    """Return the regressors of the next steps, shape (n_series, h, n_regressors)."""
    if not uses_regressors(panel.coding, X):
        return np.empty((len(panel), h, 0))
    given = Regressors.read(X, panel.layout)
    series, positions = panel.ahead(h)
    numbers = np.tile(np.arange(h), len(panel))
    if given.stamps is None and given.ids is None and len(given.frame) == h:
        found = numbers
    elif given.stamps is None and panel.layout.n_rows is None:
        raise DataError(
            f"X has no time stamps. Give it the column {panel.layout.time_col!r}."
        )
    else:
        numbers += panel.layout.n_rows or 0
        ticks = panel.ticks(series, positions)
        found = given.find(panel.axis.ruler, panel.ids, series, ticks, numbers)
    coded = panel.coding.encode([(given.frame, found)])
    require_rows(
        np.isnan(coded).any(axis=1), lambda i: panel.place(series[i], positions[i])
    )
    return coded.reshape(len(panel), h, -1)


def uses_regressors(coding: Coding, X: Any) -> bool:
    """Return whether there are regressors, if ``X`` and the model agree on that."""
    if coding.names and X is None:
        raise DataError(
            f"The model uses the regressors {list(coding.names)}. Pass their values "
            "for these rows as X."
        )
    if X is not None and not coding.names:
        raise DataError(
            "The model was fitted without regressors. Leave X out, or pass it to fit "
            "too: extra columns of y are regressors only if X names them."
        )
    return X is not None


def _observe_history(table: Table, joint: bool, axis: Axis) -> Observations:
    """Place a table on the fitted axis, or else on its own if that has the same step."""
    if table.stamps is None or kind_of(table.stamps.dtype) != axis.ruler.kind:
        return observe(table, joint)
    with suppress(DataError):
        rows = observe(table, joint, axis=axis)
        steps = np.diff(rows.positions)[np.diff(rows.series) == 0]
        if len(steps) < 2 or steps.min() == 1:
            return rows
    rows = observe(table, joint)
    if axis.ruler.day and not np.isclose(rows.axis.days, axis.days, rtol=1e-9, atol=0):
        raise off_grid(rows.place(min(1, len(rows.series) - 1)))
    return rows


def _past_regressors(
    table: Table, rows: Observations, X: Any, coding: Coding | None
) -> tuple[Coding, Matrix]:
    """Return the coding, learned unless given, and the regressors of ``rows``."""
    if X is None and not (coding and coding.names):
        return Coding(), np.empty((len(rows.series), 0))
    own = [] if table.extras is None else [(table.extras, rows.table_rows)]
    if coding and coding.names and own and set(coding.names) <= set(own[0][0]):
        return coding, coding.encode(own)
    if coding:
        uses_regressors(coding, X)
    given = Regressors.read(X, table.layout)
    if coding is None:
        coding = Coding.of(_without_targets(given.frame, table), *(f for f, _ in own))
        if own and set(coding.names) <= set(own[0][0]):
            return coding, coding.encode(own)
    found = given.find(
        rows.axis.ruler, rows.ids, rows.series, rows.ticks(), rows.table_rows
    )
    require_rows((found < 0) & ~np.isnan(rows.values).any(axis=1), rows.place)
    return coding, coding.encode([*own, (given.frame, found)])


def _without_targets(frame: pd.DataFrame, table: Table) -> pd.DataFrame:
    """Drop the values to forecast from the regressors, where they would leak."""
    names = [table.values.name] if table.values.ndim == 1 else table.values.columns
    targets = [name for name in names if isinstance(name, str) and name in frame]
    if len(targets) == frame.shape[1]:
        raise DataError(
            "X has no column besides the id, the time and the values to forecast. Add "
            "a regressor, rename it if it shares the target's name, or leave X out."
        )
    return frame.drop(columns=targets)


def _same_state(table: Table, fitted: Panel) -> Table:
    """Put the columns of a joint state in the order that was fitted."""
    state, values = fitted.state, table.values
    if state is None:
        return table
    if values.ndim == 2 and values.shape[1] == len(state):
        if set(values.columns) == set(state):
            return replace(table, values=values[list(state)])
        if isinstance(values.columns, pd.RangeIndex):
            return replace(table, values=values.set_axis(state, axis=1))
    raise DataError(
        f"The model was fitted on the joint state {list(state)}. Pass a frame with "
        "those columns."
    )


def _among(past: Panel, rows: Observations, single: bool) -> Observations:
    """Renumber the series as in ``past``, with new ones at the end."""
    if past.state is not None or (single and len(past) == 1):
        known = np.zeros(1, dtype=np.int64)
    else:
        known = past.ids.get_indexer(rows.ids)
    new = known < 0
    if new.any() and (single or past.layout.single):
        raise DataError(
            "Cannot tell which series the new values continue. Pass them in the form "
            "of the data that was fitted, with the same ids or column names."
        )
    known[new] = len(past) + np.arange(new.sum())
    anchors = np.concatenate([past.anchors, rows.anchors[new]])
    if rows.axis is past.axis and (moved := anchors[known] != rows.anchors).any():
        raise off_grid(rows.place(int(np.searchsorted(rows.series, moved.argmax()))))
    ids = past.ids.append(rows.ids[new]) if new.any() else past.ids
    return replace(rows, ids=ids, anchors=anchors, series=known[rows.series])


def _following(past: Panel, rows: Observations, unnamed: bool) -> Observations:
    """Place rows that have no stamps after the ends of their series."""
    if unnamed and len(rows.ids) == len(past):
        rows = replace(rows, ids=past.ids)
    rows = _among(past, rows, len(rows.ids) == 1)
    if len(rows.ids) > len(past):
        raise DataError(
            f"{name_series(rows.ids[-1])} is new and has no time stamps. Add them."
        )
    positions = past.ends[rows.series] + rows.positions
    return replace(rows, axis=past.axis, positions=positions)


def _assemble(
    table: Table,
    rows: Observations,
    coding: Coding,
    regressors: Matrix,
    past: Panel | None = None,
) -> Panel:
    """Lay ``rows`` on the grid, over ``past`` if there is one."""
    starts, lengths = _extents(rows, past, regressors.shape[1])
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    batch = Batch(
        np.full((offsets[-1], rows.values.shape[1]), np.nan),
        offsets,
        np.full((offsets[-1], regressors.shape[1]), np.nan),
        starts,
    )
    layout = table.layout if past is None else past.layout
    if past is not None and layout.n_rows is not None:
        layout = replace(
            layout, n_rows=layout.n_rows + int(lengths[0] - past.batch.lengths[0])
        )
    remarks = _remarks(table, rows, coding, regressors)
    panel = Panel(
        batch, rows.ids, rows.axis, rows.anchors, layout, coding, rows.state, remarks
    )
    places = panel.rows(rows.series, rows.positions)
    batch.values[places], batch.regressors[places] = rows.values, regressors
    if past is not None:
        places = panel.rows(*past.locate(np.arange(len(past.batch.values))))
        for new, old in [
            (batch.values, past.batch.values),
            (batch.regressors, past.batch.regressors),
        ]:
            new[places] = np.where(np.isnan(new[places]), old, new[places])
    return _fill_regressors(_trim(panel))


def _extents(
    rows: Observations, past: Panel | None, n_regressors: int
) -> tuple[Indices, Indices]:
    """Return each series' first position and length, within the limits."""
    starts = np.full(len(rows.ids), np.iinfo(np.int64).max)
    ends, n_rows = -starts, len(rows.series)
    if past is not None:
        starts[: len(past)], ends[: len(past)] = past.batch.starts, past.ends
        n_rows += len(past.batch.values)
    np.minimum.at(starts, rows.series, rows.positions)
    np.maximum.at(ends, rows.series, rows.positions + 1)
    spans = ends.astype(float) - starts  # as integers, wild stamps could overflow
    if spans.sum() > MAX_GRID_PER_ROW * n_rows + SMALL_GRID:
        own = np.flatnonzero(rows.series == spans.argmax())
        distances = np.abs(rows.positions[own] - np.median(rows.positions[own]))
        raise DataError(
            f"{rows.place(own[distances.argmax()])} lies so far from the other stamps "
            f"that {n_rows:,} rows would make a grid of {spans.sum():,.0f} steps. "
            "Correct that stamp, or resample to a longer step."
        )
    check_grid(int(spans.sum()) * (rows.values.shape[1] + n_regressors))
    return starts, ends - starts


def _remarks(
    table: Table, rows: Observations, coding: Coding, regressors: Matrix
) -> tuple[str, ...]:
    remarks = []
    extras = [] if table.extras is None else table.extras.columns
    if unused := [name for name in extras if name not in coding.names]:
        remarks.append(f"The columns {unused} were not used as regressors.")
    if coding.names:
        empty = np.isnan(regressors).any(axis=1) & ~np.isnan(rows.values).any(axis=1)
        if empty.any():
            remarks.append(
                f"Regressors were empty in {empty.sum():,} of the rows and were "
                "carried over from the row before."
            )
    return tuple(remarks)


def _trim(panel: Panel) -> Panel:
    """Drop the missing values that begin a series."""
    if not np.isnan(panel.batch.values[panel.batch.offsets[:-1]]).any():
        return panel
    if not (counts := panel.counts).all():
        raise DataError(
            f"{name_series(panel.ids[counts.argmin()])} has no values, only NaN. Drop "
            "it or fill it in."
        )
    return panel.until(panel.ends)


def _fill_regressors(panel: Panel) -> Panel:
    """Carry regressors forward over gaps, and backward to the start of a series."""
    batch = panel.batch
    if not np.isnan(batch.regressors).any():
        return panel
    series = np.repeat(np.arange(len(batch)), batch.lengths)
    filled = pd.DataFrame(batch.regressors).groupby(series).ffill()
    filled = filled.groupby(series).bfill().to_numpy(copy=True)
    require_rows(
        np.isnan(filled).any(axis=1),
        lambda row: panel.place(series[row], panel.locate(np.array([row]))[1][0]),
    )
    return replace(panel, batch=replace(batch, regressors=filled))

"""Turn transactions, or readings at odd times, into one row a period."""

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from rbfcast.arrays import Indices
from rbfcast.engine.batch import ranges
from rbfcast.errors import DataError
from rbfcast.limits import MAX_RESAMPLED_ROWS

AGGREGATES = ("sum", "mean", "median", "min", "max", "first", "last", "count")
_PERIODS = {
    **{"minute": "min", "hour": "h", "day": "D", "week": "W"},
    **{"month": "MS", "quarter": "QS", "year": "YS"},
    **{"h": "h", "d": "D", "w": "W", "m": "MS", "q": "QS", "y": "YS"},
}


def merge_rows(
    frame: pd.DataFrame, keys: list[str], targets: list[str], aggregate: str
) -> pd.DataFrame:
    """Merge rows with equal keys. Regressors are averaged, or the first is kept."""
    groups = frame.groupby(keys, sort=False)
    merged = groups[targets].agg(aggregate).astype(float)
    merged = merged.where(groups[targets].count() > 0)
    for name in frame.columns.difference([*keys, *targets], sort=False):
        merged[name] = groups[name].agg(
            "mean" if frame[name].dtype == float else "first"
        )
    return merged.reset_index()


def resample_rows(
    frame: pd.DataFrame,
    keys: list[str],
    targets: list[str],
    period: str,
    aggregate: str,
    notes: list[str],
) -> pd.DataFrame:
    """Return a row for each series and period. The last of ``keys`` is the time.

    For sums and counts, a period without rows is zero, and a period that the data
    only partly covers is dropped from either end.
    """
    time = keys[-1]
    if frame[time].dtype.kind != "M":
        raise DataError("Resampling needs a column of dates. Set time_col to one.")
    codes, stamps = frame[time].factorize(sort=True)
    labels, bins, partial = _assign_periods(stamps, period)
    merged = merge_rows(frame.assign(**{time: bins[codes]}), keys, targets, aggregate)
    if aggregate in ("sum", "count"):
        merged = _add_empty_periods(merged, keys, targets)
        if partial and not (dropped := merged[time].isin(partial)).all():
            merged = merged[~dropped]
            shown = " and ".join(labels[partial].astype(str))
            notes.append(f"Left out {shown}: the data covers only part of the period.")
    elif len(keys) == 1:
        merged = merged.sort_values(time)
    return merged.assign(**{time: labels[merged[time].to_numpy()]})


def _assign_periods(
    stamps: pd.DatetimeIndex, period: str
) -> tuple[pd.DatetimeIndex, Indices, list[int]]:
    """Return the periods, the period of each sorted stamp, and the partial ones."""
    try:
        offset = to_offset(_PERIODS.get(period.lower(), period))
        start = pd.Timestamp("2001-01-01") + offset
        length = start + offset - start
    except (ValueError, OverflowError):
        length = pd.Timedelta(0)
    if length <= pd.Timedelta(0):
        raise DataError(
            f"Cannot resample to {period!r}. Use hour, day, week, month, quarter, "
            "year or a pandas frequency such as 15min."
        )
    # The data could have gone on unseen for as long as its longest silence. If
    # that does not reach the next period, the data stops partway through one.
    silence = (stamps[1:] - stamps[:-1]).max() if len(stamps) > 1 else length
    silence = min(silence, 2 * length)
    _check_size(int((stamps[-1] - stamps[0]) / length))
    probed = stamps.insert(0, stamps[0] - silence).append(stamps[-1:] + silence)
    counts = pd.Series(0, probed).resample(offset).count()
    bins = np.repeat(np.arange(len(counts)), counts.to_numpy())
    partial = {
        bins[edge] for edge, near in [(0, 1), (-1, -2)] if bins[edge] == bins[near]
    }
    return counts.index, bins[1:-1], sorted(partial)


def _add_empty_periods(
    merged: pd.DataFrame, keys: list[str], targets: list[str]
) -> pd.DataFrame:
    """Give each series zeros for the periods it lacks, from its first onward."""
    time, ids = keys[-1], keys[:-1]
    firsts = merged.groupby(ids or np.zeros(len(merged)), sort=False)[time].min()
    counts = merged[time].max() + 1 - firsts.to_numpy()
    _check_size(counts.sum())
    grid = dict.fromkeys(ids, firsts.index.repeat(counts))
    grid[time] = ranges(firsts.to_numpy(), counts)
    full = pd.DataFrame(grid).merge(merged.assign(_seen=1.0), how="left", on=keys)
    full.loc[full.pop("_seen").isna(), targets] = 0.0
    return full


def _check_size(n_rows: int) -> None:
    if n_rows > MAX_RESAMPLED_ROWS:
        raise DataError(
            f"Resampling would make {n_rows:,} rows, past the limit of "
            f"{MAX_RESAMPLED_ROWS:,}. Choose a longer period, or look for a stray date."
        )

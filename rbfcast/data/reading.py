"""Read a user's file into well-typed columns. The time grid is the Panel's job."""

import re
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from rbfcast.data.files import roles
from rbfcast.data.files.cells import parse_labels
from rbfcast.data.files.formats import RawTable, Source, read_raw_table
from rbfcast.data.files.numbers import Notation, parse_numbers
from rbfcast.data.files.resampling import AGGREGATES, merge_rows, resample_rows
from rbfcast.data.files.roles import Names, listed, match_columns
from rbfcast.data.files.times import drop_footer, find_time, in_time_zone, read_times
from rbfcast.data.tables import ID, TARGET, TIME
from rbfcast.errors import DataError

_FLAGS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


@dataclass(frozen=True)
class ReadOptions:
    """The options of `read_series`, which describes them."""

    target_col: Names = None
    time_col: Names = None
    id_col: Names = None
    regressors: Names = None
    resample: str | None = None
    aggregate: str | None = None
    timezone: str | None = None
    date_order: str | None = None
    decimal: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        choices = {
            "aggregate": AGGREGATES,
            "date_order": ("dmy", "mdy"),
            "decimal": ".,",
        }
        for name, allowed in choices.items():
            if getattr(self, name) not in (None, *allowed):
                raise DataError(f"Set the {name} option to one of {listed(allowed)}.")
        if self.delimiter and (
            len(self.delimiter.encode()) > 1 or self.delimiter in '"\r\n'
        ):
            raise DataError("Set the delimiter option to one character, such as ';'.")
        if self.resample and not self.aggregate:
            raise DataError(
                "Resampling needs the aggregate option: 'sum' for amounts such as "
                "sales, or 'mean' for readings such as temperature."
            )


@dataclass(frozen=True)
class Reading:
    """A file's typed columns, under the file's own names, and the part each plays."""

    frame: pd.DataFrame
    id_col: str | None
    time_col: str | None
    targets: list[str]
    regressors: list[str]
    notes: list[str]

    @property
    def keys(self) -> list[str]:
        return [name for name in (self.id_col, self.time_col) if name]

    def select(self, columns: list[str]) -> pd.DataFrame:
        """Return columns beside the id and the time, or indexed by the time alone."""
        names = [*self.keys, *columns]
        frame = pd.DataFrame({name: self.frame[name] for name in names}, copy=False)
        if self.time_col and not self.id_col:
            frame.index = pd.Index(frame.pop(self.time_col))
        return frame

    def without_future(self) -> "Reading":
        """Drop the rows after each series' last value, if they hold regressors."""
        if not self.regressors:
            return self
        return replace(self, frame=self.frame[~self.is_future()])

    def is_future(self) -> pd.Series:
        frame = self.frame
        times = frame[self.time_col] if self.time_col else frame.index.to_series()
        seen = times.where(frame[self.targets].notna().any(axis=1))
        if self.id_col:
            return times > seen.groupby(frame[self.id_col]).transform("max")
        return times > seen.max()


def read_series(
    path: Source, target_col: Names = None, **options: Any
) -> pd.Series | pd.DataFrame:
    """Read a CSV, TSV, xlsx or Parquet file, as people save them.

    Titles, totals and empty rows are skipped, and dates and numbers are read in
    their usual spellings. Column names match in any letter case.

    Parameters
    ----------
    path
        A file, an open file, or a folder of Parquet files.
    target_col
        The column or columns to forecast, or ``"*"`` for every numeric one.
        Needed when there are several and none is called ``y``.
    time_col, id_col : str or list of str, optional
        The time and the series name, if they are not found unaided. Several
        columns are joined, such as a year and a month.
    regressors : str or list of str, optional
        More columns to keep.
    resample : str, optional
        Make one row an ``"hour"``, ``"day"``, ``"week"``, ``"month"``,
        ``"quarter"``, ``"year"`` or pandas frequency. Needs ``aggregate``.
    aggregate : str, optional
        How to merge the rows of one time or period: ``"sum"``, ``"mean"``,
        ``"median"``, ``"min"``, ``"max"``, ``"first"``, ``"last"`` or ``"count"``.
    timezone : str, optional
        The zone to convert times to. Times without an offset are its local clock.
    date_order : {"dmy", "mdy"}, optional
        Needed only when the dates fit both orders.
    decimal, delimiter, encoding, sheet : str, optional
        The decimal mark, the field delimiter, the text encoding (if not UTF-8,
        UTF-16 or cp1252) and the worksheet.

    Returns
    -------
    Series or DataFrame
        One series is a Series indexed by time; several targets, or regressors,
        make it a frame. With an id column, a long frame of ``unique_id``, ``ds``,
        ``y`` and the regressors. ``attrs["notes"]`` says what was assumed.
    """
    reading = read_file(path, ReadOptions(target_col, **options))
    result = reading.select([*reading.targets, *reading.regressors])
    if reading.id_col:
        result.columns = [ID, TIME, TARGET, *reading.regressors]
    elif result.shape[1] == 1:
        result = result.iloc[:, 0]
    result.attrs["notes"] = reading.notes
    return result


def read_file(source: Source, options: ReadOptions, horizon: int = 0) -> Reading:
    """Read a file and settle the part that each column plays.

    Given a ``horizon``, columns that run on past the target are regressors.
    """
    notes: list[str] = []
    table = read_raw_table(
        source, options.sheet, options.delimiter, options.encoding, notes
    )
    if options.decimal:
        table = replace(table, notation=Notation(options.decimal, certain=True))
    if not (options.time_col or options.target_col):
        table = roles.turn_periods_into_rows(table)
    reading = _type_columns(table, options, horizon, notes)
    if not options.aggregate:
        return reading
    if not reading.time_col:
        raise DataError("Merging rows needs a column of times. Set time_col to one.")
    frame, keys = reading.frame, reading.keys
    if options.aggregate in ("first", "last"):
        frame = frame.sort_values(reading.time_col, kind="stable")
    if options.resample:
        frame = resample_rows(
            frame, keys, reading.targets, options.resample, options.aggregate, notes
        )
    else:
        frame = merge_rows(frame, keys, reading.targets, options.aggregate)
    return replace(reading, frame=frame.reset_index(drop=True))


def _type_columns(
    table: RawTable, options: ReadOptions, horizon: int, notes: list[str]
) -> Reading:
    every = options.target_col in ("*", ["*"])
    named = (options.time_col, options.id_col, options.regressors)
    time, ids, regressors = (match_columns(names, table) for names in named)
    targets = [] if every else match_columns(options.target_col, table)

    def free() -> list[str]:
        taken = [*time, *ids, *targets, *regressors]
        if len(set(taken)) < len(taken):
            raise DataError(f"A column can play only one part: {listed(taken)}.")
        return [name for name in table.cells if name not in taken]

    time = time or find_time(table, free())
    table = drop_footer(table, time, notes)
    times = read_times(table, time, options.date_order, notes) if time else None
    ids = ids or roles.find_id(table, free(), times, notes)
    keys = _read_keys(table, ids, time, times, options.timezone)
    if options.aggregate == "count" and not targets:
        table = replace(table, cells=table.cells.assign(count=1.0))
        targets = ["count"]
    targets = targets or roles.find_targets(table, free(), every, notes)
    frame = pd.DataFrame(keys | _read_targets(table, targets, ids), copy=False)
    id_col, time_col = "/".join(ids) or None, list(keys)[-1] if keys else None
    reading = Reading(frame, id_col, time_col, targets, [], notes)
    if horizon and not regressors and free():
        regressors = _known_ahead(table, free(), reading, horizon)
    for name in regressors:
        frame[name] = _read_regressor(table, name)
    if not time:
        notes.append("Found no column of times, so the rows are taken in order.")
    frame.index = pd.RangeIndex(len(frame))
    return replace(reading, regressors=regressors)


def _read_targets(
    table: RawTable, targets: list[str], ids: list[str]
) -> dict[str, pd.Series]:
    if ids and len(targets) > 1:
        raise DataError(
            f"A file of several series takes one target: {listed(targets)}."
        )
    return {name: parse_numbers(table.cells[name], table.notation) for name in targets}


def _read_keys(
    table: RawTable,
    ids: list[str],
    time: list[str],
    times: pd.Series | None,
    zone: str | None,
) -> dict[str, pd.Series]:
    """Return the id column and then the time column, where they exist."""
    labels = roles.read_ids(table, ids) if ids else None
    if times is None and labels is not None:
        times = labels.groupby(labels).cumcount()
    if times is not None and zone:
        times = in_time_zone(times, labels, zone)
    named = len(time) == 1 and not re.fullmatch(r"column \d+|index", time[0])
    keys = {"/".join(ids): labels, time[0] if named else TIME: times}
    return {name: column for name, column in keys.items() if column is not None}


def _known_ahead(
    table: RawTable, free: list[str], reading: Reading, horizon: int
) -> list[str]:
    """Return the columns that are filled in for some rows past the last value."""
    if not reading.frame[reading.targets[0]].hasnans:
        return []
    future = reading.is_future().to_numpy()
    n_series = reading.frame[reading.id_col].nunique() if reading.id_col else 1
    # One such row is a missing value; more were added on purpose, even if too few.
    if future.sum() < min(horizon, 2) * n_series:
        return []
    known = [
        name
        for name in free
        if table.kind(name) in ("number", "text")
        and table.cells[name][future].notna().all()
        and table.cells[name].nunique() > 1
    ]
    if known:
        reading.notes.append(
            f"Rows after the last value supply the regressors {listed(known)}."
        )
    return known


def _read_regressor(table: RawTable, name: str) -> pd.Series:
    """Return numbers, flags as 0 and 1, or names of categories."""
    if table.kind(name) in ("number", "missing"):
        return parse_numbers(table.cells[name], table.notation)
    labels = parse_labels(table.cells[name])
    flags = {
        label: _FLAGS.get(str(label).lower()) for label in labels.dropna().unique()
    }
    return labels if None in flags.values() else labels.map(flags)

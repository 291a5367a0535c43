"""Decide which columns name the series and which hold the values."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from rbfcast.data.files.cells import TEXT, kind_of_cell, parse_labels
from rbfcast.data.files.formats import RawTable
from rbfcast.errors import DataError

Names = str | Sequence[str] | None

_ID_NAME = re.compile(r"(?i)(?:.*[\W_])?(?:id|series|store|item|sku|product)")
_BOOKKEEPING = re.compile(
    r"(?i)column 1|unnamed: 0|#|n[or]\.?|row|(?:.*[\W_])?id|store|sku"
    r"|year|quarter|month|week|weekday|day|hour"
)
_LISTED_NAMES = 30
# In a panel most times recur. A few repeats are a fault, whatever tells them apart.
_MOST_DISTINCT_TIMES = 0.75


def listed(names: Sequence[str]) -> str:
    more = ", ..." if len(names) > _LISTED_NAMES else ""
    return ", ".join(map(repr, names[:_LISTED_NAMES])) + more


def match_columns(wanted: Names, table: RawTable) -> list[str]:
    """Return the columns meant by a name, a list, or names joined by commas."""
    columns = list(table.cells.columns)
    found = {name.casefold(): name for name in columns} | {n: n for n in columns}
    if isinstance(wanted, str):
        wanted = [wanted]
    matches = []
    for entry in wanted or ():
        for part in [entry] if entry.casefold() in found else entry.split(","):
            name = " ".join(part.split())
            if not (match := found.get(name) or found.get(name.casefold())):
                raise DataError(
                    f"There is no column {name!r}. Choose from {listed(columns)}."
                )
            matches.append(match)
    return matches


def turn_periods_into_rows(table: RawTable) -> RawTable:
    """Make a long table of one that has a row a series and a column a period."""
    cells = table.cells.rename(columns={"column 1": "unique_id"})
    periods = [
        name
        for name in cells
        if kind_of_cell(name) == "date" or re.fullmatch(r"(?:1[89]|20)\d\d", name)
    ]
    labels = [name for name in cells if name not in periods]
    kinds = map(RawTable(cells, table.notation).kind, labels)
    if len(periods) < max(3, len(labels)) or "date" in kinds:
        return table
    if not labels:
        cells, labels = cells.assign(unique_id=cells.index.astype(TEXT)), ["unique_id"]
    long = {name: cells[name].repeat(len(periods)) for name in labels} | {
        "ds": pd.array(periods, TEXT).take(np.tile(range(len(periods)), len(cells))),
        "y": pd.array(cells[periods].to_numpy().ravel(), TEXT),
    }
    return RawTable(pd.DataFrame(long), table.notation)


def find_id(
    table: RawTable, free: list[str], times: pd.Series | None, notes: list[str]
) -> list[str]:
    """Return the columns, if there are any, that tell rows with one time apart."""
    if conventional := [name for name in free if name.casefold() == "unique_id"]:
        return conventional[:1]
    if times is None:
        return [name for name in free if name.casefold() in ("id", "series")][:1]
    index = pd.Index(times, copy=False)
    if not free or (index.is_monotonic_increasing and index.is_unique):
        return []
    time_codes, distinct = times.factorize()
    named = list(filter(_ID_NAME.fullmatch, free))
    if len(distinct) > _MOST_DISTINCT_TIMES * len(times):
        free = named if len(distinct) < len(times) else []
    free = sorted(free, key=lambda name: name not in named)
    labels = [name for name in free if name in named or table.kind(name) == "text"]
    for names in [[name] for name in free] + [labels[:2]] * (len(labels) > 1):
        codes, n_series = np.zeros(len(times), dtype=np.int64), 1
        for name in names:
            own, found = _fill_down(table.cells[name]).factorize(use_na_sentinel=False)
            codes, n_series = codes * len(found) + own, n_series * len(found)
        # Numbers may be amounts. As names, they would fill most of the grid.
        rows_each = 2 if names[0] in labels else max(2, len(distinct) / 2)
        if rows_each * n_series <= len(times):
            pairs = np.sort(codes * len(distinct) + time_codes)
            if (pairs[1:] != pairs[:-1]).all():
                if names[0] not in labels:
                    notes.append(f"Took the numbers in {names[0]!r} to name series.")
                return names
    return []


def read_ids(table: RawTable, names: list[str]) -> pd.Series:
    """Return each row's series; several columns are joined by slashes."""
    ids, *parts = (
        parse_labels(_fill_down(table.cells[n]), required=True) for n in names
    )
    for part in parts:
        ids = ids.astype(str) + "/" + part.astype(str)
    return ids


def _fill_down(column: pd.Series) -> pd.Series:
    """Repeat names that are written once above their rows, as merged cells are."""
    return column.ffill() if 2 * column.count() < len(column) else column


def find_targets(
    table: RawTable, free: list[str], every: bool, notes: list[str]
) -> list[str]:
    """Return the one column of values, or with ``every`` all that could be it."""
    numeric = [name for name in free if table.kind(name) == "number"]
    if not numeric:
        raise DataError(
            "No column holds numbers to forecast. The columns are "
            f"{listed(list(table.cells.columns))}; check them, or set target_col."
        )
    likely = numeric
    if "column 2" not in table.cells:  # Without a header, no name says anything.
        likely = [n for n in numeric if not _BOOKKEEPING.fullmatch(n)] or numeric
    by_name = {name.casefold(): name for name in likely}
    # Beside x and z, a column y is a coordinate.
    if not every and "y" in by_name and not {"x", "z"} <= set(by_name):
        likely = [by_name["y"]]
    if len(likely) == 1 < len(numeric):
        notes.append(f"Took {likely[0]!r} as the target, out of {listed(numeric)}.")
    if every or len(likely) == 1:
        return likely
    raise DataError(
        f"Several columns could be the target: {listed(likely)}. "
        "Set target_col to one or more of them, or to '*' for all."
    )

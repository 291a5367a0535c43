"""Numbers as people and spreadsheets write them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rbfcast.data.files.cells import (
    CURRENCY,
    MISSING,
    TEXT,
    cast,
    is_text,
    refuse_first,
)

_OTHER_MARK = {".": ",", ",": "."}
# Currency and percent signs, and the spaces and apostrophes that group digits.
_DECORATION = f"{CURRENCY}|[%'\N{RIGHT SINGLE QUOTATION MARK} \t]"
# The accounting format writes zero as a dash beside the currency.
_ACCOUNTING_ZERO = rf"^ *(?:{CURRENCY} *-|- *{CURRENCY}) *$"
# Looked up before the patterns, which are several times slower, are tried.
_USUAL_MISSING = ["", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "-"]
_EITHER_READING = r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}"


@dataclass(frozen=True)
class Notation:
    """What a file says about its decimal mark, for cells such as 1,234.

    Attributes
    ----------
    decimal
        The mark that the file's kind makes usual, if any.
    certain
        Whether the other mark can be taken to group thousands.
    """

    decimal: str | None = None
    certain: bool = False

    @classmethod
    def of(cls, sample: list[str], delimiter: str | None) -> "Notation":
        """Judge from some of a file's cells and, failing that, its delimiter."""
        cells = _undecorate(pd.Series(sample, dtype=TEXT))
        point, comma = _fits(cells, "."), _fits(cells, ",")
        points, commas = (point & ~comma).any(), (comma & ~point).any()
        if points != commas:
            return cls("." if points else ",", certain=True)
        if delimiter is None:
            return cls()
        return cls("," if delimiter == ";" else ".", certain=delimiter == ",")


def parse_numbers(column: pd.Series, notation: Notation) -> pd.Series:
    """Return a column as float64, with NaN where a value is missing."""
    if not is_text(column):
        return column.astype(float)
    if notation.decimal:
        plain = column
        if notation.decimal == ",":
            plain = column.str.replace(".", "_").str.replace(",", ".")
        numbers = cast(plain, pa.float64())
        if numbers is None:
            plain = plain.str.strip()
            numbers = cast(plain.mask(plain.isin(_USUAL_MISSING)), pa.float64())
        if numbers is not None:
            return numbers
    cells = _undecorate(column)
    cells = cells.mask(cells.str.fullmatch(MISSING))
    decimal, bad, problem = _choose_decimal(cells, notation)
    refuse_first(column, bad, problem)
    cells = cells.str.replace(_OTHER_MARK[decimal], "").str.replace(",", ".")
    return pd.Series(np.asarray(pa.array(cells).cast(pa.float64())), column.index)


def _undecorate(cells: pd.Series) -> pd.Series:
    """Leave digits, marks and a leading minus."""
    if cells.str.contains(r"[^ -~]").any():
        plain = pd.array(pc.utf8_normalize(pa.array(cells), "NFKC"), TEXT)
        cells = pd.Series(plain, cells.index).str.replace("\N{MINUS SIGN}", "-")
    if cells.str.contains(f"{_DECORATION}|[(]|-$").any():
        cells = cells.str.replace(_ACCOUNTING_ZERO, "0", regex=True)
        # A space between digits groups thousands only if three digits follow.
        cells = cells.str.replace(r"(\d) +(\d{1,2}|\d{4,})\b", r"\1_\2", regex=True)
        cells = cells.str.replace(_DECORATION, "", regex=True)
        cells = cells.str.replace(r"^(?:\((.+)\)|(.+)-)$", r"-\1\2", regex=True)
    return cells


def _fits(cells: pd.Series, decimal: str) -> pd.Series:
    """Tell which cells are missing, or are numbers with this decimal mark."""
    group = _OTHER_MARK[decimal]
    # Groups of two are the Indian style: 12,34,567.
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}})"
    digits = rf"(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[-+]?\d+)?"
    return cells.str.fullmatch(rf"(?i)[-+]?(?:{digits}|inf|infinity)").fillna(True)


def _choose_decimal(cells: pd.Series, notation: Notation) -> tuple[str, pd.Series, str]:
    """Return the decimal mark, the cells that cannot be read with it, and why."""
    usual = notation.decimal or "."
    fits = {mark: _fits(cells, mark) for mark in (usual, _OTHER_MARK[usual])}
    decimal = max(fits, key=lambda mark: fits[mark].sum())
    if not notation.certain and all(fit.all() for fit in fits.values()):
        doubtful = cells.str.fullmatch(_EITHER_READING).fillna(False)
        if doubtful.any() and (mark := cells[doubtful].iloc[0][-4]) != notation.decimal:
            # Beside a bare 987, 1.234 is a little more, not a thousand times less.
            if cells.str.fullmatch(r"-?\d{3}").any():
                return _OTHER_MARK[mark], ~fits[decimal], ""
            problem = (
                f"where {mark!r} may mark decimals or thousands. "
                "Set the decimal option to '.' or ','."
            )
            return decimal, doubtful, problem
    problem = "which is not a number like the others. Correct the cell or empty it."
    return decimal, ~fits[decimal], problem

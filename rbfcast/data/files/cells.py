"""What a cell of text looks like, and text columns as labels."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rbfcast.errors import DataError

TEXT = pd.StringDtype("pyarrow")
# How spreadsheets shorten each month in English, and then in German, French,
# Spanish, Portuguese, Italian and Dutch.
MONTHS = {
    "jan": "jan|jän|janv|ene|gen",
    "feb": "feb|févr|fev",
    "mar": "mar|märz?|mrz|mars|mrt",
    "apr": "apr|avr|abr",
    "may": "may|mai|mag|mei",
    "jun": "jun|juin|giu",
    "jul": "jul|juil|lug",
    "aug": "aug|août|ago",
    "sep": "sep|set",
    "oct": "oct|okt|out|ott",
    "nov": "nov",
    "dec": "dec|dez|déc|dic",
}
CURRENCY = (
    r"(?:(?:R|US)?[$£¥₠-₿]"
    r"|USD|EUR|GBP|CHF|SEK|NOK|DKK|PLN|kr\.?|zł|Kč|Ft)"
)

# What people and spreadsheets write for no value, such as n/a, - and #DIV/0!.
MISSING = (
    r"(?i)(?:|na|n/a|n\.a\.|nan|nat|null|none|#[^ 1-9]+"
    "|[-\N{EN DASH}\N{EM DASH}.?]+)"
)
_MISSING = re.compile(MISSING)
# Only a month's own ending may follow, or "market 1" and "decor 2" would be dates.
_MONTH = f"(?:{'|'.join(MONTHS.values())})(?:r?uary?|ch|il|[eiyt]|ust|t?ember|ober)?"
# Months that are also words count only in a date's own form, unlike "Gen 1".
_NOT_A_LABEL = r"(?!(?:gen|set|out|mag)(?!-\d\d\b|.*\d{4}))"
_DATE = re.compile(
    r"(?i)(?:[a-z]{3,9},? )?(?:"
    r"\d{1,4}[-/]\d{1,2}\b.*|\d{1,2}[-/]\d{4}|\d{4}年.*"
    r"|(?:\d{1,2}\. ?\d{1,2}\. ?(?:\d\d|\d{4})|\d{4}\. ?\d{1,2}\. ?\d{1,2})\b.*"
    r"|\d{4}\W?[qmw]\d{1,2}|(?:q\d|\dq)\W?\d{2,4}|\d{8}t\d{4}.*"
    rf"|(?=.*\d)(?:\d+(?:st|nd|rd|th)?\W*)?{_NOT_A_LABEL}{_MONTH}(?:[\W\d].*)?"
    r")"
)
_NUMBER = re.compile(
    rf"\W*{CURRENCY}?\W*(?i:\d[\d\W]*(?:e[-+]?\d+)?|inf|infinity){CURRENCY}?"
)
# Longer text is neither a number nor a date, and would slow the patterns.
_LONGEST_VALUE = 64


def kind_of_cell(cell: str) -> str:
    """Return "missing", "date", "number" or "text"."""
    cell = cell.strip()
    if len(cell) > _LONGEST_VALUE:
        return "text"
    if _MISSING.fullmatch(cell):
        return "missing"
    if _DATE.fullmatch(cell):
        return "date"
    return "number" if _NUMBER.fullmatch(cell) and ":" not in cell else "text"


def usual_kind(kinds: Iterable[str]) -> str:
    """Return the commonest kind other than "missing"."""
    counts = Counter(kinds)
    found = (kind for kind in ("number", "date", "text") if counts[kind])
    return max(found, key=counts.__getitem__, default="missing")


def is_text(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.StringDtype)


def cast(column: pd.Series, to: pa.DataType) -> pd.Series | None:
    """Convert plainly written text at Arrow's speed, or return None."""
    try:
        text = pa.array(column)
        pc.cast(text[:100], to)  # A cast is slow to fail, so a few cells go first.
        values = np.asarray(pc.cast(text, to))
        return pd.Series(values, column.index, copy=not values.flags.writeable)
    except pa.ArrowInvalid:
        return None


def parse_labels(column: pd.Series, required: bool = False) -> pd.Series:
    """Return names without stray spaces, and integers where nothing is lost."""
    codes, labels = column.factorize(use_na_sentinel=False)
    if is_text(column):
        labels = (
            labels.str.replace("[\xa0\0]", " ", regex=True)
            .str.strip()
            .str.normalize("NFC")
        )
        names = labels.fillna("").tolist()
        whole = all(re.fullmatch(r"0|[1-9][0-9]{0,17}", name) for name in names)
        labels = pd.Index([int(name) if whole else name or None for name in names])
    if required and labels.hasnans:
        problem = "where a series name should be. Fill it in."
        refuse_first(column, pd.Series(labels.isna()[codes]), problem)
    values = labels.array.take(codes)
    return pd.Series(values, column.index, labels.dtype, copy=False)


def refuse_first(column: pd.Series, bad: pd.Series, problem: str) -> None:
    """Raise for the first bad cell, if there is one, naming its row and text."""
    if bad.any():
        first = bad.to_numpy().argmax()
        cell = column.iloc[first]
        shown = "nothing" if pd.isna(cell) else repr(str(cell)[:_LONGEST_VALUE])
        raise DataError(
            f"Row {column.index[first]} has {shown} in column {column.name!r}, "
            + problem
        )

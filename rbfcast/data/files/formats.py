"""Find the table in a CSV, xlsx or Parquet file."""

import csv
import io
import os
import re
import warnings
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from rbfcast.data.files.cells import TEXT, is_text, kind_of_cell, usual_kind
from rbfcast.data.files.numbers import Notation
from rbfcast.errors import DataError

Source = str | os.PathLike[str] | IO[Any]

# Enough rows to get past any title or preamble.
_HEAD_ROWS = 200
# Enough rows to see what a column holds, and columns to see what a row is.
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 20, 50
# Arrow parses by blocks of this many bytes, and a row must fit in one.
_LONGEST_ROW = 1 << 22
_SNIFFED_CHARACTERS = 4000
_UNIT = re.compile(r"(?i)\s*(?:[(\[].*|.*(?:yy|dd)\W*mm.*)?")
_YEAR = re.compile(r" ?[12][0-9]{3} ?")


@dataclass(frozen=True)
class RawTable:
    """Named columns of text or typed values, indexed by row number in the file."""

    cells: pd.DataFrame
    notation: Notation

    def kind(self, name: str) -> str:
        """Return "missing", "date", "number" or "text" for a column."""
        column = self.cells[name]
        if is_text(column):
            filled = pa.array(column).drop_null()
            rows = range(0, len(filled), len(filled) // _SAMPLE_ROWS + 1)
            return usual_kind(kind_of_cell(filled[row].as_py()) for row in rows)
        if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
            return "date"
        return "number" if column.dtype.kind in "iuf" else "text"


def read_raw_table(
    source: Source,
    sheet: str | None,
    delimiter: str | None,
    encoding: str | None,
    notes: list[str],
) -> RawTable:
    """Read a file, an open file or a folder of Parquet files."""
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if path.is_dir():
            return _read_parquet(path)
        if not path.exists():
            raise DataError(
                f"There is no file {source}. Check the name and the folder."
            )
        data = path.read_bytes()
    else:
        data = source.read()
    if isinstance(data, str):
        return _read_csv(data.encode(), delimiter)
    if data.startswith(b"PAR1"):
        return _read_parquet(pa.BufferReader(data))
    if data.startswith(b"PK\x03\x04"):
        return _read_workbook(data, sheet)
    if encoding or not data.isascii():  # Spares a large copy and an import.
        data = _as_utf8(data, encoding, notes)
    return _read_csv(data, delimiter)


def _as_utf8(data: bytes, encoding: str | None, notes: list[str]) -> bytes:
    from bs4.dammit import UnicodeDammit

    # A byte-order mark decides, or else the first that fits, as Latin-1 always does.
    # Detectors that count letters misread tables, which have few.
    allowed = [encoding.lower()] if encoding else ["utf-8", "cp1252"]
    text = UnicodeDammit(data, user_encodings=[*allowed, "latin-1"])
    used = text.original_encoding
    if used not in (*allowed, text.detector.sniffed_encoding):
        raise DataError(
            f"The file is not {' or '.join(allowed)} text, xlsx or Parquet. Save it as "
            "one of those, or set the encoding option, for example to shift_jis."
        )
    if used in allowed[1:]:
        notes.append(f"Read the text as {used}. If names look wrong, set its encoding.")
    return data if used == "utf-8" else str(text.unicode_markup).encode()


def _read_parquet(source: Path | pa.BufferReader) -> RawTable:
    try:
        cells = pd.read_parquet(source)
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"The input cannot be read as Parquet: {error}") from None
    if cells.empty:
        raise DataError("The input holds no rows of Parquet data.")
    index = cells.index
    years = isinstance(index, pd.RangeIndex) and index.start > 0 and cells.shape[1] == 1
    row_numbers = index.name is None and index.dtype.kind in "iu" and not years
    cells = cells.reset_index(drop=row_numbers, allow_duplicates=True)
    # Categories, decimals, calendar dates and flags are all read as their text.
    for i, dtype in enumerate(cells.dtypes):
        if dtype.kind in "Ob" and not isinstance(dtype, pd.PeriodDtype):
            with suppress(UnicodeError):  # Binary data is neither time nor value.
                cells.isetitem(i, cells.iloc[:, i].astype(TEXT))
    cells.columns = _column_names(map(str, cells.columns))
    return RawTable(cells.set_axis(cells.index + 1), Notation(".", certain=True))


def _read_workbook(data: bytes, sheet: str | None) -> RawTable:
    """Read a sheet by way of CSV text, so that one routine finds every table."""
    import openpyxl

    text = io.StringIO()
    try:
        # openpyxl warns about styles and extensions, which do not affect values.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(
                io.BytesIO(data), read_only=True, data_only=True
            )
            for row in _choose_sheet(book.worksheets, sheet).values:
                csv.writer(text).writerow(map(_cell_text, row))
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError) as error:
        raise DataError(
            f"The file is not a readable xlsx workbook ({error}). "
            "Save it again as xlsx or CSV."
        ) from None
    return _read_csv(text.getvalue().encode(), ",", telling=False)


def _choose_sheet(sheets: list[Any], name: str | None) -> Any:
    """Return the named sheet, or else the first visible one with rows of values."""
    for sheet in sheets:
        # Some programs record a wrong size, which would cut the table short.
        sheet.reset_dimensions()
        if name is not None:
            if sheet.title.casefold() == name.casefold():
                return sheet
        elif sheet.sheet_state == "visible":
            rows = islice(sheet.values, _HEAD_ROWS)
            kinds = ({kind_of_cell(_cell_text(cell)) for cell in row} for row in rows)
            if sum("number" in found for found in kinds) > 2 or len(sheets) == 1:
                return sheet
    titles = [sheet.title for sheet in sheets]
    raise DataError(f"Set the sheet option to the sheet with the data: {titles}.")


def _cell_text(value: object) -> str:
    text = "" if value is None else str(value).removesuffix(" 00:00:00")
    # A fourth decimal keeps a true 1.234 from looking like grouped thousands.
    return text + "0" if isinstance(value, float) and text[-4:-3] == "." else text


def _read_csv(data: bytes, delimiter: str | None, telling: bool = True) -> RawTable:
    """Read UTF-8. A ``telling`` delimiter hints at the decimal mark."""
    delimiter = delimiter or _sniff(data)
    try:
        rows = list(islice(csv.reader(_lines(data), delimiter=delimiter), _HEAD_ROWS))
        cells = _read_body(data, delimiter, rows)
    except (csv.Error, pa.ArrowInvalid) as error:
        raise DataError(
            f"The file is not a table ({error}). Check its quotes."
        ) from None
    sample = [cell for row in rows for cell in row[:_SAMPLE_COLUMNS]]
    return RawTable(cells, Notation.of(sample, delimiter if telling else None))


def _lines(data: bytes) -> IO[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", newline="")


def _sniff(data: bytes) -> str:
    # Titles come first and totals last, so the sample is taken between them.
    lines = [line.strip("\r\n") for line in islice(_lines(data), _HEAD_ROWS)]
    lines = list(filter(None, lines))[-2 * _SAMPLE_ROWS :]
    sample = "\n".join(lines[len(lines) // 2 : -1] or lines[-1:])
    sniffer = csv.Sniffer()
    sniffer.preferred = ["\t", ";", "|", ","]  # Commas also occur inside numbers.
    try:
        return sniffer.sniff(sample[:_SNIFFED_CHARACTERS], "\t;|,").delimiter
    except csv.Error:  # A single column has no delimiter.
        return ","


def _find_header(rows: list[list[str]]) -> tuple[list[str], int]:
    """Return the column names, if any, and the number of rows above the data.

    Of the titles, names and units above the data, the names are the fullest row.
    """
    kinds = [list(map(kind_of_cell, row[:_SAMPLE_COLUMNS])) for row in rows]
    start = _first_data_row(rows, kinds)

    def fullness(i: int) -> tuple[int, int, int]:
        names = [c for c in rows[i][:_SAMPLE_COLUMNS] if not _UNIT.fullmatch(c)]
        return len(names), kinds[i].count("text"), i

    header = max(range(start), key=fullness, default=None)
    if header is None or 2 * fullness(header)[0] < fullness(start)[0]:
        return [], start
    # Below the names, a row that holds a number is data even if it lacks a date.
    below = (i for i in range(header + 1, start) if "number" in kinds[i])
    return rows[header], next(below, start)


def _first_data_row(rows: list[list[str]], kinds: list[list[str]]) -> int:
    """Return where the column of dates, or else of numbers, begins."""
    valued = [i for i, row in enumerate(kinds) if {"date", "number"} & set(row)]
    sample = (kinds[i] for i in valued[-2 * _SAMPLE_ROWS :])
    usual = [usual_kind(column) for column in zip_longest(*sample, fillvalue="")]
    key = next((usual.index(k) for k in ("date", "number") if k in usual), None)
    if key is None:
        raise DataError(
            "The file has no rows of numbers. It must be CSV, xlsx or Parquet, with a "
            "column of values. If it is such a CSV file, set the delimiter option."
        )
    fitting = [i for i in valued if kinds[i][key : key + 1] == [usual[key]]]
    # A title may be a date too, but it has fewer cells than the names below it.
    sizes = [len(row) - row.count("missing") for row in kinds]
    for i in fitting:
        below = next((j for j in range(i + 1, len(rows)) if sizes[j]), i)
        is_title = below not in valued and sizes[below] > sizes[i]
        if not (is_title or _names_years(rows[i])):
            return i
    return fitting[0]


def _names_years(row: list[str]) -> bool:
    years = [int(cell) for cell in row[:_SAMPLE_COLUMNS] if _YEAR.fullmatch(cell)]
    return len(years) > 2 and years == list(range(years[0], years[0] + len(years)))


def _column_names(header: Iterable[str]) -> list[str]:
    """Name blank columns by position, and tell repeated names apart."""
    names: dict[str, None] = {}
    for i, cell in enumerate(header, start=1):
        name = " ".join(cell.split()) or f"column {i}"
        while name in names:
            name += f" ({i})"
        names[name] = None
    return list(names)


def _read_body(data: bytes, delimiter: str, head: list[list[str]]) -> pd.DataFrame:
    """Read the rows below the header as text, dropping those that are empty."""
    header, start = _find_header(head)
    names = _column_names(header or [""] * len(head[start]))
    cells, uneven = _split_rows(data, delimiter, names)
    if below := {number: row for number, row in uneven.items() if number > start}:
        cells = pd.concat([cells, _even_out(below, names)]).sort_index()
    if any(cell.endswith("\n") for cell in cells.iloc[-1].dropna()):
        raise DataError(f"Row {cells.index[-1]} opens a quote and never closes it.")
    cells = cells.loc[start + 1 :]
    return cells.dropna(how="all") if cells[names[0]].hasnans else cells


def _split_rows(
    data: bytes, delimiter: str, names: list[str]
) -> tuple[pd.DataFrame, dict[int, list[str | None]]]:
    """Return the rows that have a cell for each name, and the others, by number."""
    uneven: dict[int, list[str | None]] = {}

    def set_aside(row: Any) -> str:
        cells = next(csv.reader([row.text], delimiter=delimiter))
        uneven[row.number] = [cell or None for cell in cells]
        return "skip"

    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        # Rows have no numbers when read on several threads.
        pyarrow.csv.ReadOptions(
            column_names=names, use_threads=False, block_size=_LONGEST_ROW
        ),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.large_string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    cells = table.to_pandas(types_mapper=lambda _: TEXT)
    numbers = pd.RangeIndex(1, len(cells) + len(uneven) + 1)
    cells.index = numbers.difference(list(uneven)) if uneven else numbers
    return cells, uneven


def _even_out(rows: dict[int, list[str | None]], names: list[str]) -> pd.DataFrame:
    """Pad short rows, and refuse long ones that would lose a value."""
    for number, row in rows.items():
        if any(row[len(names) :]) and "number" in map(kind_of_cell, filter(None, row)):
            raise DataError(
                f"Row {number} has {len(row)} cells, but the table has {len(names)} "
                "columns. Put quotes around values that contain the delimiter, "
                "or set the delimiter option."
            )
    even = [(row + [None] * len(names))[: len(names)] for row in rows.values()]
    return pd.DataFrame(even, index=list(rows), columns=names, dtype=TEXT)

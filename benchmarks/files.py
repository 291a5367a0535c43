"""Time `read_series` against `pandas.read_csv` with the dates parsed.

python benchmarks/files.py [--rows 5000000]
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from timing import duration, print_table, timed

import rbfcast as rc

ISO, GERMAN = "%Y-%m-%d %H:%M:%S", "%d.%m.%Y %H:%M"
SERIES_LENGTH = 1000


def files(n_rows):
    """Yield a label, the columns, and what pandas has to be told about them."""
    values = pa.array(np.random.default_rng(0).gamma(4, 250, n_rows).round(3))
    minutes = pa.array(np.datetime64("2010-01-01", "s") + 60 * np.arange(n_rows))
    yield "One series, ISO dates", {"ds": minutes, "y": values}, {"date_format": ISO}

    ids, days = np.divmod(np.arange(n_rows), SERIES_LENGTH)
    columns = {
        "store": pc.binary_join_element_wise(
            "store", pa.array(ids).cast("string"), " "
        ),
        "ds": pa.array(np.datetime64("2020-01-01") + days),
        "y": values,
    }
    yield "A panel, id column not named", columns, {"date_format": "%Y-%m-%d"}

    columns = {
        "ds": pc.strftime(minutes, GERMAN),
        "y": pc.replace_substring(values.cast("string"), ".", ","),
    }
    dialect = {"date_format": GERMAN, "sep": ";", "decimal": ","}
    yield "Semicolons, decimal commas, 31.01.2020 12:00", columns, dialect


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "series.csv")
        for label, columns, dialect in files(parser.parse_args().rows):
            options = pyarrow.csv.WriteOptions(
                delimiter=dialect.get("sep", ","), quoting_style="none"
            )
            pyarrow.csv.write_csv(pa.table(columns), path, options)
            peer = partial(pd.read_csv, path, parse_dates=["ds"], **dialect)
            theirs, expected = timed(peer, 2)
            ours, result = timed(partial(rc.read_series, path), 2)
            result = result.reset_index()
            assert (result["ds"] == expected["ds"]).all()
            assert np.allclose(result["y"], expected["y"], rtol=1e-14)
            rows.append(
                [label, duration(ours), duration(theirs), f"{ours / theirs:.2f}"]
            )
    print_table(["File", "read_series", "pandas.read_csv", "Ratio of times"], rows)


if __name__ == "__main__":
    main()

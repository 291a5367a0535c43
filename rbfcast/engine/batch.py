"""Several series on a regular grid, held as one array and its offsets."""

from dataclasses import dataclass

import numpy as np

from rbfcast.arrays import Indices, Matrix


def ranges(firsts: Indices, counts: Indices) -> Indices:
    """Concatenate ``arange(first, first + count)`` over the pairs."""
    ends = np.cumsum(counts)
    return np.arange(counts.sum()) + np.repeat(firsts - ends + counts, counts)


@dataclass(frozen=True)
class Batch:
    """Series laid end to end. One series is a batch of one.

    Attributes
    ----------
    values : (n_rows, n_dims) float64
        NaN where a value is missing, which the first row of a series never is.
        ``n_dims`` is 1 unless the columns are one joint state.
    offsets : (n_series + 1,)
        Series ``i`` is rows ``offsets[i]:offsets[i + 1]``.
    regressors : (n_rows, n_regressors) float64
        Finite and unscaled; categories are 0/1 columns.
    starts : (n_series,)
        Grid position of each first row, counted from a fixed epoch, so that
        equal positions modulo a season are the same time of day, week or year.
    """

    values: Matrix
    offsets: Indices
    regressors: Matrix
    starts: Indices

    @classmethod
    def of(cls, *series: Matrix) -> "Batch":
        """Stack arrays of shape (n,) or (n, n_dims) that have no regressors."""
        values = np.concatenate([np.reshape(s, (len(s), -1)) for s in series])
        offsets = np.cumsum([0, *map(len, series)])
        starts = np.zeros(len(series), dtype=np.int64)
        return cls(values.astype(float), offsets, np.empty((len(values), 0)), starts)

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def lengths(self) -> Indices:
        return self.offsets[1:] - self.offsets[:-1]

    def series_of(self, rows: Indices) -> Indices:
        """Return the series that each row belongs to."""
        return np.searchsorted(self.offsets, rows, side="right") - 1

    def cut(self, series: Indices, lengths: Indices) -> "Batch":
        """Return the first ``lengths`` rows of each of ``series``."""
        rows = ranges(self.offsets[series], lengths)
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        return Batch(
            self.values[rows], offsets, self.regressors[rows], self.starts[series]
        )

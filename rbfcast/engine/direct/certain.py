"""Patterns so plain that they bypass the network."""

from dataclasses import dataclass

import numpy as np

from rbfcast.arrays import Indices, Matrix, Vector

# A repeat this close, relative to the values, is exact up to rounding.
EXACT = 1e-12
# Exact repeats in a row that make a pattern certain rather than a coincidence.
CERTAIN = 5
# A phase is closed if it was zero in this many cycles or more, and the window's
# other zeros would line up that way with at most this chance.
CLOSED_CYCLES, CLOSED_CHANCE = 3, 0.002


@dataclass(frozen=True)
class Overrides:
    """Edits, in place, the (n_windows, n_steps) arrays of the network's `Inputs`."""

    windows: Matrix
    steps: Indices
    base: Matrix
    unit: Matrix
    spread_unit: Matrix

    def continue_exact(self, size: Vector, lag: int) -> None:
        """Continue where every value is the one `lag` before plus a constant."""
        windows = self.windows
        repeats = windows.shape[1] - lag
        if repeats < 2:
            # One or two values show nothing but a level.
            self.base[:], self.unit[:] = windows[:, -1:], 0.0
            return
        change = windows[:, -1] - windows[:, -1 - lag]
        first_error = np.abs(windows[:, lag] - windows[:, 0] - change)
        rows = np.flatnonzero(first_error <= EXACT * size)
        if not len(rows):
            return
        errors = windows[rows, lag:] - windows[rows, :-lag] - change[rows, None]
        rows = rows[np.abs(errors).max(axis=1) <= EXACT * size[rows]]
        cycles, phase = self._ahead(rows, lag)
        last_cycle = windows[rows[:, None], repeats + phase]
        self.base[rows] = last_cycle + (cycles + 1) * change[rows, None]
        self.unit[rows] = 0.0
        if repeats >= CERTAIN:
            self.spread_unit[rows] = 0.0

    def keep_closed(self, rows: Indices, season: float) -> None:
        """Keep at zero, in `rows`, the phases that always were, as on closing days."""
        lag = int(season)
        n_cycles = self.windows.shape[1] // lag
        if not len(rows) or lag != season or n_cycles < CLOSED_CYCLES:
            return
        zero = self.windows[rows, -n_cycles * lag :].reshape(-1, n_cycles, lag) == 0
        counts = zero.sum(axis=1)  # (n_rows, lag)
        closed = counts == n_cycles
        n_open = n_cycles * (~closed).sum(axis=1)
        usual = ((counts * ~closed).sum(axis=1) + 1) / (n_open + 2)
        closed &= (lag * usual**n_cycles < CLOSED_CHANCE)[:, None]
        row, step = np.take_along_axis(closed, self._ahead(rows, lag)[1], 1).nonzero()
        self.base[rows[row], step] = self.unit[rows[row], step] = 0.0

    def _ahead(self, rows: Indices, lag: int) -> tuple[Indices, Indices]:
        """Return the whole cycles before each step, and its phase."""
        return np.divmod(np.broadcast_to(self.steps, self.base.shape)[rows] - 1, lag)

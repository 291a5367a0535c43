"""Fit models at each origin and collect their forecasts."""

from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import accumulate, chain, pairwise, product
from time import perf_counter

import numpy as np
from rich.console import Console
from rich.progress import Progress

from rbfcast.arrays import Array, Indices, Matrix
from rbfcast.data.panel import Panel
from rbfcast.errors import DataError
from rbfcast.evaluation.models import Entrant, PerSeries, SeriesFits
from rbfcast.evaluation.splitting import Window
from rbfcast.evaluation.workers import run_tasks
from rbfcast.forecaster import RBFForecaster
from rbfcast.parallel import one_blas_thread

# About a second of ARIMA: small enough to share out evenly and to show progress.
SERIES_PER_TASK = 50
# Enough one-step residuals to show any pattern worth knowing about.
RESIDUAL_SERIES, RESIDUAL_STEPS = 20, 500


@dataclass
class Run:
    """One model's work.

    Attributes
    ----------
    values : (n_columns, n_windows, n_series, h, n_dims)
        The forecast, then the ends of each interval; NaN where none was made.
    about
        How the model is fitted, if it is a built-in baseline.
    choices
        How often each description was given to a fit for the last window.
    residuals : (n_series, n_steps)
        A forecaster's one-step errors on the last window's past, with NaN gaps.
    """

    values: Array
    about: str = ""
    seconds: float = 0.0
    error: Exception | None = None
    choices: Counter[str] = field(default_factory=Counter)
    residuals: Matrix | None = None

    def include(self, piece: "Run", windows: slice, series: slice) -> None:
        """Add the work on some windows and series; later windows come later."""
        self.values[:, windows, series] = piece.values
        self.seconds += piece.seconds
        self.error = self.error or piece.error
        self.choices += piece.choices
        self.residuals = piece.residuals


@dataclass(frozen=True)
class Task:
    """Fit a model at the first of some windows, and forecast each of them."""

    entrant: Entrant
    panel: Panel
    windows: Sequence[Window]
    levels: tuple[float, ...]
    final: bool

    def __call__(self) -> Run:
        run = Run(_blank(self.panel, self.windows, self.levels))
        # One thread gives a portable task the same result in any process.
        with one_blas_thread() if self.entrant.portable else nullcontext():
            try:
                self._fill(run)
            except Exception as error:
                run.error = error
        return run

    def _fill(self, run: Run) -> None:
        start, model = perf_counter(), None
        for i, window in enumerate(self.windows):
            known, past, future, ahead = window.cut(self.panel)
            if not len(past):
                continue
            model = model or self.entrant.fit(known, window.seasons)
            values = model.predict_arrays(past, future, self.levels, ahead)
            if not np.isfinite(values[0]).all():
                raise DataError("The model's forecast holds NaN or infinity.")
            run.values[:, i, self.panel.ids.get_indexer(past.ids)] = values
        run.seconds = perf_counter() - start
        if self.final and isinstance(model, RBFForecaster):
            facts = model.model_.describe()
            if model.network is None:
                facts = {"Method": model.model_.method, "Why": model.reason_} | facts
            run.choices["\n".join(f"{k}: {v}" for k, v in facts.items())] += 1
            run.residuals = _residuals(model, past)
        elif self.final and isinstance(model, SeriesFits):
            run.choices.update(map(str, model.fits.values()))


def run_models(
    entrants: dict[str, Entrant],
    panel: Panel,
    groups: list[list[Window]],
    levels: tuple[float, ...],
    progress: bool | None,
) -> dict[str, Run]:
    """Run each model on each group of windows; a group shares one fit."""
    whole, parts = [(slice(None), panel)], _split(panel)
    edges = pairwise(accumulate(map(len, groups), initial=0))
    spans = [slice(*edge) for edge in edges]
    jobs = []
    # Origin by origin, so that the first tasks show the pace of the rest.
    for (span, group), name in product(zip(spans, groups, strict=True), entrants):
        entrant = entrants[name]
        for series, part in parts if isinstance(entrant, PerSeries) else whole:
            task = Task(entrant, part, group, levels, group is groups[-1])
            jobs.append((task, name, span, series))
    jobs.sort(key=lambda job: job[0].entrant.portable)
    blank = _blank(panel, [*chain(*groups)], levels)
    runs = {name: Run(blank.copy(), entrants[name].about) for name in entrants}
    pieces = _run([task for task, *_ in jobs], progress)
    for (_, name, span, series), piece in zip(jobs, pieces, strict=True):
        runs[name].include(piece, span, series)
    for run in runs.values():
        if run.error:
            run.values[:] = np.nan  # What it did manage would be an easier subset.
    return runs


def _split(panel: Panel) -> list[tuple[slice, Panel]]:
    series = np.arange(len(panel))
    blocks = [slice(i, i + SERIES_PER_TASK) for i in series[::SERIES_PER_TASK]]
    return [(block, panel.take(series[block])) for block in blocks]


def _run(tasks: list[Task], progress: bool | None) -> list[Run]:
    """Return the results of the tasks that must run here, then of the portable ones."""
    here = (task() for task in tasks if not task.entrant.portable)
    anywhere = run_tasks([task for task in tasks if task.entrant.portable])
    console = Console(stderr=True, force_jupyter=False)
    shown = console.is_terminal if progress is None else progress
    with Progress(
        console=console,
        transient=console.is_terminal,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not shown,
    ) as bar:
        results = chain(here, anywhere)
        return list(bar.track(results, len(tasks), description="Fitting models"))


def _blank(panel: Panel, windows: Sequence[Window], levels: Sequence[float]) -> Array:
    shape = (len(windows), len(panel), windows[0].h, panel.batch.values.shape[1])
    return np.full((1 + 2 * len(levels), *shape), np.nan)


def _residuals(model: RBFForecaster, past: Panel) -> Matrix:
    """Return the latest one-step errors, each series scaled to unit size."""
    spread = np.linspace(0, len(past) - 1, RESIDUAL_SERIES, dtype=int)
    past = past.take(np.unique(spread))
    batch = past.batch
    n_steps = min(RESIDUAL_STEPS, int(batch.lengths.max()))
    rows: Indices = batch.offsets[1:, None] + np.arange(-n_steps, 0)
    # The earliest predictions have too little past to be typical.
    used = rows >= (batch.offsets[:-1] + 1 + batch.lengths // 4)[:, None]
    residuals = np.full(rows.shape, np.nan)
    if used.any():
        errors = model.one_step_arrays(past, rows[used]) - batch.values[rows[used]]
        residuals[used] = errors[:, 0]
    sizes = np.nansum(np.abs(residuals), axis=1) / used.sum(axis=1).clip(1)
    return residuals / np.where(sizes > 0, sizes, 1)[:, None]

"""The plots of a comparison. Each function draws on axes that it is given."""

from collections.abc import Collection
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from rbfcast.arrays import Matrix
from rbfcast.evaluation.comparison import Comparison
from rbfcast.evaluation.metrics import autocorrelation
from rbfcast.report.plots import (
    COLORS,
    INK,
    NotebookFigure,
    add_legend,
    draw_actual,
    draw_forecast,
    draw_path,
    plain,
    tidy,
)

# Shapes repeat what the colors say, for print and for color-blind readers.
MARKERS = "os^DvPX*h<>"
ORIGIN_MARKER = {"markevery": [0], "markersize": 6, "markerfacecolor": "white"}
# More of these would blur into each other and swell the page.
MAX_WINDOWS, MAX_STEP_POINTS = 24, 36
N_LAGS, N_BINS = 24, 20
# Errors spanning more than this factor hide each other on a linear axis.
LOG_AXIS_RATIO = 100


def plot_comparison(result: Comparison) -> Figure:
    """Draw the backtests of the subject and its best rival, and the scores."""
    figure = NotebookFigure((11, 7), layout="constrained")
    top, bottom = figure.subplots(2, 2)
    typical = result.series_order[len(result.series_order) // 2]
    top[1].sharey(top[0])
    for ax, name in zip(top, result.finalists, strict=False):
        draw_backtests(ax, result, name, typical)
        ax.set_title(plain(f"Backtests of {name}"), loc="left", pad=24)
    draw_error_by_step(bottom[0], result, result.backtests.runs)
    draw_coverage(bottom[1], result)
    for ax in figure.axes:
        ax.set_visible(ax.has_data())
    return figure


def draw_backtests(ax: Axes, result: Comparison, name: str, series: int) -> None:
    """Draw one model's forecasts from the latest origins over the actual values."""
    backtests = result.backtests
    windows = np.flatnonzero(backtests.scored[:, series].any(axis=1))[-MAX_WINDOWS:]
    values = backtests.values(name)[:, :, series]
    positions = backtests.origins[:, None] + np.arange(backtests.plan.h)
    frames = [backtests.path(values[:, i], series, positions[i]) for i in windows]
    past = backtests.history(series)
    first = past.index.searchsorted(frames[0].index[0])
    past = past.iloc[max(first - (len(past) - first) // 3 - 2, 0) :]
    draw_actual(ax, past)
    for frame in frames:
        # The narrowest interval alone, since windows may overlap.
        draw_path(ax, frame.iloc[:, :3], **_style(result, name) | ORIGIN_MARKER)
    add_legend(ax)


def draw_ahead(ax: Axes, result: Comparison, name: str, series: int) -> None:
    """Draw one model's forecast beyond the end of the data."""
    frame = result.outlook(name, series)
    draw_forecast(
        ax, result.backtests.history(series), frame, _style(result, name)["color"]
    )
    add_legend(ax)


def draw_error_by_step(ax: Axes, result: Comparison, names: Collection[str]) -> None:
    """Draw the MASE of some models against the number of steps ahead."""
    mase = result.scores_by_step["mase"].unstack("model").dropna(axis=1, how="all")
    mase = mase[
        [name for name in result.backtests.runs if name in names and name in mase]
    ]
    width = -(-len(mase) // MAX_STEP_POINTS)
    means = mase.groupby((mase.index - 1) // width * width + (width + 1) / 2).mean()
    for name in means:
        every = max(len(means) // 12, 1)
        ax.plot(means[name], label=plain(name), markevery=every, **_style(result, name))
    lowest, highest = means.min().min(), means.max().max()
    if highest > LOG_AXIS_RATIO * lowest > 0:
        ax.set_yscale("log")
    else:
        ax.set_ylim(bottom=0)
    ax.set(xlabel="steps ahead", ylabel="MASE")
    tidy(ax)
    ax.locator_params("x", nbins=9)
    add_legend(ax)


def draw_coverage(ax: Axes, result: Comparison) -> None:
    """Draw how often each model's intervals held the actual value."""
    levels = result.backtests.levels
    table = result.scores[[f"coverage_{level:g}" for level in levels]].dropna(how="all")
    for level, column, color, marker in zip(
        levels, table, cycle(COLORS), cycle(MARKERS)
    ):
        rows = np.arange(len(table))
        ax.axvline(level, color=color, linestyle="--", linewidth=1)
        ax.plot(
            table[column],
            rows,
            marker,
            color=color,
            label=f"{level:g}% interval",
            clip_on=False,
        )
    ax.set_yticks(range(len(table)), [plain(name) for name in table.index])
    ax.set(ylim=(len(table) - 0.5, -0.6), xlabel="actual values inside the interval")
    tidy(ax)
    ax.xaxis.set_major_formatter(PercentFormatter(decimals=0))
    add_legend(ax)


def draw_errors(ax: Axes, result: Comparison, name: str) -> None:
    """Draw the histogram of one model's backtest errors."""
    errors = result.backtests.scaled_errors(name)[result.backtests.scored]
    limit = np.quantile(np.abs(errors), 0.99) or 1.0
    bins = np.linspace(-limit, limit, N_BINS + 1).tolist()
    color = _style(result, name)["color"]
    ax.hist(errors.clip(-limit, limit), bins, color=color, rwidth=0.9)
    ax.axvline(0, color=INK, linewidth=1)
    ax.set(xlabel="forecast minus actual, in MASE units", ylabel="forecasts")
    tidy(ax)
    ax.xaxis.set_major_locator(MaxNLocator(6))
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))


def draw_autocorrelation(
    ax: Axes, result: Comparison, name: str, residuals: Matrix
) -> None:
    """Draw the autocorrelation of one model's one-step residuals."""
    count = max(np.isfinite(residuals).sum(), 1)
    lags = np.arange(1, min(N_LAGS, max(residuals.shape[1] // 3, 1)) + 1)
    chance = 1.96 / np.sqrt(count)
    ax.axhspan(-chance, chance, color="#e5e5e5", label="range of chance")
    ax.bar(
        lags,
        autocorrelation(residuals, len(lags)),
        0.5,
        color=_style(result, name)["color"],
    )
    ax.axhline(0, color=INK, linewidth=1)
    limit = max(0.5, *np.abs(ax.get_ylim()))
    ax.set(xlabel="lag", ylabel="autocorrelation", ylim=(-limit, limit))
    tidy(ax)
    add_legend(ax)


def _style(result: Comparison, name: str) -> dict[str, Any]:
    """Return the look that a model keeps in every plot."""
    i = list(result.backtests.runs).index(name)
    leading = name == result.subject
    return {
        "color": COLORS[i % len(COLORS)],
        "marker": MARKERS[i % len(MARKERS)],
        "markersize": 4,
        "linewidth": 2 if leading else 1.4,
        "zorder": 3 if leading else 2,
    }

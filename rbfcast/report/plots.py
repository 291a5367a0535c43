"""Draw forecasts with matplotlib."""

import os
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rbfcast.data.writing import write_atomically
from rbfcast.errors import DataError

# Okabe and Ito's palette, which stays distinct under color blindness.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#777777")
INK = "#222222"
# More panels than this are too small to read.
MAX_SERIES = 6
# Enough history to show the pattern without squeezing the forecast into a sliver.
HORIZONS_SHOWN, MIN_HISTORY_SHOWN = 5, 60


class NotebookFigure(Figure):
    """A figure that notebooks display without pyplot's global state."""

    def _repr_png_(self) -> bytes:
        from io import BytesIO

        self.savefig(image := BytesIO(), format="png")
        return image.getvalue()


def plain(text: object) -> str:
    """Return ``text`` so that matplotlib does not read it as mathematics."""
    return str(text).replace("$", r"\$")


def plot_forecast(
    history: pd.Series | pd.DataFrame, forecast: pd.DataFrame, ax: Axes | None = None
) -> Figure:
    """Draw the recent past, the forecast and its intervals.

    Parameters
    ----------
    history
        One series, or a long frame that starts with the id, time and value.
    forecast
        The result of ``predict`` for it. The first six series are drawn.
    ax
        Axes to draw the first series on, in place of a new figure.
    """
    pairs = [(history, forecast)]
    if isinstance(history, pd.DataFrame):
        names = forecast.iloc[:, 0].unique()[:MAX_SERIES]
        pairs = [
            (_rows_of(history, name).iloc[:, 0].rename(name), _rows_of(forecast, name))
            for name in names
        ]
    if ax is None:
        figure = NotebookFigure((8, 1.4 + 2.2 * len(pairs)), layout="constrained")
        axes = list(figure.subplots(len(pairs), squeeze=False)[:, 0])
    else:
        axes = [ax]
    for panel, (past, ahead) in zip(axes, pairs, strict=False):
        draw_forecast(panel, past, ahead)
        panel.set_title("" if past.name is None else plain(past.name), loc="left")
    axes[0].legend(frameon=False, ncols=4)
    return axes[0].figure


def draw_forecast(ax: Axes, past: pd.Series, ahead: pd.DataFrame) -> None:
    """Draw one series and the forecast that follows it."""
    past = past.iloc[-max(HORIZONS_SHOWN * len(ahead), MIN_HISTORY_SHOWN) :]
    times = _plottable(ahead.index)
    ax.plot(_plottable(past.index), past.to_numpy(float), color=INK, label="actual")
    marker = "o" if len(ahead) == 1 else ""
    ax.plot(times, ahead["forecast"], color=COLORS[0], marker=marker, label="forecast")
    for level in [name[3:] for name in ahead.columns if name.startswith("lo-")]:
        band = ahead[f"lo-{level}"], ahead[f"hi-{level}"]
        ax.fill_between(times, *band, color=COLORS[0], alpha=0.16, label=f"{level}%")
    tidy(ax, past.index)


def tidy(ax: Axes, index: pd.Index) -> None:
    """Lighten the frame, and keep the labels of the horizontal axis apart."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y", color="#e5e5e5")
    ax.set_axisbelow(True)
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        locator = AutoDateLocator(minticks=3, maxticks=7)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))


def save_figure(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write ``figure`` whole or not at all, in the format of the file's suffix."""
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in figure.canvas.get_supported_filetypes():
        raise DataError(f"Cannot draw into {path}. End its name in .png, .svg or .pdf.")
    with write_atomically(path) as file:
        figure.savefig(file, format=suffix, dpi=150)


def _rows_of(frame: pd.DataFrame, name: object) -> pd.DataFrame:
    return frame[frame.iloc[:, 0] == name].iloc[:, 1:].set_index(frame.columns[1])


def _plottable(index: pd.Index) -> Any:
    """Return times as matplotlib takes them, on the local clock."""
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if isinstance(index, pd.DatetimeIndex):
        index = index.tz_localize(None)
    return index.to_numpy()

"""A comparison as one self-contained HTML page."""

import warnings
from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import matplotlib
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import escape
from matplotlib.figure import Figure

from rbfcast import __version__
from rbfcast.evaluation.comparison import Comparison
from rbfcast.report import charts, content

# Two plots fill a desktop's row, and one a phone's, with the text still legible.
PLOT_INCHES = (4.6, 2.9)
SVG_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "rbfcast", "font.size": 10}
# Weak baselines stretch the axis, so the best models get a plot of their own.
N_LEADERS = 3
NOTEBOOK_HEIGHT = 700


@dataclass(frozen=True)
class Plot:
    caption: str
    source: str


def to_html(result: Comparison) -> str:
    """Return the page."""
    environment = Environment(
        loader=PackageLoader("rbfcast.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    labels = result.backtests.labels
    best = next((name for name in result.scores.index if name in result.outlooks), None)
    return environment.get_template("page.html").render(
        result=result,
        title=labels[0] if len(labels) == 1 and labels[0] is not None else "",
        scope=content.scope(result),
        leaderboard=content.leaderboard(result),
        legend=content.legend(result),
        failures=content.failures(result),
        intervals=content.intervals(result),
        by_series=content.by_series(result) if len(labels) > 1 else None,
        wins=content.wins(result),
        best=best,
        ahead=content.ahead(result.outlook(best, 0))
        if best and len(labels) == 1
        else None,
        plots=_plots(result),
        version=__version__,
    )


def to_notebook(result: Comparison) -> str:
    """Return the page in a frame, which keeps its styles out of the notebook."""
    return (
        f'<iframe title="Comparison" sandbox srcdoc="{escape(to_html(result))}" '
        f'style="width: 100%; height: {NOTEBOOK_HEIGHT}px; border: 0"></iframe>'
    )


def _examples(result: Comparison) -> dict[int, str]:
    """Return the series to draw, each with the rest of its caption."""
    order, labels = result.series_order, result.backtests.labels
    if len(labels) == 1:
        return {0: ""}
    if len(order) <= 3:
        return {series: f": {labels[series]}" for series in order}
    leader = next(iter(result.finalists), result.subject)
    picks = {"typical": len(order) // 2, "best": 0, "worst": -1}
    return {
        order[i]: f": {labels[order[i]]} ({leader}'s {kind})"
        for kind, i in picks.items()
    }


def _plots(result: Comparison) -> dict[str, list[Plot]]:
    """Draw the plots of each section; a section with nothing to show gets none."""
    plots: dict[str, list[Plot]] = defaultdict(list)
    examples = _examples(result)

    def add(section: str, caption: str, draw: Callable[..., None], *args: Any) -> None:
        figure = Figure(PLOT_INCHES, layout="constrained")
        draw(figure.subplots(), result, *args)
        plots[section].append(Plot(caption, _to_uri(figure)))

    with matplotlib.rc_context(SVG_STYLE):
        for series, which in examples.items():
            for name in result.finalists:
                add("backtests", name + which, charts.draw_backtests, name, series)
        for name in result.outlooks:
            series, which = next(iter(examples.items()))
            add("ahead", name + which, charts.draw_ahead, name, series)
        for name in result.finalists[:1]:
            add(
                "steps",
                "All models",
                charts.draw_error_by_step,
                list(result.backtests.runs),
            )
            if result.scores["mase"].count() > N_LEADERS:
                leaders = {name, *result.scores.index[:N_LEADERS]}
                add("steps", "The leaders", charts.draw_error_by_step, leaders)
            add("residuals", f"Backtest errors of {name}", charts.draw_errors, name)
            residuals = result.backtests.runs[name].residuals
            if residuals is not None and np.isfinite(residuals).any():
                caption = f"One-step residuals of {name} on its training data"
                add("residuals", caption, charts.draw_autocorrelation, name, residuals)
        if result.scores.filter(like="coverage").notna().any(axis=None):
            add(
                "coverage",
                "Dashed lines mark the promised coverage",
                charts.draw_coverage,
            )
    return plots


def _to_uri(figure: Figure) -> str:
    # The browser draws the text, so glyphs missing from matplotlib's font are no loss.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(image := BytesIO(), format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + b64encode(image.getvalue()).decode()

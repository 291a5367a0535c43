"""The command line's arguments. Nothing heavy is imported, so help is instant."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from rbfcast import __version__

REPORT_SUFFIXES = (".html", ".htm", ".md", ".csv")
PLOT_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", "")

# Flag: placeholder, help. Each is an option of `read_series`.
_COLUMN_FLAGS = {
    "--target": ("COLUMN", "what to forecast; several with commas, or '*' for all"),
    "--time": ("COLUMN", "the time, if it is not found unaided"),
    "--id": ("COLUMN", "the series name, if it is not found unaided"),
    "--regressors": ("COLUMNS", "inputs known ahead, such as price,holiday"),
}
_READING_FLAGS = {
    "--resample": ("PERIOD", "make one row an hour, day, week, month, quarter or year"),
    "--aggregate": ("HOW", "sum, mean, median, min, max, first, last or count"),
    "--timezone": ("ZONE", "the local time zone, such as Europe/Berlin"),
    "--date-order": ("ORDER", "dmy or mdy, for dates that fit both"),
    "--decimal": ("MARK", "'.' or ',', for numbers that fit both"),
    "--delimiter": ("CHAR", "the character between cells"),
    "--encoding": ("NAME", "the text encoding (default: utf-8)"),
    "--sheet": ("NAME", "the worksheet (default: the first with data)"),
}
_FILE_HELP = (
    "a CSV, TSV, xlsx or Parquet file, a Parquet folder, or - for standard input"
)


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"Error: {message}. See '{self.prog} --help'.\n")


def build_parser() -> ArgumentParser:
    """Return the parser of both commands."""
    parser = _Parser(
        prog="rbfcast",
        description="Forecast time series with radial basis function networks.",
        epilog="Example: rbfcast forecast sales.csv --horizon 12 --level 80",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary, add_own in [
        ("forecast", "Forecast the series in a file.", _add_forecast),
        ("compare", "Backtest the network beside ARIMA, MLP and others.", _add_compare),
    ]:
        command = commands.add_parser(
            name, help=summary, description=summary, allow_abbrev=False
        )
        command.add_argument(
            "--horizon", type=int, required=True, metavar="N", help="steps to forecast"
        )
        _add_list(
            command, "--level", float, "PERCENT", "intervals, such as 80 or 80,95"
        )
        add_own(command)
        _add_reading(command)
        _add_model(command)
    return parser


def _add_forecast(command: ArgumentParser) -> None:
    command.add_argument("file", nargs="?", metavar="FILE", help=_FILE_HELP)
    _add_output(
        command,
        "--output",
        TABLE_SUFFIXES,
        "write the forecast as .csv, .tsv, .xlsx or .parquet, not to standard output",
    )
    _add_output(command, "--plot", PLOT_SUFFIXES, "draw it as .png, .svg or .pdf")
    command.add_argument("--save", metavar="PATH", help="save the fitted model")
    command.add_argument(
        "--model",
        metavar="PATH",
        help="use a saved model, on the past in FILE or else on its own",
    )
    command.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="forecast a Parquet folder on this Dask cluster",
    )


def _add_compare(command: ArgumentParser) -> None:
    command.add_argument("file", metavar="FILE", help=_FILE_HELP)
    command.add_argument(
        "--report",
        type=_ending_in(REPORT_SUFFIXES),
        action="append",
        default=[],
        metavar="PATH",
        help="write a report as .html or .md, or the scores as .csv; may be repeated",
    )
    _add_output(command, "--output", TABLE_SUFFIXES, "write the backtest's forecasts")
    _add_output(command, "--plot", PLOT_SUFFIXES, "draw them as .png, .svg or .pdf")
    group = command.add_argument_group("backtest")
    _add_list(group, "--models", str, "NAMES", "such as RBF,ARIMA,MLP,ETS,Theta,Naive")
    for flag, name, text in [
        ("--n-windows", "n_windows", "forecast origins (default: suits the data)"),
        ("--step", "step", "steps between origins"),
        ("--window", "window", "train on the last N steps only (default: on all)"),
        ("--refit", "refit", "refit at every Nth origin, or 0 for never (default: 1)"),
    ]:
        group.add_argument(flag, dest=name, type=int, metavar="N", help=text)


def _add_reading(command: ArgumentParser) -> None:
    group = command.add_argument_group("columns")
    for flag, (metavar, text) in _COLUMN_FLAGS.items():
        name = flag[2:] + "_col" * (metavar == "COLUMN")
        group.add_argument(flag, dest=name, action="append", metavar=metavar, help=text)
    group = command.add_argument_group("reading")
    for flag, (metavar, text) in _READING_FLAGS.items():
        group.add_argument(flag, metavar=metavar, help=text)


def _add_model(command: ArgumentParser) -> None:
    group = command.add_argument_group("model")
    add = group.add_argument
    add("--method", choices=["auto", "direct", "iterated"], help="default: auto")
    _add_list(
        group, "--season-length", float, "STEPS", "such as 12 or 24,168; 1 for none"
    )
    add("--freq", metavar="FREQ", help="the pandas frequency (default: inferred)")
    add("--lags", type=int, metavar="N", help="past values that the network sees")
    add("--joint", action="store_const", const=True, help="the targets are one state")
    add(
        "--bounds",
        type=float,
        nargs=2,
        metavar=("LOW", "HIGH"),
        help="limits on the forecast; inf for no upper one",
    )
    add("--seed", dest="random_state", type=int, metavar="N", help="default: 0")


def _add_list(
    group: Any, flag: str, convert: Callable[[str], Any], metavar: str, text: str
) -> None:
    def values(argument: str) -> list[Any]:
        return [convert(part.strip()) for part in argument.split(",")]

    values.__name__ = metavar.lower()  # argparse names the type in its errors.
    group.add_argument(flag, type=values, action="extend", metavar=metavar, help=text)


def _add_output(
    command: ArgumentParser, flag: str, suffixes: tuple[str, ...], text: str
) -> None:
    command.add_argument(flag, type=_ending_in(suffixes), metavar="PATH", help=text)


def _ending_in(suffixes: tuple[str, ...]) -> Callable[[str], str]:
    def check(path: str) -> str:
        if Path(path).suffix.lower() not in suffixes:
            listed = ", ".join(filter(None, suffixes))
            raise ArgumentTypeError(f"end the name in one of {listed}")
        return path

    return check

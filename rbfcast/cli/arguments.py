"""The command line's arguments. Nothing heavy is imported, so help is instant."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from rbfcast import __version__

REPORT_SUFFIXES = (".html", ".htm", ".md", ".csv")
PLOT_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", "")

_FILE_HELP = (
    "a CSV, TSV, xlsx or Parquet file, a Parquet folder, or - for standard input"
)
# The options whose flags are not simply their names.
_RENAMED = {
    "--target": "target_col",
    "--time": "time_col",
    "--id": "id_col",
    "--seed": "random_state",
}


def _flag(metavar: Any, text: str, **settings: Any) -> dict[str, Any]:
    return {"metavar": metavar, "help": text, **settings}


def _list_of(convert: Callable[[str], Any]) -> dict[str, Any]:
    """Return the settings of a flag that takes commas and may be repeated."""

    def numbers(argument: str) -> list[Any]:  # argparse names the type in its errors.
        return [convert(part.strip()) for part in argument.split(",")]

    return {"type": numbers, "action": "extend"}


def _lags(argument: str) -> int | list[int]:
    return list(map(int, argument.split(","))) if "," in argument else int(argument)


def _bound(argument: str) -> float | None:
    return None if argument.lower() == "none" else float(argument)


def _step(argument: str) -> int | str:
    return int(argument) if argument.isdecimal() else argument


def _delimiter(argument: str) -> str:
    return "\t" if argument in (r"\t", "tab") else argument


# Each flag in these tables sets the library's option of the same name.
COLUMN_FLAGS = {
    flag: _flag("COLUMNS", text, action="append")
    for flag, text in {
        "--target": "what to forecast; several with commas, or '*' for all",
        "--time": "the time, if it is not found unaided",
        "--id": "the series name, if it is not found unaided",
        "--regressors": "inputs known ahead, such as price,holiday",
    }.items()
}
READING_FLAGS = {
    "--resample": _flag("PERIOD", "one row an hour, day, week, month, quarter or year"),
    "--aggregate": _flag("HOW", "sum, mean, median, min, max, first, last or count"),
    "--timezone": _flag("ZONE", "the local time zone, such as Europe/Berlin"),
    "--date-order": _flag("ORDER", "dmy or mdy, for dates that fit both"),
    "--decimal": _flag("MARK", "'.' or ',', for numbers that fit both"),
    "--delimiter": _flag("CHAR", "the character between cells", type=_delimiter),
    "--encoding": _flag("NAME", "if it is not UTF-8, UTF-16 or cp1252"),
    "--sheet": _flag("NAME", "the worksheet (default: the first with data)"),
}
MODEL_FLAGS = {
    "--method": _flag(None, "default: auto", choices=["auto", "direct", "iterated"]),
    "--season-length": _flag("STEPS", "12 or 24,168; 1 for none", **_list_of(float)),
    "--freq": _flag("FREQ", "the pandas frequency (default: inferred)", type=_step),
    "--lags": _flag("N", "a count of past values, or a list such as 1,12", type=_lags),
    "--joint": {
        "help": "the targets are one state",
        "action": "store_const",
        "const": True,
    },
    "--bounds": _flag(("LOW", "HIGH"), "limits; none for open", type=_bound, nargs=2),
    "--seed": _flag("N", "default: 0", type=int),
}
BACKTEST_FLAGS = {
    "--models": _flag("NAMES", "such as RBF,ARIMA,MLP,ETS,Theta", **_list_of(str)),
    "--n-windows": _flag("N", "forecast origins (default: suits the data)", type=int),
    "--step": _flag("N", "steps between origins", type=int),
    "--window": _flag("N", "train on the last N steps (default: on all)", type=int),
    "--refit": _flag("N", "refit at every Nth origin; 0 for never", type=int),
}


def option_of(flag: str) -> str:
    """Return the library's name for what a flag sets."""
    return _RENAMED.get(flag, flag[2:].replace("-", "_"))


FLAG_OF = {
    option_of(flag): flag
    for flag in COLUMN_FLAGS | READING_FLAGS | MODEL_FLAGS | BACKTEST_FLAGS
}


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
        command.add_argument(
            "--level", **_flag("PERCENT", "intervals: 80 or 80,95", **_list_of(float))
        )
        add_own(command)
        _add_group(command, "columns", COLUMN_FLAGS)
        _add_group(command, "reading", READING_FLAGS)
        _add_group(command, "model", MODEL_FLAGS)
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
    _add_group(command, "backtest", BACKTEST_FLAGS)


def _add_group(command: ArgumentParser, title: str, flags: dict[str, Any]) -> None:
    group = command.add_argument_group(title)
    for flag, settings in flags.items():
        group.add_argument(flag, dest=option_of(flag), **settings)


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

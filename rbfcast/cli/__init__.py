"""The command line: arguments, calls, exit codes."""

import io
import os
import re
import sys
from collections.abc import Sequence

from rbfcast.cli.arguments import build_parser
from rbfcast.errors import DataError

# As shells report a process ended by SIGINT or SIGPIPE.
_INTERRUPTED, _PIPE_CLOSED = 130, 141
# What messages written for Python say on the command line.
_FLAGS = {
    "id_col": "--id",
    "time_col": "--time",
    "target_col": "--target",
    "date_order": "--date-order",
    "season_length": "--season-length",
    "n_windows": "--n-windows",
    "random_state": "--seed",
    "pass freq": "pass --freq",
    "y.resample('W').mean()": "--resample week --aggregate mean",
    "X is missing": "The file is missing",
    "to X, with a value in every column": "to it, leaving an unknown target empty",
    "h must": "--horizon must",
    "h is": "--horizon is",
    "aggregate the repeated rows by a sum or a mean": "use --aggregate sum or mean",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every terminal has every letter.
    try:
        parsed = build_parser().parse_args(arguments)
        from rbfcast.cli import commands

        commands.run(parsed)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes standard output once more on exit, which would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (DataError, OSError, MemoryError) as error:
        from rbfcast.cli.terminal import tell

        tell(f"Error: {_with_flags(str(error)) or 'There is not enough memory.'}")
        return 1
    return 0


def _with_flags(message: str) -> str:
    """Name the library's options as the command line spells them."""
    message = re.sub(r"\bthe (\w+) option\b", r"--\1", message)
    names = "|".join(map(re.escape, _FLAGS))
    return re.sub(
        rf"(?<![\w'])({names})(?!\w)", lambda match: _FLAGS[match[1]], message
    )

"""The command line: arguments, calls, exit codes."""

import io
import os
import re
import sys
from collections.abc import Sequence

from rbfcast.cli.arguments import FLAG_OF, build_parser
from rbfcast.errors import DataError

# As shells report a process ended by SIGINT or SIGPIPE.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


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
    """Spell options as flags. Messages write ``id_col`` or "the freq option"."""

    def spell(match: re.Match[str]) -> str:
        return FLAG_OF.get(match[1] or match[2], match[0])

    # A name in quotes is the user's own, and one before "=" shows its value.
    return re.sub(r"\bthe (\w+) option\b|(?<!\S)(\w+_\w+)(?![\w'=])", spell, message)

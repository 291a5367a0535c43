"""Write output files whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from rbfcast.errors import DataError


def check_destination(path: str | os.PathLike[str]) -> Path:
    """Return the file that ``path`` leads to, if there is a place to write it."""
    destination = Path(path).expanduser().resolve()
    if destination.is_dir():
        raise DataError(f"{path} is a folder. Give the name of a file to write.")
    if not destination.parent.is_dir():
        raise DataError(
            f"Cannot write {path}: the folder {destination.parent} does not exist. "
            "Create it or choose another place."
        )
    return destination


@contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces ``path`` once the block ends without error.

    An existing file keeps its permissions, and a link keeps pointing at it.
    """
    destination = check_destination(path)
    if os.path.exists(path) and not os.path.isfile(path):
        # Renaming would replace a device or a pipe instead of writing to it.
        with open(path, "wb") as file:
            yield file
        return
    draft = destination.with_name(f".rbfcast-{secrets.token_hex(8)}")
    try:
        with open(draft, "xb") as file:
            if destination.exists():
                shutil.copymode(destination, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(destination)
    finally:
        draft.unlink(missing_ok=True)

"""The system's temporary folder, which may lie on a far smaller disk than the user's files."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tallybayes.core.errors import TallybayesError

PREFIX = "tallybayes-"
_NEXT_TO_NOTHING = 1 << 16


@contextmanager
def minding_space() -> Iterator[None]:
    """A full temporary folder is named, since the error would otherwise blame the input or the output."""
    try:
        yield
    except OSError as error:
        folder = tempfile.gettempdir()
        if "No space left" not in str(error) or shutil.disk_usage(folder).free > _NEXT_TO_NOTHING:
            raise
        raise TallybayesError(
            f"The disk of the temporary folder {folder} is full. Make room, or set TMPDIR to another folder."
        ) from error


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=PREFIX) as folder, minding_space():
        yield Path(folder)

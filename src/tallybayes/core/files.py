"""Writing a file so that it is either whole or as it was."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from tallybayes.core.errors import TallybayesError


def user_path(path: str | os.PathLike[str]) -> Path:
    """~ is the home folder. Path.expanduser would fail on a name such as ~old.csv."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once the block ends without an error."""
    given = user_path(path)
    try:
        if given.exists() and not given.is_file():
            # A device or a pipe, such as /dev/stdout, must be written to and not replaced.
            with given.open("wb") as stream:
                yield stream
            return
        target = given.resolve()
        draft = target.with_name(f".{target.name[:80]}.{secrets.token_hex(4)}.part")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise TallybayesError(f"Cannot write {given}: {error.strerror or error}.") from error


def refuse_overwriting(
    output: str | os.PathLike[str] | None, inputs: Iterable[str | os.PathLike[str]]
) -> None:
    """Links and other spellings of a path count too."""
    if output is not None and any(_same_file(user_path(output), user_path(one)) for one in inputs):
        raise TallybayesError(
            f"{output} is also being read, and writing it would lose that. Give another name."
        )


def _same_file(one: Path, other: Path) -> bool:
    try:
        return one.is_file() and one.samefile(other)
    except (OSError, ValueError):  # An input may be a glob or a URL, of any length.
        return False

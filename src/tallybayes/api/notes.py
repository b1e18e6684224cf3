"""How notes reach a Python user: as warnings of the logger "tallybayes", on standard error by default."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_LOGGING = ContextVar("logging", default=True)


def log_notes(notes: Iterable[str]) -> list[str]:
    """Logs each distinct note, and returns them."""
    distinct = list(dict.fromkeys(notes))
    for note in distinct if _LOGGING.get() else ():
        logging.getLogger("tallybayes").warning(note)
    return distinct


@contextmanager
def notes_silenced() -> Iterator[None]:
    """For a job of several steps that would remark on the same rows, and that logs their notes itself."""
    token = _LOGGING.set(False)
    try:
        yield
    finally:
        _LOGGING.reset(token)

"""A forked process has none of its parent's threads, so Polars would wait there for ever for its own."""

import os
from contextlib import suppress
from pathlib import Path

from tallybayes.core.errors import TallybayesError

_THREADS = Path("/proc/self/task")

_has_read = _had_threads = _lost_threads = False


def polars_hangs() -> bool:
    return _lost_threads


def check_polars_works() -> None:
    """To be called before a table is read."""
    global _has_read
    if _lost_threads:
        raise TallybayesError(
            "This process was forked after Polars had started its threads, so reading a table would hang. "
            "Use `predict_one`, or start workers afresh: with multiprocessing.get_context('spawn'), "
            "or without gunicorn's --preload."
        )
    _has_read = True


def _before_fork() -> None:
    """Linux names the threads, which also shows those that the user's own Polars code started."""
    global _had_threads
    _had_threads = _lost_threads or (_has_read and not _THREADS.is_dir())
    for name in _THREADS.glob("*/comm"):
        with suppress(OSError):  # The thread has ended.
            _had_threads |= name.read_bytes() == b"polars-0\n"


def _in_child() -> None:
    global _lost_threads
    _lost_threads = _had_threads


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)

"""Long work, done in a thread so that the page can follow it and cancel it."""

import logging
import threading
from collections.abc import Callable
from typing import TypeVar

from anyio import CancelScope, to_thread

T = TypeVar("T")


class Cancelled(Exception):
    pass


class Job(logging.Handler):
    """As a handler, it collects the notes that the library logs from the job's thread."""

    def __init__(self) -> None:
        super().__init__()
        self.stage = ""
        self.share: float | None = None  # None for a stage that cannot tell.
        self.notes: list[str] = []
        self._scope = CancelScope()
        self._cancelled = threading.Event()
        self._thread: int | None = None

    async def run(self, work: Callable[[], T]) -> T:
        """A cancelled job is answered at once. Its thread ends when it next reports progress."""
        with self._scope:
            result = await to_thread.run_sync(self._noting, work, abandon_on_cancel=True)
            if not self._cancelled.is_set():
                return result
        raise Cancelled

    def cancel(self) -> None:
        self._cancelled.set()
        self._scope.cancel()

    def progress(self, stage: str) -> Callable[[float | None], None]:
        """For the library's `progress=`."""

        def advance(share: float | None) -> None:
            if self._cancelled.is_set():
                raise Cancelled
            self.stage, self.share = stage, share

        advance(None)
        return advance

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.notes.append(record.getMessage())

    def _noting(self, work: Callable[[], T]) -> T:
        logger = logging.getLogger("tallybayes")
        self._thread = threading.get_ident()
        logger.addHandler(self)
        try:
            return work()
        finally:
            logger.removeHandler(self)

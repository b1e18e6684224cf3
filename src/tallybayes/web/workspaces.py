"""What each tab is working on."""

import secrets
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, TypeVar

from starlette.exceptions import HTTPException

from tallybayes.api.exploring import Explorer
from tallybayes.api.model import Model
from tallybayes.api.plotting import LiveNomogram
from tallybayes.core.errors import TallybayesError
from tallybayes.sources import Source
from tallybayes.web.choices import ReadChoices, TestChoices, TrainChoices
from tallybayes.web.files import File
from tallybayes.web.jobs import Job

T = TypeVar("T")

MOST_WORKSPACES = 32
NO_TABLE = "No table is open. Open one first."
NO_MODEL = "There is no model yet. Press Predict or Test."
NO_UPLOAD = "No file has arrived. Choose one."


@dataclass(frozen=True)
class OpenTable:
    file: File
    reading: ReadChoices
    source: Source
    first_rows: list[list[str]]
    selection: dict[str, str] = field(default_factory=dict)  # A database's table or query.

    @property
    def options(self) -> dict[str, Any]:
        return self.reading.options | self.selection


@dataclass(frozen=True, eq=False)
class OpenModel:
    model: Model
    file: File  # The table's, or the saved model's.
    table: OpenTable | None = None
    choices: TrainChoices = field(default_factory=TrainChoices)
    nomograms: dict[int, LiveNomogram] = field(default_factory=dict)  # By class, once it was asked for.


@dataclass(frozen=True)
class Tested:
    explorer: Explorer
    trained: OpenModel
    choices: TestChoices
    file: File
    reading: dict[str, Any]
    store: File  # Held so that it is not removed.


class Workspace:
    """Only the event loop changes it, and only once a job has succeeded, so a failure loses nothing."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.table: OpenTable | None = None
        self.trained: OpenModel | None = None
        self.tested: Tested | None = None
        self.uploads: dict[str, File] = {}  # The latest for each purpose.
        self.downloads: dict[str, File] = {}
        self.job: Job | None = None

    def start_from(self, opened: OpenTable | OpenModel) -> None:
        self.table = opened if isinstance(opened, OpenTable) else None
        self.trained = opened if isinstance(opened, OpenModel) else None
        self.tested = None
        self.downloads.clear()

    async def run(self, work: Callable[[Job], T]) -> T:
        """A tab has one job at a time."""
        self.cancel()
        job = self.job = Job()
        try:
            return await job.run(lambda: work(job))
        finally:
            if self.job is job:
                self.job = None

    def cancel(self) -> None:
        if self.job:
            self.job.cancel()

    def named(self, message: str) -> str:
        opened = [one.file for one in (self.table, self.trained, self.tested) if one]
        for file in [*opened, *self.uploads.values()]:
            message = file.named(message)
        return message


def present(value: T | None, remedy: str) -> T:
    if value is None:
        raise TallybayesError(remedy)
    return value


class Workspaces:
    def __init__(self, folder: Path, start: OpenTable | OpenModel | None = None) -> None:
        self.start = start
        self._folder = folder
        self._by_id: dict[str, Workspace] = {}  # The one that has been idle longest comes first.

    def new(self) -> str:
        if len(self._by_id) >= MOST_WORKSPACES:
            self.close(next(iter(self._by_id)))
        key = secrets.token_urlsafe(16)
        self._by_id[key] = Workspace(Path(mkdtemp(dir=self._folder)))
        return key

    def get(self, key: str) -> Workspace:
        if key not in self._by_id:
            raise HTTPException(
                410, "This tab was closed to make room for others, or the app was restarted. Reload the page."
            )
        self._by_id[key] = self._by_id.pop(key)
        return self._by_id[key]

    def close(self, key: str) -> None:
        if workspace := self._by_id.pop(key, None):
            workspace.cancel()
            shutil.rmtree(workspace.folder, ignore_errors=True)

    def close_all(self) -> None:
        for key in list(self._by_id):
            self.close(key)

"""Opening a table or a model, and choosing how to learn from a table."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
from anyio import to_thread
from starlette.requests import Request

from tallybayes.api.options import read_options
from tallybayes.api.previewing import planned, rows_at
from tallybayes.api.training import load
from tallybayes.core.errors import TallybayesError
from tallybayes.core.files import user_path
from tallybayes.core.model_file import is_model
from tallybayes.examples import example
from tallybayes.families import FAMILIES
from tallybayes.sources import open_source
from tallybayes.sources.databases.url import database_at
from tallybayes.sources.failures import read_errors
from tallybayes.web import recipes
from tallybayes.web.choices import ReadChoices, TrainChoices, sent
from tallybayes.web.files import File
from tallybayes.web.rendering import Answer, render
from tallybayes.web.workspaces import NO_TABLE, NO_UPLOAD, OpenModel, OpenTable, Workspace, present

_FIRST_ROWS = range(5)
_SELECTING = ("table", "query")  # Taken from the command line only, never from a request.
_EXAMPLE_TARGETS = {"staff": "Kısım"}


class _Reread(msgspec.Struct):
    reading: ReadChoices
    choices: TrainChoices


def starting_point(given: str, options: Mapping[str, Any]) -> OpenTable | OpenModel:
    """What the command line named, which may also be a glob, a folder or a database."""
    if given == "-" or Path(given).is_fifo():
        raise TallybayesError("The app reads a table many times, which a pipe does not allow. Give a file.")
    selection = {name: options[name] for name in _SELECTING if options.get(name) is not None}
    database = database_at(given, bool(selection))
    if not database and not selection:
        reading = ReadChoices(**{name: value for name, value in options.items() if name not in _SELECTING})
        return _opened(File(Path(given), given), reading)
    source = open_source(given, read_options(options))
    # The page shows the address, so it must hold no password.
    name = replace(database, password="", settings={}).url if database and not source.paths else given
    return OpenTable(File(Path(name), name), ReadChoices(), source, rows_at(source, _FIRST_ROWS), selection)


async def open_start(request: Request, space: Workspace) -> Answer:
    start = request.app.state.workspaces.start
    return await _open(space, lambda: start) if start else {}


async def open_example(request: Request, space: Workspace) -> Answer:
    name = await sent(request, str)
    file = File(example(name), f"{name}.csv", example=name)
    return await _open(space, lambda: _opened(file, ReadChoices()))


async def open_upload(request: Request, space: Workspace) -> Answer:
    reading = await sent(request, ReadChoices)
    file = present(space.uploads.get("open"), NO_UPLOAD)
    return await _open(space, lambda: _opened(file, reading))


async def reread(request: Request, space: Workspace) -> Answer:
    asked = await sent(request, _Reread)
    file = present(space.table, NO_TABLE).file
    return await _open(space, lambda: _opened(file, asked.reading), asked.choices)


async def plan(request: Request, space: Workspace) -> Answer:
    table = present(space.table, NO_TABLE)
    choices = (await sent(request, TrainChoices)).within(table.source.columns)
    return await to_thread.run_sync(_plan, table, choices)


def _opened(file: File, reading: ReadChoices) -> OpenTable | OpenModel:
    if _is_model(file):
        return OpenModel(load(file.path), file)
    source = open_source(file.path, read_options(reading.options))
    if file.is_upload:
        source.name = file.name
    return OpenTable(file, reading, source, rows_at(source, _FIRST_ROWS))


def _is_model(file: File) -> bool:
    if file.name.lower().endswith(".model.json"):
        return True
    path = user_path(file.path)  # The shells of Windows leave ~ to the program.
    with read_errors(file.name, "a file"):
        if not path.is_file():
            return False
        with path.open("rb") as stream:
            return is_model(stream.read(200))


async def _open(
    space: Workspace, opener: Callable[[], OpenTable | OpenModel], choices: TrainChoices | None = None
) -> Answer:
    opened, answer = await space.run(lambda job: (found := opener(), _screen(found, choices)))
    space.start_from(opened)
    return answer | {"name": opened.file.name, "uploaded": opened.file.is_upload}


def _screen(opened: OpenTable | OpenModel, choices: TrainChoices | None) -> Answer:
    if isinstance(opened, OpenModel):
        return {"parts": {"table": render("model", trained=opened)}, "saved": True}
    choices = choices or TrainChoices(_EXAMPLE_TARGETS.get(opened.file.example or ""))
    choices = choices.within(opened.source.columns)
    answer = _plan(opened, choices)
    notes = map(opened.file.named, opened.source.notes)
    screen = render("table", table=opened, choices=choices, target=answer["target"], notes=list(notes))
    return answer | {"parts": {"table": screen} | answer["parts"], "saved": False}


def _plan(table: OpenTable, choices: TrainChoices) -> Answer:
    """Choices that cannot be trained on, such as a last column of ids, still show the columns."""
    names = table.source.columns
    try:
        found, problem = planned(table.source, **choices.options), None
    except TallybayesError as error:
        found, problem = None, table.file.named(str(error))
    target = found.target if found else choices.target or names[-1]
    columns = {column.name: column for column in found.columns} if found else {}
    parts = {
        "columns": render(
            "columns", names=names, target=target, planned=columns, choices=choices, kinds=FAMILIES
        ),
        "plan-problem": render("problem", problem=problem),
        "table-recipe": render(
            "recipe", recipe=recipes.training(table, {"target": target} | choices.options)
        ),
    }
    method = found.settings.method if found else choices.method
    return {"parts": parts, "target": target, "method": method, "chosen_method": choices.method}

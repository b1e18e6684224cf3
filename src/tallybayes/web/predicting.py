"""Training, and answering one row as it is typed."""

import msgspec
from anyio import to_thread
from starlette.requests import Request

from tallybayes.analysis.model.fields import fields_of, typed_rows
from tallybayes.analysis.model.summary import needed_columns
from tallybayes.api import training
from tallybayes.api.plotting import LiveNomogram, favoured_class
from tallybayes.api.previewing import sample_for
from tallybayes.core.errors import OptionError
from tallybayes.present.explanation import likeliest, reason_blocks
from tallybayes.web import recipes
from tallybayes.web.choices import Row, TrainChoices, sent
from tallybayes.web.jobs import Job
from tallybayes.web.rendering import Answer, render
from tallybayes.web.workspaces import NO_MODEL, NO_TABLE, OpenModel, OpenTable, Workspace, present

_EXAMPLE_ROWS = 20
_MOST_CLASSES = 8


class _Asked(msgspec.Struct):
    row: Row
    favoured: int  # The class that the nomogram speaks of.


async def train(request: Request, space: Workspace) -> Answer:
    """For a saved model, there are only the screens to make."""
    choices, table, saved = await sent(request, TrainChoices), space.table, space.trained

    def work(job: Job) -> tuple[OpenModel, Answer]:
        trained = _trained(table, choices, job) if table else present(saved, NO_TABLE)
        job.progress("Drawing")
        return trained, _screens(trained)

    space.trained, answer = await space.run(work)
    space.tested = None
    return answer


async def row(request: Request, space: Workspace) -> Answer:
    return await to_thread.run_sync(_answer, present(space.trained, NO_MODEL), await sent(request, _Asked))


async def nomogram(request: Request, space: Workspace) -> Answer:
    live = await to_thread.run_sync(_nomogram, present(space.trained, NO_MODEL), await sent(request, int))
    return {"parts": {"nomogram": render("nomogram", chart=live.chart)}}


def _trained(table: OpenTable, choices: TrainChoices, job: Job) -> OpenModel:
    choices = choices.within(table.source.columns)
    model = training.train(table.source, progress=job.progress, **choices.options)
    return OpenModel(model, table.file, table, choices)


def _screens(trained: OpenModel) -> Answer:
    model, table = trained.model, trained.table
    sample = sample_for(table.source, model.fitted.plan) if table else None
    fields = fields_of(
        model.fitted, needed_columns(model.fitted), sample, bool(table and table.source.sample.whole)
    )
    favoured = favoured_class(model.fitted, model.decision())
    notes = [trained.file.named(note) for note in model.notes]
    parts = {
        "predict": render("predict", trained=trained, fields=fields, favoured=favoured, notes=notes),
        "nomogram": render("nomogram", chart=_nomogram(trained, favoured).chart),
        "test": render("test", trained=trained),
    }
    return {"parts": parts, "examples": typed_rows(sample, fields, _EXAMPLE_ROWS) if sample else []}


def _nomogram(trained: OpenModel, favoured: int) -> LiveNomogram:
    if favoured not in range(len(trained.model.classes)):
        raise OptionError(f"The model has no class number {favoured}. Reload the page.")
    if favoured not in trained.nomograms:
        trained.nomograms[favoured] = LiveNomogram(trained.model.fitted, favoured)
    return trained.nomograms[favoured]


def _answer(trained: OpenModel, asked: _Asked) -> Answer:
    result, live = trained.model.explain(asked.row), _nomogram(trained, asked.favoured)
    probabilities = result.probabilities
    shown = [(label, probabilities[label]) for label in likeliest(probabilities, _MOST_CLASSES)]
    blocks = reason_blocks(result.reasons, result.label, probabilities, result.positive)
    places = zip(live.markers(asked.row), live.titles, strict=True)
    parts = {
        "answer": render("answer", result=result, probabilities=shown),
        "reasons": render("reasons", result=result, given=asked.row, blocks=blocks),
        "markers": render("markers", markers=[(*place, title) for place, title in places if place]),
        "row-recipe": render("recipe", recipe=recipes.explaining(trained, asked.row)),
    }
    return {"parts": parts}

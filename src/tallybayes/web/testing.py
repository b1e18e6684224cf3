"""Testing a model, moving its threshold or costs, and listing the rows in a cell of the matrix."""

from typing import Any

import msgspec
from anyio import to_thread
from starlette.requests import Request

from tallybayes.api.exploring import explore_evaluation, explore_test
from tallybayes.api.many_rows import open_for
from tallybayes.api.options import read_options
from tallybayes.api.previewing import rows_at
from tallybayes.core.errors import OptionError
from tallybayes.present.blocks import count, percent
from tallybayes.web import recipes
from tallybayes.web.choices import Deciding, TestChoices, sent
from tallybayes.web.files import File, temporary
from tallybayes.web.jobs import Job
from tallybayes.web.rendering import Answer, render
from tallybayes.web.workspaces import NO_MODEL, NO_TABLE, NO_UPLOAD, OpenModel, Tested, Workspace, present

_MOST_LISTED = 100
_NO_TEST = "There is no test yet. Run one."


class _Cell(msgspec.Struct):
    actual: int
    predicted: int
    deciding: Deciding


async def test(request: Request, space: Workspace) -> Answer:
    choices, trained = await sent(request, TestChoices), present(space.trained, NO_MODEL)
    file = present(space.uploads.get("test"), NO_UPLOAD) if choices.way == "file" else trained.file

    def work(job: Job) -> tuple[Tested, Answer]:
        tested = _tested(trained, choices, file, temporary(space.folder, "ledger"), job)
        job.progress("Drawing")
        return tested, _screen(tested)

    space.tested, answer = await space.run(work)
    return answer


async def decide(request: Request, space: Workspace) -> Answer:
    deciding = await sent(request, Deciding)
    return {"parts": await to_thread.run_sync(_decided, present(space.tested, _NO_TEST), deciding)}


async def curves(request: Request, space: Workspace) -> Answer:
    drawn = await to_thread.run_sync(_curves, present(space.tested, _NO_TEST), await sent(request, Deciding))
    return {"parts": {"curves": drawn}}


async def cell(request: Request, space: Workspace) -> Answer:
    listed = await to_thread.run_sync(_listed, present(space.tested, _NO_TEST), await sent(request, _Cell))
    return {"parts": {"cell-rows": listed}}


def _tested(trained: OpenModel, choices: TestChoices, file: File, store: File, job: Job) -> Tested:
    model = trained.model
    if choices.way == "file":
        reading = choices.reading.options
        source = open_for(model.fitted, file.path, read_options(reading))
    else:
        table = present(trained.table, NO_TABLE)
        reading, source = table.options, table.source
    if choices.scheme:
        options = trained.choices.options | choices.scheme
        explorer = explore_evaluation(model, source, store.path, job.progress, **options)
    else:
        explorer = explore_test(model, source, store.path, job.progress)
    return Tested(explorer, trained, choices, file, reading, store)


def _screen(tested: Tested) -> Answer:
    result = tested.explorer.result
    notes = [tested.file.named(note) for note in result.notes]
    screen = render("tested", tested=tested, result=result, notes=notes)
    return {"parts": {"tested": screen, "curves": _curves(tested, Deciding())} | _decided(tested, Deciding())}


def _curves(tested: Tested, deciding: Deciding) -> str:
    charts = tested.explorer.decided(**deciding.options).plot()
    return render("curves", charts=[charts.chart(name) for name in charts if name != "confusion"])


def _decided(tested: Tested, deciding: Deciding) -> dict[str, str]:
    result = tested.explorer.decided(**deciding.options)
    return {
        "totals": render("totals", result=result),
        "matrix": render("matrix", result=result),
        "figures": render("figures", result=result),
        "test-recipe": render("recipe", recipe=_recipe(tested, deciding.options)),
    }


def _recipe(tested: Tested, deciding: dict[str, Any]) -> recipes.Recipe:
    trained, scheme = tested.trained, tested.choices.scheme
    if scheme and trained.table:
        return recipes.evaluating(trained.table, trained.choices.options | scheme | deciding)
    return recipes.testing(trained, tested.file, tested.reading | deciding)


def _listed(tested: Tested, asked: _Cell) -> str:
    explorer = tested.explorer
    classes = explorer.result.classes
    if not {asked.actual, asked.predicted} <= set(range(len(classes))):
        raise OptionError("The matrix has no such cell. Run the test again.")
    listing = explorer.listing(asked.actual, asked.predicted, _MOST_LISTED, **asked.deciding.options)
    found = zip(
        listing.positions, listing.probabilities, rows_at(explorer.source, listing.positions), strict=True
    )
    return render(
        "listing",
        actual=classes[asked.actual],
        predicted=classes[asked.predicted],
        total=listing.rows,
        header=["Row", f"P({classes[asked.predicted]})", *explorer.source.columns],
        rows=[[count(at + 1), percent(chance), *cells] for at, chance, cells in found],
    )

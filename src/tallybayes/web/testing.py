"""The Test screen: the result as it follows the decision, and the rows in a cell of the matrix."""

import polars as pl

from tallybayes.analysis.notes import warnings_among
from tallybayes.api.previewing import spelled
from tallybayes.present.blocks import percent
from tallybayes.present.metrics import cell_marks
from tallybayes.present.report_summary import tiles
from tallybayes.web import recipes
from tallybayes.web.rendering import Answer, parts
from tallybayes.web.view import View

_MOST_LISTED = 100


def test_screen(view: View) -> Answer:
    return parts("test", view=view, model=view.model)


def tested(view: View) -> Answer:
    result = view.test.explorer.result
    frame, decided = (
        parts("tested", view=view, result=result, warnings=warnings_among(result.notes)),
        decide(view),
    )
    return decided | {"parts": frame["parts"] | decided["parts"]}


def decide(view: View) -> Answer:
    result = view.test.explorer.result
    shown = {"tiles": tiles(result), "marks": cell_marks(result), "recipe": recipes.testing(view)}
    drawn = parts("totals", "matrix", "in-force", "figures", "test-recipe", view=view, result=result, **shown)
    return drawn | {"threshold": view.model.decision().break_even}


def curves(view: View) -> Answer:
    charts = view.test.explorer.result.plot()
    return parts("curves", charts=[charts.chart(name) for name in charts if name != "confusion"])


def cell(view: View) -> Answer:
    explorer, chosen = view.test.explorer, view.chosen_cell
    total, rows = (
        explorer.listing(*chosen, 0).rows,
        pl.concat(explorer.listed_rows(*chosen, _MOST_LISTED), how="vertical_relaxed"),
    )
    cells = [
        [place, percent(chance), *own]
        for (place, _, *own), chance in zip(spelled(rows), rows[:, 1], strict=True)
    ]
    actual, predicted = (explorer.result.classes[at] for at in chosen)
    shown = {"actual": actual, "predicted": predicted, "total": total}
    return parts("cell-rows", header=rows.columns, rows=cells, **shown)

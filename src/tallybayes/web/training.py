"""The Table screen, which asks how to learn, and the Model screen, which shows what was learned."""

from tallybayes.api.previewing import Tail, planned, spelled, tail_of
from tallybayes.core.errors import TallybayesError
from tallybayes.families import FAMILIES
from tallybayes.present.tables import page_blocks, page_title
from tallybayes.web import recipes
from tallybayes.web.opened import SHOWN_ROWS
from tallybayes.web.rendering import Answer, parts
from tallybayes.web.view import View

_MOST_BYTES_COUNTED = 50 << 20  # A larger file, or a database, is read to its end only on request.


def table_screen(view: View) -> Answer:
    source = view.table.source
    small = (
        source.sample.whole or 0 < sum(path.stat().st_size for path in source.paths) <= _MOST_BYTES_COUNTED
    )
    rows, planning = counted_rows(view) if small else parts("rows", view=view, total=None), plan(view)
    return planning | {"parts": parts("table", view=view)["parts"] | rows["parts"] | planning["parts"]}


def counted_rows(view: View) -> Answer:
    def read() -> Tail:
        return tail_of(view.table.source, SHOWN_ROWS, view.job.progress("Counting rows"))

    total, last = view.cached("tail", view.table, read)
    return parts("rows", view=view, total=total, last=spelled(last.tail(max(total - SHOWN_ROWS, 0))))


def plan(view: View) -> Answer:
    """Choices that cannot be trained on, such as a last column of ids, still show the columns."""
    try:
        found, problems = planned(view.table.source, **view.training)
        columns, method = {column.name: column for column in found.columns}, found.settings.method
    except TallybayesError as error:
        columns, method, problems = {}, view.choices.method or "tuned", [str(error)]
    shown = {"planned": columns, "problems": problems, "kinds": FAMILIES, "recipe": recipes.training(view)}
    return parts("columns", "plan-problem", "table-recipe", view=view, **shown) | {"method": method}


def model_screen(view: View) -> Answer:
    model = view.model
    lines = page_blocks(model.fitted, model.summary, model.decision().positive, apart=True)
    return parts(
        "model",
        "model-recipe",
        view=view,
        model=model,
        title=page_title(model.fitted),
        lines=lines,
        recipe=recipes.showing(view),
    )

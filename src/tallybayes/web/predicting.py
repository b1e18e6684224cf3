"""The Predict screen: one row, answered as it is typed, and whole files."""

from tallybayes.analysis.model.fields import Field, fields_of, typed_rows
from tallybayes.api.plotting import LiveNomogram
from tallybayes.api.previewing import sample_for
from tallybayes.present.explanation import likeliest, reason_blocks
from tallybayes.web import recipes
from tallybayes.web.rendering import Answer, parts
from tallybayes.web.view import View

_EXAMPLE_ROWS = 20
_MOST_CLASSES = 8


def predict_screen(view: View) -> Answer:
    fields, examples = view.cached("form", view.model, lambda: _form(view))
    return parts("predict", view=view, fields=fields) | {"examples": examples}


def row(view: View) -> Answer:
    model = view.model
    result = model.explain(view.row, **view.deciding)
    favoured = model.classes.index(result.label if result.positive is None else result.positive)
    live = view.cached("nomogram", (model, favoured), lambda: LiveNomogram(model.fitted, favoured))
    places = zip(live.markers(view.row), live.titles, strict=True)
    return parts(
        "answer",
        "reasons",
        "nomogram",
        "row-recipe",
        view=view,
        result=result,
        shown={result.label, *likeliest(result.probabilities, _MOST_CLASSES)},
        blocks=reason_blocks(result.reasons, result.label, result.probabilities, result.positive),
        chart=live.chart,
        markers=[(*place, title) for place, title in places if place],
        recipe=recipes.explaining(view),
    )


def predictions(view: View) -> Answer:
    return parts("predictions", view=view, made=view.predictions, recipe=recipes.predicting(view))


def _form(view: View) -> tuple[list[Field], list[list[str | None]]]:
    """The fields, and some real rows to fill them with."""
    fitted = view.model.fitted
    if view.is_saved:
        return fields_of(fitted, fitted.needed), []
    source = view.table.source
    sample = sample_for(source, fitted.plan)
    fields = fields_of(fitted, fitted.needed, sample, source.sample.whole)
    return fields, typed_rows(sample, fields, _EXAMPLE_ROWS)

"""The Predict screen: one row, answered as it is typed, and whole files."""

from functools import lru_cache, partial

from tallybayes.analysis.model.fields import Field, fields_of, typed_rows
from tallybayes.api.plotting import LiveNomogram
from tallybayes.api.previewing import sample_for
from tallybayes.present.drift import drift_sentences
from tallybayes.present.explanation import contenders, likeliest, reason_blocks
from tallybayes.web import recipes
from tallybayes.web.rendering import Answer, parts
from tallybayes.web.view import View

_EXAMPLE_ROWS = 20
_MOST_CLASSES = 8


def predict_screen(view: View) -> Answer:
    fields, examples = view.cached("form", view.learned, lambda: _form(view))
    return parts("predict", view=view, fields=fields) | {"examples": examples}


def row(view: View) -> Answer:
    model = view.model
    result = model.explain(view.row)
    nomograms = view.cached(
        "nomograms", view.learned, lambda: lru_cache(20)(partial(LiveNomogram, model.fitted))
    )
    live = nomograms(*contenders(result.label, result.probabilities, result.positive))
    return parts(
        "answer",
        "reasons",
        "nomogram",
        "product",
        "dots",
        "row-recipe",
        view=view,
        result=result,
        shown={result.label, *likeliest(result.probabilities, _MOST_CLASSES)},
        blocks=reason_blocks(result.reasons, result.label, result.probabilities, result.positive),
        chart=live.chart,
        units=live.units,
        marks=live.marks(result.reasons),
        recipe=recipes.explaining(view),
    )


def predictions(view: View) -> Answer:
    made = view.predictions
    findings = list(drift_sentences(made.drift)) if made.drift else []
    return parts("predictions", view=view, made=made, findings=findings, recipe=recipes.predicting(view))


def _form(view: View) -> tuple[list[Field], list[list[str | None]]]:
    """The fields, and some real rows to fill them with."""
    fitted = view.model.fitted
    if view.is_saved:
        return fields_of(fitted, fitted.needed), []
    source = view.table.source
    sample = sample_for(source, fitted.plan)
    fields = fields_of(fitted, fitted.needed, sample, source.sample.whole)
    return fields, typed_rows(sample, fields, _EXAMPLE_ROWS)

"""The report: a model, its cross-validation and their charts, as one HTML file."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from typing import Any, Unpack

from tallybayes.analysis.notes import warnings_among
from tallybayes.analysis.performance.intervals import intervals_of
from tallybayes.analysis.predictions.decisions import Costs
from tallybayes.api.evaluating import evaluate
from tallybayes.api.model import Model
from tallybayes.api.notes import log_notes, notes_silenced
from tallybayes.api.plotting import model_charts, result_charts
from tallybayes.api.results import Evaluation, Shown, TestResult
from tallybayes.api.train_options import TrainKeywords, train_options
from tallybayes.api.training import train
from tallybayes.core.files import refuse_overwriting, replacing
from tallybayes.core.plan import Label
from tallybayes.core.progress import Stages, quietly
from tallybayes.learn.passes import planning_sample
from tallybayes.present import report_sections as sections
from tallybayes.present.blocks import Block
from tallybayes.present.report import Page, page_html
from tallybayes.present.report_summary import sentences, subtitle, tiles, title
from tallybayes.sources import Rows, Source, open_source


@dataclass(frozen=True, repr=False)
class Report(Shown):
    """Prints its summary, and shows the whole page in a notebook."""

    html: str
    model: Model
    evaluation: Evaluation
    _data_paths: tuple[os.PathLike[str], ...] = ()

    def save(self, path: str | os.PathLike[str]) -> None:
        refuse_overwriting(path, self._data_paths)
        with replacing(path) as file:
            file.write(self.html.encode(errors="replace"))

    def blocks(self, in_full: bool = False) -> Iterable[Block]:
        return sentences(self.model.summary, self.evaluation, self.evaluation.intervals)

    def to_dict(self) -> dict[str, Any]:
        return {"model": self.model.summary.to_dict(), "evaluation": self.evaluation.to_dict()}

    def _repr_html_(self) -> str:
        # A frame keeps the report's style sheet away from the notebook's.
        size = "width:100%;height:50em;border:0"
        return f'<iframe title="Model report" style="{size}" srcdoc="{escape(self.html)}"></iframe>'


def report(
    data: object,
    target: str | None = None,
    *,
    output: str | os.PathLike[str] | None = None,
    folds: int | None = None,
    split: float | None = None,
    seed: int = 0,
    by_time: str | None = None,
    costs: Costs | None = None,
    threshold: float | None = None,
    positive: Label | None = None,
    progress: Stages = quietly,
    **options: Unpack[TrainKeywords],
) -> Report:
    """Trains a model, cross-validates it and describes both. With `output`, the page is also saved there."""
    source = open_source(data, train_options(target, options)[1])
    refuse_overwriting(output, source.paths)
    with notes_silenced():
        evaluation = evaluate(
            source,
            target,
            folds=folds,
            split=split,
            seed=seed,
            by_time=by_time,
            costs=costs,
            threshold=threshold,
            positive=positive,
            progress=progress,
            **options,
        )
        model = train(
            source, target, costs=costs, threshold=threshold, positive=positive, progress=progress, **options
        )
    log_notes([*model.notes, *evaluation.notes])
    progress("Drawing")
    made = Report(report_html(model, evaluation, source), model, evaluation, source.paths)
    if output is not None:
        made.save(output)
    return made


def report_html(model: Model, result: TestResult, source: Source | None = None, tested_on: str = "") -> str:
    """`source` is what the model was trained on. Without it, numbers get no histograms.

    `tested_on` names the rows of a result that is no evaluation.
    """
    summary, plan = model.summary, model.fitted.plan
    sample = planning_sample(Rows(source, plan.readings()), plan) if source else None
    charts = model_charts(model.fitted, result.outcomes.decision, sample=sample).drawn()
    evaluation = result if isinstance(result, Evaluation) else None
    scheme = evaluation.scheme if evaluation else f"Tested on {tested_on}."
    intervals, notes = intervals_of(result), [*model.notes, *result.notes]
    parts = [
        sections.performance(scheme, result, result_charts(result).drawn()),
        sections.choices(result),
        sections.lines(model.fitted, summary, result.outcomes.decision.positive),
        *sections.workings(summary, charts, sample.batch.size if sample else None),
        sections.data_notes(summary, notes),
        sections.details(result, intervals, evaluation.comparison if evaluation else None),
    ]
    page = Page(
        title(summary),
        [part for part in parts if part.charts or part.blocks],
        subtitle(summary, source.name if source else None),
        list(tiles(result)),
        list(sentences(summary, result, intervals)),
        warnings_among(notes),
    )
    return page_html(page)

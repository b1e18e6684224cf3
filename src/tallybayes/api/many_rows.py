"""Predicting a source of any size, batch by batch."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl

from tallybayes.analysis.drift.samples import shift_notes
from tallybayes.analysis.notes import issue_notes
from tallybayes.analysis.predictions.batches import DataIssues, added_names, scored_parts
from tallybayes.analysis.predictions.decisions import Decision
from tallybayes.analysis.predictions.reasons import strongest_reasons
from tallybayes.api.notes import log_notes
from tallybayes.core.batch import Batch, Ints
from tallybayes.core.errors import OptionError
from tallybayes.core.fitted import Fitted
from tallybayes.core.keys import OTHER
from tallybayes.core.progress import Stages
from tallybayes.sources import Expected, ReadOptions, Rows, Source, open_source
from tallybayes.sources.cells.shapes import FEW
from tallybayes.sources.rows import Raw

_MANY_CLASSES = 30
_OUTPUT_CELLS = 2_000_000


def open_for(fitted: Fitted, data: object, options: ReadOptions) -> Source:
    """The data, with the model's column names to settle what its layout leaves open."""
    inputs = {name: partial(_reads_word, fitted, name) for name in fitted.plan.inputs()}
    return open_source(data, options, Expected([*fitted.kinds, fitted.plan.target], inputs))


def _reads_word(fitted: Fitted, column: str, word: str) -> bool:
    known = column in fitted.levels and fitted.levels[column].slot_of(word) != OTHER
    return known or fitted.plan.inputs()[column].type == "text"


class BatchPredictor:
    """Makes the columns that a model adds. `taken` are the names of the user's own."""

    def __init__(self, fitted: Fitted, decision: Decision, taken: Sequence[str], reasons: int = 0) -> None:
        if not isinstance(reasons, int | np.integer) or reasons < 0:
            raise OptionError(f"`reasons=` takes a whole number from 0 up, not {reasons!r}.")
        self.fitted: Fitted = fitted
        self.decision: Decision = decision
        self.reasons: int = min(reasons, len(fitted.scorer.terms))
        self.names: list[str] = added_names(fitted, taken, self.reasons)

    def __call__(self, batch: Batch) -> tuple[pl.DataFrame, DataIssues]:
        """The user's columns, where the batch has them, and then the model's."""
        parts = [scored for _, scored in scored_parts(self.fitted.scorer, batch)]
        probabilities = (
            parts[0].probabilities if len(parts) == 1 else np.hstack([one.probabilities for one in parts])
        )
        chosen = self.decision.choose(probabilities)
        columns = [self._labels(chosen), *probabilities]
        if points := self.fitted.points:
            columns.append(points.of_total(np.hstack([one.scores for one in parts])))
        if self.reasons:
            columns += strongest_reasons(self.fitted, batch, probabilities, chosen, self.reasons)
        added = pl.DataFrame(dict(zip(self.names, columns, strict=True)))
        issues = DataIssues(unusable=dict(batch.unusable))
        for scored in parts:
            issues += DataIssues.of_scoring(scored)
        return added if batch.raw is None else batch.raw.hstack(added), issues

    def _labels(self, chosen: Ints) -> pl.Series:
        labels = self.fitted.labels
        if 0 < len(chosen) <= FEW:
            return pl.Series([labels[at] for at in chosen.tolist()])
        return pl.Series(labels).gather(chosen)


def predicted(predictor: BatchPredictor, source: Source, stages: Stages, raw: Raw) -> Iterator[pl.DataFrame]:
    issues = DataIssues()
    rows, classes = Rows(source, predictor.fitted.needed), len(predictor.fitted.labels)
    most_rows = _OUTPUT_CELLS // classes if classes > _MANY_CLASSES else None
    for frame, found in rows.map(predictor, raw, stages("Predicting"), most_rows):
        issues += found
        yield frame
    notes = [*source.notes, *issue_notes(issues, predictor.fitted.plan), *shift_notes(predictor.fitted, rows)]
    if predictor.names[0] != "prediction":
        notes.append(
            f"The data already uses a name that is added, so the prediction is in {predictor.names[0]!r}."
        )
    log_notes(notes)

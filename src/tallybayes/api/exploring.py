"""A test to explore: other thresholds or costs, and the rows behind each cell of the matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tallybayes.analysis.performance.ledger import Ledger, Listing
from tallybayes.analysis.performance.metrics import metrics_of
from tallybayes.analysis.predictions.batches import scored_parts
from tallybayes.analysis.validation.running import TestedRows
from tallybayes.api.evaluating import evaluate
from tallybayes.api.many_rows import needed
from tallybayes.api.model import Model
from tallybayes.api.results import TestResult
from tallybayes.core.batch import Batch, Floats, Ints
from tallybayes.core.counting import Labelled, labelled
from tallybayes.core.keys import Levels
from tallybayes.core.plan import Plan
from tallybayes.learn.training import Stages
from tallybayes.sources import Rows, Source


@dataclass(frozen=True)
class Explorer:
    model: Model
    source: Source
    result: TestResult
    ledger: Ledger

    def decided(self, **deciding: Any) -> TestResult:
        """The result that the test would have had with these `costs` or this `threshold`."""
        if not deciding:
            return self.result
        outcomes = self.ledger.decided(self.result.outcomes, self.model.decision(**deciding))
        return TestResult(**vars(metrics_of(outcomes, self.model.fitted.plan, self.result.notes)))

    def listing(self, actual: int, predicted: int, most: int, **deciding: Any) -> Listing:
        """The two classes go by their place in the result's `classes`."""
        classes = Levels("", tuple(map(str, self.result.classes)))

        def spellings(names: Sequence[str], place: int) -> Ints:
            return np.flatnonzero(classes.slots_of(names) == classes.FIRST + place)

        wanted = spellings(self.ledger.names, actual), spellings(self.model.fitted.classes.names, predicted)
        return self.ledger.listing(self.model.decision(**deciding), *wanted, most)


def explore_test(model: Model, source: Source, scratch: Path, progress: Stages) -> Explorer:
    """`model.test`. `scratch` is a new file, which has to last as long as the explorer."""
    result, ledger, fitted = model.test(source, progress=progress), Ledger(scratch), model.fitted
    weight = fitted.plan.weight if fitted.plan.weight in source.columns else None
    outcome = fitted.plan.outcome() if weight else {model.target: fitted.plan.target_reading}
    rows = Rows(source, needed(fitted) | outcome)

    def scored(batch: Batch) -> tuple[int, Labelled, Floats]:
        found = labelled(batch, model.target, weight)
        return (
            batch.size,
            found,
            np.hstack([one.probabilities for _, one in scored_parts(fitted.scorer, found.batch)]),
        )

    before = 0
    for size, found, chances in rows.map(scored, progress=progress("Listing the rows")):
        positions = np.arange(size) if found.origins is None else found.origins
        ledger.add(before + positions, found.classes, found.y, found.weights, chances)
        before += size
    return Explorer(model, source, result, ledger)


def explore_evaluation(
    model: Model, source: Source, scratch: Path, progress: Stages, **options: Any
) -> Explorer:
    """`evaluate`, for the table and options that `model` was trained with."""
    ledger, plan = Ledger(scratch), model.fitted.plan
    weights = _weights(source, plan)

    def record(rows: TestedRows) -> None:
        own = None if weights is None else weights[rows.positions]
        ledger.add(rows.positions, model.fitted.classes.names, rows.actual, own, rows.probabilities)

    return Explorer(model, source, evaluate(source, progress=progress, on_rows=record, **options), ledger)


def _weights(source: Source, plan: Plan) -> Floats | None:
    if not (name := plan.weight):
        return None
    return np.concatenate(list(Rows(source, plan.outcome()).map(lambda batch: batch.numbers(name))))

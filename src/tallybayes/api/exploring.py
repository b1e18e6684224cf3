"""A test to explore: other thresholds or costs, and the rows behind each cell of the matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tallybayes.analysis.performance.metrics import metrics_of
from tallybayes.analysis.performance.prediction_store import Listing, PredictionStore
from tallybayes.api.evaluating import evaluate
from tallybayes.api.many_rows import run_test
from tallybayes.api.model import Model
from tallybayes.api.results import TestResult
from tallybayes.core.batch import Ints
from tallybayes.core.keys import Levels
from tallybayes.learn.training import Stages
from tallybayes.sources import Source


@dataclass(frozen=True)
class Explorer:
    model: Model
    source: Source
    result: TestResult
    store: PredictionStore

    def decided(self, **deciding: Any) -> TestResult:
        """The result that the test would have had with these `costs` or this `threshold`."""
        if not deciding:
            return self.result
        outcomes = self.store.decided(self.result.outcomes, self.model.decision(**deciding))
        return TestResult(**vars(metrics_of(outcomes, self.model.fitted.plan, self.result.notes)))

    def listing(self, actual: int, predicted: int, most: int, **deciding: Any) -> Listing:
        """The two classes go by their place in the result's `classes`."""
        classes = Levels("", tuple(map(str, self.result.classes)))

        def spellings(names: Sequence[str], place: int) -> Ints:
            return np.flatnonzero(classes.slots_of(names) == classes.FIRST + place)

        wanted = spellings(self.store.names, actual), spellings(self.model.fitted.classes.names, predicted)
        return self.store.listing(self.model.decision(**deciding), *wanted, most)


def explore_test(model: Model, source: Source, scratch: Path, progress: Stages) -> Explorer:
    """`model.test`. `scratch` is a new file, which has to last as long as the explorer."""
    store = PredictionStore(scratch)
    return Explorer(
        model, source, run_test(model.fitted, source, model.decision(), progress, store.add), store
    )


def explore_evaluation(
    model: Model, source: Source, scratch: Path, progress: Stages, **options: Any
) -> Explorer:
    """`evaluate`, for the table and options that `model` was trained with."""
    store = PredictionStore(scratch)
    return Explorer(model, source, evaluate(source, progress=progress, on_rows=store.add, **options), store)

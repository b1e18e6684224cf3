"""Testing methods on rows that they were not trained on, all on the same folds."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tallybayes.analysis.performance.comparing import Comparison, comparison_of
from tallybayes.analysis.performance.metrics import metrics_of
from tallybayes.analysis.performance.outcomes import OnRows, Outcomes, TestedRows
from tallybayes.analysis.performance.scoreboard import Scoreboard
from tallybayes.analysis.predictions.batches import parts_of, taking
from tallybayes.analysis.predictions.decisions import Decision
from tallybayes.analysis.validation.clusters import Clusters
from tallybayes.analysis.validation.fold_counts import FoldCounts
from tallybayes.analysis.validation.folds import Fold, FoldAssignment
from tallybayes.analysis.validation.learners import FoldData, Learner, Predictions, Predictor
from tallybayes.core.batch import Batch, Floats, Ints
from tallybayes.core.counting import labelled
from tallybayes.core.keys import Levels
from tallybayes.core.plan import Plan
from tallybayes.core.progress import Stages
from tallybayes.learn.grouping import together
from tallybayes.learn.sampling import by_classes


@dataclass(frozen=True)
class _Answers:
    """Every method's predictions for some rows of one batch."""

    rows: Ints
    y: Ints
    weights: Floats
    by_method: list[Predictions]
    seconds: list[float]
    hashes: Ints | None  # Alike for rows that belong together, if any do.


class Validation:
    """Gathers the outcomes of each learner. `on_rows` hears of the first one's."""

    def __init__(
        self,
        learners: Mapping[str, Learner],
        plan: Plan,
        classes: Levels,
        decision: Decision,
        class_weights: Floats,
        on_rows: OnRows | None = None,
    ) -> None:
        self._learners, self._plan, self._classes = list(learners.values()), plan, classes
        self._decision, self._on_rows = decision, on_rows
        self.outcomes = [Outcomes(classes, decision) for _ in learners]
        self._names = list(learners)
        self._trained: list[float] = []  # The weight that each fold learned from.
        self._seconds = np.zeros(len(learners))
        self._scoreboard = Scoreboard(self.outcomes)
        self._class_weights = class_weights
        self._clusters: Clusters | None = None

    def run(
        self, assignment: FoldAssignment, folds: Sequence[Fold], fold_counts: FoldCounts, stages: Stages
    ) -> None:
        """Held rows are tested fold by fold. Others wait for all the models, and are then read once."""
        self._clusters = Clusters() if self._plan.group or assignment.has_copies else None
        waiting: dict[int, list[Predictor]] = {}
        for number, fold in enumerate(folds, 1):
            named = partial(_staged, stages, f"Fold {number} of {len(folds)}")
            # A copy, so that the rows which it caches go when the fold is done.
            waiting[fold.tested] = self._learn(replace(fold), fold_counts, named)
            if assignment.held:
                for answers in self._answers(waiting, assignment.sample, assignment.sample_parts):
                    self._record(answers, 0)
                waiting.clear()
        if waiting:
            self._test_streaming(assignment, waiting, stages)
        if self._clusters:
            self.outcomes[0].design_effect = self._clusters.design_effect

    def comparison(self) -> Comparison:
        results = [metrics_of(outcomes, self._plan, []) for outcomes in self.outcomes]
        # Nadeau and Bengio's correction: other training rows would give other models, which adds noise.
        inflation = (1 + results[0].rows / float(np.mean(self._trained))) * self.outcomes[0].design_effect
        return comparison_of(self._names, results, self._scoreboard.pairs, self._seconds.tolist(), inflation)

    def _learn(self, fold: Fold, fold_counts: FoldCounts, stages: Stages) -> list[Predictor]:
        data = FoldData(fold, fold_counts.tally(fold), self._classes, fold_counts.trained(fold), stages)
        self._trained.append(data.totals.sum())
        predictors = []
        for index, learner in enumerate(self._learners):
            started = time.perf_counter()
            predictors.append(learner(data))
            self._seconds[index] += time.perf_counter() - started
        return predictors

    def _test_streaming(
        self, assignment: FoldAssignment, models: Mapping[int, list[Predictor]], stages: Stages
    ) -> None:
        def step(batch: Batch, parts: Ints) -> tuple[int, list[_Answers]]:
            return batch.size, list(self._answers(models, batch, parts))

        rows_before = 0
        for size, found in assignment.map(step, stages("Testing")):
            for answers in found:
                self._record(answers, rows_before)
            rows_before += size

    def _answers(
        self, models: Mapping[int, list[Predictor]], batch: Batch, parts: Ints
    ) -> Iterator[_Answers]:
        for tested, predictors in models.items():
            rows = np.flatnonzero(parts == tested)
            for part in parts_of(len(rows), len(self._classes.names)) if len(rows) else ():
                yield self._answer(predictors, batch, rows[part])

    def _answer(self, predictors: Sequence[Predictor], batch: Batch, indices: Ints) -> _Answers:
        by_method, seconds = [], []
        with taking(batch, indices) as taken:
            rows = by_classes(labelled(taken, self._plan.target, self._plan.weight), self._classes)
            for predict in predictors:
                started = time.perf_counter()
                by_method.append(predict(taken))
                seconds.append(time.perf_counter() - started)
        weights = rows.each_weight * self._class_weights[rows.y]
        hashes = together(rows, self._plan) if self._clusters else None
        return _Answers(indices, rows.y, weights, by_method, seconds, hashes)

    def _record(self, answers: _Answers, rows_before: int) -> None:
        self._seconds += answers.seconds
        probabilities = [predictions.probabilities for predictions in answers.by_method]
        for outcomes, predictions in zip(self.outcomes, answers.by_method, strict=True):
            outcomes.issues += predictions.issues
            outcomes.points = outcomes.points or predictions.points
        self._scoreboard.add(probabilities, self._classes.names, answers.y, answers.weights)
        if self._clusters and answers.hashes is not None:
            losses = self.outcomes[0].row_losses(
                probabilities[0], self._classes.names, answers.y, priced=False
            )
            self._clusters.add(answers.hashes, losses, answers.weights)
        if self._on_rows:
            chosen = self._decision.choose(probabilities[0])
            positions, names = answers.rows + rows_before, self._classes.names
            self._on_rows(TestedRows(positions, answers.y, chosen, probabilities[0], answers.weights, names))


def _staged(stages: Stages, fold: str, stage: str) -> Callable[[float], None] | None:
    return stages(f"{fold}: {stage.lower()}")

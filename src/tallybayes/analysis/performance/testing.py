"""Testing a model on a source whose classes are known."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tallybayes.analysis.performance.outcomes import OnRows, Outcomes, TestedRows, combined
from tallybayes.analysis.predictions.batches import DataIssues, scored_parts
from tallybayes.analysis.predictions.decisions import Decision
from tallybayes.core.batch import Batch
from tallybayes.core.counting import labelled
from tallybayes.core.fitted import Fitted
from tallybayes.sources import Progress, Rows


@dataclass(frozen=True)
class Tester:
    """It holds no source, so it can go to other machines."""

    fitted: Fitted
    decision: Decision
    weight: str | None

    def outcomes(self, rows: Rows, progress: Progress | None, on_rows: OnRows | None = None) -> Outcomes:
        if on_rows is None:
            return rows.reduce(self._judge, combined, progress)
        return combined(self._in_order(rows, progress, on_rows))

    def _in_order(self, rows: Rows, progress: Progress | None, on_rows: OnRows) -> Iterator[Outcomes]:
        """A batch cannot know how many rows came before it, so their positions are completed here."""

        def step(batch: Batch) -> tuple[int, Outcomes, list[TestedRows]]:
            found: list[TestedRows] = []
            return batch.size, self._judge(batch, found.append), found

        rows_before = 0
        for size, outcomes, found in rows.map(step, progress=progress):
            for part in found:
                on_rows(replace(part, positions=part.positions + rows_before))
            rows_before += size
            yield outcomes

    def _judge(self, batch: Batch, on_rows: OnRows | None = None) -> Outcomes:
        outcomes = Outcomes(self.fitted.classes, self.decision)
        rows = labelled(batch, self.fitted.plan.target, self.weight)
        outcomes.issues = DataIssues(unusable=dict(batch.unusable), skipped=batch.size - rows.batch.size)
        weights = rows.each_weight
        with rows.naming_rows():
            for part, scored in scored_parts(self.fitted.scorer, rows.batch):
                probabilities, y = scored.probabilities, rows.y[part]
                outcomes.add(probabilities, rows.classes, y, weights[part])
                outcomes.issues += DataIssues.of_scoring(scored)
                if on_rows:
                    positions = np.arange(batch.size) if rows.origins is None else rows.origins
                    chosen = self.decision.choose(probabilities)
                    on_rows(
                        TestedRows(positions[part], y, chosen, probabilities, weights[part], rows.classes)
                    )
        return outcomes

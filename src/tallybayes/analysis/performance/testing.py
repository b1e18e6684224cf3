"""Testing a model on a source whose classes are known: as a whole, by group, and beside a rival."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tallybayes.analysis.grouping import Grouping
from tallybayes.analysis.performance.outcomes import OnRows, Outcomes, TestedRows
from tallybayes.analysis.performance.scoreboard import Scoreboard
from tallybayes.analysis.predictions.batches import DataIssues, parts_of, taking
from tallybayes.analysis.predictions.decisions import Decision
from tallybayes.core.batch import Batch
from tallybayes.core.counting import labelled
from tallybayes.core.fitted import Fitted
from tallybayes.core.progress import Progress
from tallybayes.sources.rows import Converter, Rows

_GROUP_MEMORY = 1 / 16  # Of what the whole test may keep of its probabilities.


@dataclass(frozen=True)
class Entrant:
    fitted: Fitted
    decision: Decision
    converter: Converter | None = None  # For a rival, which reads the same cells in its own way.

    def read(self, batch: Batch) -> Batch:
        if self.converter is None:
            return batch
        assert batch.raw is not None
        return self.converter.batch(batch.raw, batch.position)


@dataclass(frozen=True)
class Tested:
    __test__ = False  # For pytest.

    whole: Scoreboard
    groups: dict[str, Scoreboard] = field(default_factory=dict)  # By their names as they were spelled.


@dataclass(frozen=True)
class Tester:
    """It holds no source, so it can go to other machines. The first entrant's target is the truth."""

    entrants: Sequence[Entrant]
    weight: str | None
    grouping: Grouping | None = None

    def run(self, rows: Rows, progress: Progress | None, on_rows: OnRows | None = None) -> Tested:
        if on_rows is None:
            return rows.reduce(self._judge, self._combined, progress, raw=len(self.entrants) > 1)
        return self._combined(self._in_order(rows, progress, on_rows))

    def _in_order(self, rows: Rows, progress: Progress | None, on_rows: OnRows) -> Iterator[Tested]:
        """A batch cannot know how many rows came before it, so their positions are completed here."""

        def step(batch: Batch) -> tuple[int, Tested, list[TestedRows]]:
            found: list[TestedRows] = []
            return batch.size, self._judge(batch, found.append), found

        rows_before = 0
        for size, tested, found in rows.map(step, progress=progress):
            for part in found:
                on_rows(replace(part, positions=part.positions + rows_before))
            rows_before += size
            yield tested

    def _judge(self, batch: Batch, on_rows: OnRows | None = None) -> Tested:
        first, tested = self.entrants[0], Tested(self._scoreboard())
        rows = labelled(batch, first.fitted.plan.target, self.weight)
        views = [one.read(batch) for one in self.entrants]
        for outcomes, view in zip(tested.whole.outcomes, views, strict=True):
            outcomes.issues = DataIssues(unusable=dict(view.unusable), skipped=batch.size - rows.batch.size)
        positions, each_weight = (
            np.arange(batch.size) if rows.origins is None else rows.origins,
            rows.each_weight,
        )
        for part in parts_of(len(positions), len(first.fitted.labels)):
            by_model, y, weights = [], rows.y[part], each_weight[part]
            for entrant, view, outcomes in zip(self.entrants, views, tested.whole.outcomes, strict=True):
                with taking(view, positions[part]) as taken:
                    scored = entrant.fitted.scorer.score(taken)
                by_model.append(scored.probabilities)
                outcomes.issues += DataIssues.of_scoring(scored)
            tested.whole.add(by_model, rows.classes, y, weights)
            for name, inside in self.grouping.split(batch.take(positions[part])) if self.grouping else ():
                group = tested.groups.setdefault(name, self._scoreboard(_GROUP_MEMORY))
                group.add([one[:, inside] for one in by_model], rows.classes, y[inside], weights[inside])
            if on_rows:
                chosen = first.decision.choose(by_model[0])
                on_rows(TestedRows(positions[part], y, chosen, by_model[0], weights, rows.classes))
        return tested

    def _scoreboard(self, memory: float = 1) -> Scoreboard:
        return Scoreboard(
            [Outcomes(one.fitted.classes, one.decision, one.fitted.points, memory) for one in self.entrants]
        )

    def _combined(self, parts: Iterable[Tested]) -> Tested:
        """The first part, with the others added into it."""
        parts = iter(parts)
        total = next(parts)
        for part in parts:
            total.whole.absorb(part.whole)
            for name, group in part.groups.items():
                if total.groups.setdefault(name, group) is not group:
                    total.groups[name].absorb(group)
            if self.grouping:
                self.grouping.check_count(len(total.groups))
        return total

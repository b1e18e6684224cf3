"""Counting new rows in the lines of the references. Groups of rows take the place of classes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tallybayes.analysis.grouping import Grouping
from tallybayes.analysis.predictions.batches import DataIssues, scored_parts
from tallybayes.analysis.predictions.decisions import Decision
from tallybayes.core.adding import TallySum
from tallybayes.core.baseline import SCORE, row_scores
from tallybayes.core.batch import Batch, Coded
from tallybayes.core.counting import Labelled, count, labelled
from tallybayes.core.keys import Bins, Key
from tallybayes.core.scoring import Scorer
from tallybayes.core.tally import Tally

ALL = "all"
FLAGGED = Bins("\nflagged", (0.5,))
_GROUP = "\ngroup"


@dataclass(frozen=True)
class DriftCounter:
    """It holds no source, so it can go to other machines."""

    keys: Sequence[Key]  # Of columns, of SCORE or FLAGGED.
    scorer: Scorer
    decision: Decision
    weight: str | None
    grouping: Grouping | None

    def step(self, batch: Batch) -> tuple[Tally, DataIssues]:
        scores, flagged = np.zeros((2, batch.size))
        for part, scored in scored_parts(self.scorer, batch):
            scores[part] = row_scores(scored.scores)
            flagged[part] = self.decision.choose(scored.probabilities) == self.decision.positive
        batch = replace(batch, cells={**batch.cells, SCORE: scores, FLAGGED.column: flagged})
        rows = in_groups(batch, self.weight, self.grouping)
        return count(rows, self.keys), DataIssues(dict(batch.unusable))

    def combine(self, parts: Iterable[tuple[Tally, DataIssues]]) -> tuple[Tally, DataIssues]:
        tallies, issues, groups = TallySum(), DataIssues(), set[str]()
        for tally, found in parts:
            groups.update(tally.classes)
            if self.grouping:
                self.grouping.check_count(len(groups))
            tallies.add(tally)
            issues += found
        return tallies.total(), issues


def in_groups(batch: Batch, weight: str | None, grouping: Grouping | None = None) -> Labelled:
    names, codes = [ALL], np.zeros(batch.size, np.intp)
    for name, rows in grouping.split(batch) if grouping else ():
        codes[rows] = len(names)
        names.append(name)
    return labelled(replace(batch, cells={**batch.cells, _GROUP: Coded(names, codes)}), _GROUP, weight)

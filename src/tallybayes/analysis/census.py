"""The counts of each part of the rows, taken in one pass."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallybayes.analysis.folds import Dealt, Fold, taking
from tallybayes.analysis.predicting import Oddities
from tallybayes.analysis.splits import UNUSED
from tallybayes.core.batch import Batch, Ints
from tallybayes.core.counting import count, labelled
from tallybayes.core.keys import Key, Levels
from tallybayes.core.plan import Plan
from tallybayes.core.tally import Tally, add
from tallybayes.learn.passes import Progress


@dataclass(frozen=True)
class Census:
    tallies: list[Tally]  # By part.
    oddities: Oddities
    timeless: int  # Rows with a class that are in no part.

    def unlearned(self, folds: Sequence[Fold], classes: Levels) -> list[str]:
        """The classes that some fold tests without having been trained on them."""
        totals = np.array([tally.onto([], classes).totals for tally in self.tallies])
        parts = np.arange(len(totals))
        missed = [(totals[fold.tested] > 0) & ~totals[fold.trains_on(parts)].any(axis=0) for fold in folds]
        return [classes.names[index] for index in np.flatnonzero(np.any(missed, axis=0))]

    def of(self, fold: Fold) -> Tally:
        """The tally of the rows that the fold trains on."""
        return add([self.tallies[part] for part in fold.trains_on(np.arange(len(self.tallies)))])


def census_of(dealt: Dealt, plan: Plan, keys: Sequence[Key], progress: Progress | None) -> Census:
    def step(batch: Batch, parts: Ints) -> Census:
        tallies = []
        for part in range(dealt.size):
            with taking(batch, np.flatnonzero(parts == part)) as rows:
                tallies.append(count(labelled(rows, plan.target, plan.weight), keys))
        unused = batch.take(np.flatnonzero(parts == UNUSED))
        timeless = labelled(unused, plan.target, plan.weight).batch.size
        return Census(tallies, Oddities(dict(batch.strays), skipped=unused.size - timeless), timeless)

    waiting: list[Census] = []
    for census in dealt.map(step, progress):
        waiting.append(census)
        # Adding walks the whole vocabulary, so it is not done for every batch.
        if len(waiting) > 8:
            waiting = [_added(waiting)]
    return _added(waiting)


def _added(parts: Sequence[Census]) -> Census:
    return Census(
        [add(tallies) for tallies in zip(*(part.tallies for part in parts), strict=True)],
        sum((part.oddities for part in parts), Oddities()),
        sum(part.timeless for part in parts),
    )

"""The tuned method: smooth each table, weigh it on rows left out, then join columns while that helps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tallybayes.core.batch import Floats, Ints
from tallybayes.core.counting import count_slots
from tallybayes.core.fitted import Tuning
from tallybayes.core.keys import Bins, Join, Levels, subject
from tallybayes.core.plan import Plan
from tallybayes.core.tally import Table, Tally
from tallybayes.core.threads import one_blas_thread
from tallybayes.learn.evidence import Evidence, weigh
from tallybayes.learn.joins import MOST_TABLES, JoinSearch
from tallybayes.learn.panel import Panel
from tallybayes.learn.practice import Practice
from tallybayes.learn.sampling import StratifiedSample
from tallybayes.learn.twins import Twins
from tallybayes.learn.weights import forgetful_scores
from tallybayes.learn.witnesses import Witness, in_observations, witnesses_of

_ROUNDS = 4
_JOINS_A_ROUND = 30
_LEAST_WORTH = 0.05  # In log likelihood.
_SOLVED = 1e-3  # The log loss under which more joins would only make the model longer.

Recount = Callable[[Sequence[Join]], Sequence[Table]]


@dataclass(frozen=True)
class HeldOutPredictions:
    """Predictions for training rows, each made as if that row had not been there."""

    scores: Floats  # [class, row]
    y: Ints
    weights: Floats


@dataclass(frozen=True)
class Learned:
    witnesses: list[Witness]  # The tables that were given, then the new joins.
    tuning: Tuning
    held_out: Callable[[], HeldOutPredictions]


def learn(
    plan: Plan, counts: Tally, sample: StratifiedSample, recount: Recount, earlier: Tuning | None = None
) -> Learned:
    """`counts` holds all rows, and the sample is drawn from them. `recount` counts joins over its source."""
    units = earlier.units if earlier else None
    rows = Practice(sample.rows, [table.key for table in counts.tables], sample.boosts, units)
    witnesses = witnesses_of(counts.tables, plan, rows.units)
    existing = _joins(witnesses)
    twins = Twins(rows, witnesses, look=earlier is None)
    panel = Panel(rows, twins.distinct, earlier, room=plan.settings.max_joins - len(existing))
    _add_joins(panel, JoinSearch(rows, _joinable(twins.distinct), existing))
    if panel.added and not sample.whole:
        recounted = [_join_witness(table, rows) for table in recount(_joins(panel.added))]
        panel.reseat(np.zeros(len(recounted), bool), recounted, panel.added_weights)
    biases = panel.solution.weights.slopes[:, 0]
    unit_weights = None if (rows.units == 1).all() else rows.units
    tuning = Tuning(panel.records(), biases, float(rows.weights.sum()), *panel.overlap(), unit_weights)
    return Learned(witnesses + panel.added, twins.shared_out(tuning), lambda: _rehearse(panel))


def _joins(witnesses: Sequence[Witness]) -> list[Join]:
    return [witness.key for witness in witnesses if isinstance(witness.key, Join)]


def _joinable(witnesses: Sequence[Witness]) -> list[Table]:
    smoothed = [one for one in witnesses if isinstance(one.opinion, Evidence) and not one.is_constant]
    ranked = sorted((one for one in smoothed if isinstance(one.key, Levels | Bins)), key=lambda one: one.rank)
    if len(ranked) > MOST_TABLES:
        # Joins of the luckiest tables of noise would only repeat their luck, so the weak ones go by name.
        ranked.sort(key=lambda one: () if one.stands_out(among=len(witnesses)) else subject(one.key))
    return [witness.table for witness in ranked[:MOST_TABLES]]


def _add_joins(panel: Panel, search: JoinSearch) -> None:
    rows = panel.rows
    solved = _SOLVED * (rows.weights @ rows.boosts) * (1 - rows.shares.max())
    for _ in range(_ROUNDS):
        worth = panel.added_worth()
        kept = worth > _LEAST_WORTH
        room = min(panel.room - int(kept.sum()), _JOINS_A_ROUND)
        if room <= 0 or panel.solution.loss < solved:
            break
        parents = _joins([panel.added[index] for index in np.argsort(-worth, kind="stable")[: kept.sum()]])
        joins = search.propose(panel.solution.probabilities, parents, room)
        if not joins:
            break
        panel.reseat(kept, [_counted_on(rows, join) for join in joins])
    kept = panel.added_worth() > _LEAST_WORTH
    if not kept.all():
        panel.reseat(kept, [])


def _counted_on(rows: Practice, join: Join) -> Witness:
    weights = rows.weights * rows.units[rows.y]
    return _join_witness(
        Table(join, count_slots(rows.placed(join), join.size, rows.y, rows.classes, weights)), rows
    )


def _join_witness(table: Table, rows: Practice) -> Witness:
    return Witness(table, weigh(in_observations(table, rows.units)))


@one_blas_thread()
def _rehearse(panel: Panel) -> HeldOutPredictions:
    rows = panel.rows
    # Rare classes are drawn more often, and weighted back.
    appeal = rows.weights * rows.boosts / np.sqrt(rows.shares[rows.y])
    drawn, odds = rows.thinned(appeal / appeal.mean(), max(min(5_000, 30_000 // rows.classes), 500))
    scores = forgetful_scores(panel.problem, panel.solution, drawn)
    return HeldOutPredictions(scores, rows.y[drawn], (rows.weights * rows.boosts)[drawn] / odds)

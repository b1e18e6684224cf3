"""Which of several models or methods did best on the same rows, and whether by more than noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from tallybayes.analysis.performance.metrics import Metrics
from tallybayes.analysis.performance.pairs import DECISIONS, PROBABILITIES, Pairs
from tallybayes.analysis.predictions.decisions import Decision


@dataclass(frozen=True)
class MethodResult:
    method: str
    accuracy: float
    auc: float | None
    log_loss: float
    cost: float | None
    seconds: float | None  # To train and predict in all folds.
    near_best: bool  # Whether its mistakes, or their cost, are within noise of the best method's.


@dataclass(frozen=True)
class Comparison:
    methods: list[MethodResult]  # The best first.
    best: str
    verdict: str  # On mistakes, or on their cost.
    probability_verdict: str  # On log loss.


def comparison_of(
    names: Sequence[str],
    results: Sequence[Metrics],
    pairs: Pairs,
    seconds: Sequence[float] | None = None,
    inflation: float = 1,
) -> Comparison:
    """`inflation` multiplies the variance of a difference."""
    order, near = pairs.standings(DECISIONS, inflation)
    priced = share_costs([one.outcomes.decision for one in results])
    methods = [
        MethodResult(
            name, one.accuracy, one.auc, one.log_loss, one.cost if priced else None, time, bool(close)
        )
        for name, one, time, close in zip(names, results, seconds or repeat(None), near, strict=False)
    ]
    return Comparison(
        [methods[index] for index in order],
        names[order[0]],
        _verdict(
            names, pairs, DECISIONS, inflation, "costs least" if priced else "makes the fewest mistakes"
        ),
        _verdict(names, pairs, PROBABILITIES, inflation, "gives the best probabilities"),
    )


def share_costs(decisions: Sequence[Decision]) -> bool:
    """Whether their mistakes can be compared by cost. Otherwise they are counted."""
    first = decisions[0].costs
    return first is not None and all(np.array_equal(first, one.costs) for one in decisions)  # type: ignore[arg-type]


def _verdict(names: Sequence[str], pairs: Pairs, loss: int, inflation: float, merit: str) -> str:
    order, near = pairs.standings(loss, inflation)
    best = f"{names[order[0]].capitalize()} {merit}"
    if pairs.is_tied(loss):
        return f"{best}, in a tie with {names[order[1]]}."
    close = [names[index] for index in order[1:] if near[index]]
    if not close:
        return f"{best}, and its lead over {names[order[1]]} is more than noise."
    rivals = " and ".join(filter(None, [", ".join(close[:-1]), close[-1]]))
    return f"{best}, but its lead over {rivals} is within noise."

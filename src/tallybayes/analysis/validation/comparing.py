"""Which method is best, and whether its lead is more than noise, from their losses on the same rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallybayes.analysis.performance.intervals import Z
from tallybayes.analysis.performance.metrics import Metrics
from tallybayes.analysis.performance.outcomes import SMALLEST_PROBABILITY
from tallybayes.analysis.predictions.decisions import Decision
from tallybayes.core.batch import Flags, Floats, Ints


@dataclass(frozen=True)
class MethodResult:
    method: str
    accuracy: float
    auc: float | None
    log_loss: float
    cost: float | None
    seconds: float  # To train and predict in all folds.
    near_best: bool  # Whether its mistakes, or their cost, are within noise of the best method's.


@dataclass(frozen=True)
class Comparison:
    methods: list[MethodResult]  # The best first.
    best: str
    verdict: str  # On mistakes, or on their cost.
    probability_verdict: str  # On log loss.


class Pairs:
    """Sums from which the difference between any two methods, row by row, gets its standard error."""

    def __init__(self, methods: int, decision: Decision) -> None:
        self._decision = decision
        # The first axis is the loss: of the decision, then of the probabilities.
        self._sums = np.zeros((2, methods))
        self._products = np.zeros((2, methods, methods))
        self._weights = np.zeros(2)  # Their sum, and that of their squares.

    def add(self, probabilities: Sequence[Floats], y: Ints, weights: Floats) -> None:
        costs = self._decision.costs
        chosen = np.array([self._decision.choose(one) for one in probabilities])
        given = np.array([one[y, np.arange(len(y))] for one in probabilities])
        losses = np.array(
            [chosen != y if costs is None else costs[y, chosen], -np.log(given.clip(SMALLEST_PROBABILITY))]
        )
        self._sums += losses @ weights
        self._products += (losses * weights) @ losses.transpose(0, 2, 1)
        self._weights += weights.sum(), weights @ weights

    def standings(self, loss: int, inflation: float) -> tuple[Ints, Flags]:
        """The methods from best to worst, and whether each is within noise of the best."""
        total, squares = self._weights
        means, products = self._sums[loss] / total, self._products[loss] / total
        order = np.lexsort((self._sums[1], means.round(12)))
        best = order[0]
        gaps = means - means[best]
        variances = (products.diagonal() - 2 * products[best] + products[best, best] - gaps**2).clip(0)
        errors = np.sqrt(variances * inflation / max(total**2 / squares - 1, 1))
        return order, gaps <= Z * errors + 1e-12


def comparison_of(
    names: Sequence[str], results: Sequence[Metrics], seconds: Floats, pairs: Pairs, trained_rows: float
) -> Comparison:
    """`trained_rows` is the mean weight that a fold was trained on."""
    # Nadeau and Bengio's correction: other training rows would give other models, which adds to the noise.
    inflation = 1 + results[0].rows / trained_rows
    order, near = pairs.standings(0, inflation)
    methods = [
        MethodResult(name, one.accuracy, one.auc, one.log_loss, one.cost, float(time), bool(close))
        for name, one, time, close in zip(names, results, seconds, near, strict=True)
    ]
    merit = "makes the fewest mistakes" if results[0].cost is None else "costs least"
    return Comparison(
        [methods[index] for index in order],
        names[order[0]],
        _verdict(names, order, near, merit),
        _verdict(names, *pairs.standings(1, inflation), "gives the best probabilities"),
    )


def _verdict(names: Sequence[str], order: Ints, near: Flags, merit: str) -> str:
    best = f"{names[order[0]].capitalize()} {merit}"
    close = [names[index] for index in order[1:] if near[index]]
    if not close:
        return f"{best}, and its lead over {names[order[1]]} is more than noise."
    rivals = " and ".join(filter(None, [", ".join(close[:-1]), close[-1]]))
    return f"{best}, but its lead over {rivals} is within noise."

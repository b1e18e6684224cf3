"""The outcomes of one or more models on the same rows."""

from collections.abc import Sequence

from tallybayes.analysis.performance.comparing import share_costs
from tallybayes.analysis.performance.outcomes import Outcomes
from tallybayes.analysis.performance.pairs import Pairs
from tallybayes.core.batch import Floats, Ints


class Scoreboard:
    def __init__(self, outcomes: Sequence[Outcomes]) -> None:
        self.outcomes, self.pairs = outcomes, Pairs(len(outcomes))
        self._priced = share_costs([one.decision for one in outcomes])

    def add(self, by_model: Sequence[Floats], actual: tuple[str, ...], y: Ints, weights: Floats) -> None:
        """Each model's probabilities, and the rest as for `Outcomes.add`."""
        answers = list(zip(self.outcomes, by_model, strict=True))
        for outcomes, probabilities in answers:
            outcomes.add(probabilities, actual, y, weights)
        if len(answers) > 1:
            self.pairs.add(
                [one.row_losses(given, actual, y, self._priced) for one, given in answers], weights
            )

    def absorb(self, other: "Scoreboard") -> None:
        for own, theirs in zip(self.outcomes, other.outcomes, strict=True):
            own.absorb(theirs)
        self.pairs.absorb(other.pairs)

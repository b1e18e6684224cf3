"""What the user's settings allow: how many lines and rules, set ranges, and the shapes of numbers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from tallybayes.core.batch import Floats
from tallybayes.core.keys import Bins
from tallybayes.learn.short.hyperparameters import HYPER
from tallybayes.learn.short.indicators import Indicator
from tallybayes.learn.short.variables import BLANKS, Variable, is_amount, lowest


@dataclass(frozen=True)
class Constraints:
    """Variables go by their indexes."""

    variables: Sequence[Variable]
    most_rules: int
    most_lines: int | None = None
    monotone: Mapping[int, int] = field(default_factory=dict)  # 1 where the log odds may only rise, or -1.
    fixed: Collection[int] = ()  # Those whose ranges are set by hand.
    is_scorecard: bool = False
    rule_cost: float = HYPER.rule_cost
    roundness_cost: float = HYPER.roundness_cost
    least_share: float = 0  # Of the rows, in any line.
    familiar: Collection[Indicator] | None = None  # In an update, the earlier lines.

    def table_lines(self, index: int) -> int:
        """The lines of a variable's table before any indicator cuts it."""
        one = self.variables[index]
        values = one.size - 1 if index in self.fixed else 1
        if self.is_scorecard:
            # The card says what a blank, or a level that it does not list, is worth.
            return values + 1 + (one.has_blanks and not isinstance(one.key, Bins))
        return values + one.has_blanks

    def lines(self, indicator: Indicator) -> int:
        """The most lines that it adds to those."""
        if len(indicator) != 1:
            return len(indicator) > 1
        ((index, codes),) = indicator
        one = self.variables[index]
        if codes == BLANKS or index in self.fixed:
            return 0
        return one.comparisons(codes)

    def cost(self, indicator: Indicator) -> float:
        """In lines."""
        parts = [(self.variables[index], codes) for index, codes in indicator]
        comparisons = sum(one.comparisons(codes) for one, codes in parts)
        edges = self.roundness_cost * sum(one.edge_cost(codes) for one, codes in parts)
        if len(indicator) != 1:
            late = HYPER.late_rule_cost * (self.familiar is not None and indicator not in self.familiar)
            return self.rule_cost + HYPER.condition_cost * (comparisons - 2) + edges + late
        ((index, codes),) = indicator
        if index in self.fixed:
            return HYPER.blank_cost / 100
        if codes == BLANKS:
            return HYPER.blank_cost
        return edges + (comparisons * HYPER.wiggle if comparisons > 1 else 1)

    def sign(self, indicator: Indicator) -> int | None:
        """The sign that its coefficient must have, 0 for either, or None if it may not be used."""
        if not self.monotone and not self.is_scorecard:
            return 0
        values = [(index, codes) for index, codes in indicator if codes != BLANKS]
        directions = {index: self.variables[index].direction(codes) for index, codes in values}
        if self.is_scorecard and any(
            self._is_shaped(index) and way <= 0 for index, way in directions.items()
        ):
            return None
        signs = {way * self.monotone[index] for index, way in directions.items() if index in self.monotone}
        return None if len(signs) > 1 or 0 in signs else sum(signs)

    def allows(self, indicator: Indicator) -> bool:
        return self.sign(indicator) is not None

    def is_large_enough(self, index: int, sets: Sequence[int]) -> bool:
        """Whether no line would rest on a handful of rows, were a table cut by the last of these sets too."""
        one = self.variables[index]
        total = one.sizes.sum()
        least = self.least_share * total
        if sets[-1] == BLANKS:
            return bool(min(one.sizes[0], total - one.sizes[0]) >= least)
        return index in self.fixed or bool(
            np.bincount(one.partition(sets), one.sizes[1 : one.size]).min() >= least
        )

    def _is_shaped(self, index: int) -> bool:
        return is_amount(self.variables[index].key) and index not in self.fixed

    def step(self, indicator: Indicator) -> tuple[int, int] | None:
        """If it is a step of a number that should have a plain shape: that variable, and the step's code."""
        if len(indicator) != 1:
            return None
        ((index, codes),) = indicator
        is_step = self._is_shaped(index) and self.variables[index].direction(codes) > 0
        return (index, lowest(codes)) if is_step else None

    def turn_cost(self, penalty: float) -> float:
        """How many times its usual cost a step has if it makes a number turn more than once."""
        return max(HYPER.turn_penalty / penalty, HYPER.turn_lines) if self.is_scorecard else HYPER.wiggle


def extra_turns(steps: Sequence[tuple[int, int] | None], coefficients: Floats, losses: Floats) -> list[int]:
    """The places of the steps that cost least to drop, if no number is to turn more than once."""
    by_variable: dict[int, list[int]] = {}
    for (index, _), place in sorted((step, place) for place, step in enumerate(steps) if step):
        by_variable.setdefault(index, []).append(place)
    rises, prices, extra = (coefficients > 0).tolist(), losses.tolist(), []
    for places in by_variable.values():
        if sum(rises[one] != rises[other] for one, other in pairwise(places)) > 1:
            choices = (
                [place for rank, place in enumerate(places) if rises[place] != (first == (rank < turn))]
                for first in (True, False)
                for turn in range(len(places))
            )
            extra += min(choices, key=lambda dropped: sum(prices[place] for place in dropped))
    return extra

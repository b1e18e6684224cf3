"""Saying a rule by its plainer side.

"A: ×20" with "A and not B: ÷20" is "A and B: ×20". The search cannot tell them apart, since they score alike.
"""

from collections.abc import Sequence

import numpy as np

from tallybayes.core.batch import Floats
from tallybayes.learn.short.constraints import Constraints
from tallybayes.learn.short.indicators import CodedRows, Indicator

_MARGIN = 0.95  # A near tie leaves the rule alone, or it would flip in every round.


def reworded(
    indicators: Sequence[Indicator],
    coefficients: Floats,
    rows: CodedRows,
    shares: Floats,
    constraints: Constraints,
) -> list[Indicator]:
    """Reverses a condition wherever that makes the effects smaller, and changes `coefficients` to suit."""
    found, variables = list(indicators), rows.variables

    def size(indicator: Indicator, scores: Floats) -> float:
        coverage = float(rows.met(indicator).astype(np.float32) @ shares)
        return float(np.linalg.norm(scores) * np.sqrt(max(coverage * (1 - coverage), 0)))

    def reversed_at(indicator: Indicator, at: int) -> Indicator:
        index, codes = indicator[at]
        return (*indicator[:at], (index, variables[index].values & ~codes), *indicator[at + 1 :])

    for place, rule in enumerate(found):
        for at in range(len(rule) if len(rule) > 1 else 0):
            other, rest, sign = reversed_at(rule, at), rule[:at] + rule[at + 1 :], 1
            if len(rest) == 1 and rest not in found:
                rest, sign = reversed_at(rest, 0), -1
            variable = variables[rule[at][0]]
            is_sayable = other[at][1] and variable.is_readable(other[at][1]) and not variable.has_blanks
            if (
                rest not in found
                or other in found
                or not is_sayable
                or constraints.sign(other) != 0
                or constraints.sign(rest)
            ):
                continue
            scores, rests = coefficients[:, place], coefficients[:, found.index(rest)]
            is_large = rows.met(other) @ shares >= constraints.least_share
            if is_large and size(other, scores) + size(rest, rests + sign * scores) < _MARGIN * (
                size(rule, scores) + size(rest, rests)
            ):
                rests += sign * scores
                scores *= -1
                found[place] = other
                break
    return found

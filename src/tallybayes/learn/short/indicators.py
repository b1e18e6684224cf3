"""Indicators, the features of a short model: each is 1 for the rows that meet all its conditions."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from tallybayes.core.batch import Flags, Floats, Ints
from tallybayes.learn.short.variables import Variable

# Pairs of a variable's index and a set of its codes, in order. With none it is the intercept, with one it
# cuts that variable's own table, and with more it is a rule.
Indicator: TypeAlias = tuple[tuple[int, int], ...]


class CodedRows:
    def __init__(self, variables: Sequence[Variable], codes: Ints) -> None:
        """`codes` is [variable, row]."""
        self.variables, self.codes, self.size = variables, codes, codes.shape[1]
        self._met: dict[Indicator, Flags] = {(): np.ones(self.size, bool)}

    def take(self, rows: Ints) -> "CodedRows":
        return CodedRows(self.variables, self.codes.take(rows, axis=1))

    def met(self, indicator: Indicator) -> Flags:
        if (found := self._met.get(indicator)) is None:
            if len(indicator) == 1:
                ((index, codes),) = indicator
                found = self.variables[index].mask(codes).take(self.codes[index])
            else:
                found = self.met(indicator[:-1]) & self.met(indicator[-1:])
            self._met[indicator] = found
        return found

    def design(self, indicators: Sequence[Indicator], out: Floats | None = None) -> Floats:
        """The design matrix, as [indicator, row]."""
        design = np.empty((len(indicators), self.size), np.float32) if out is None else out
        for line, indicator in zip(design, indicators, strict=True):
            if len(indicator) == 1:
                ((index, codes),) = indicator
                self.variables[index].contrast(codes).take(self.codes[index], out=line, mode="clip")
            else:
                line[:] = self.met(indicator)
        return design


def sets_by_variable(indicators: Sequence[Indicator]) -> dict[int, list[int]]:
    sets: dict[int, list[int]] = {}
    for indicator in indicators:
        for index, codes in indicator:
            sets.setdefault(index, []).append(codes)
    return sets

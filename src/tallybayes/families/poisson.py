"""Counts of events: P(x) = rate^x × exp(−rate) / x!"""

import math

import numpy as np

from tallybayes.core.batch import Floats
from tallybayes.core.counting import Labelled
from tallybayes.core.keys import Key, Numeric
from tallybayes.core.plan import Settings
from tallybayes.core.tally import Table
from tallybayes.core.terms import Term, silent_term
from tallybayes.families.base import Family
from tallybayes.families.gaussian import bell_curves


class Poisson(Family):
    formula = "rate^x × exp(−rate) / x!"

    def keys(self, column: str, sample: Labelled, settings: Settings) -> list[Key]:
        return [Numeric(column, negative=False, fractional=False)]

    def estimate(self, table: Table, settings: Settings) -> Term:
        if not bell_curves(table)[1].all():
            return silent_term(table)
        rates = self.parameters(table, settings)["rate"]
        coefficients = np.zeros((2, *table.counts.shape))
        coefficients[:, Numeric.PRESENT] = -rates, np.log(rates)
        return Term(table.key, coefficients)

    def parameters(self, table: Table, settings: Settings) -> dict[str, Floats]:
        means = bell_curves(table)[0]
        # A rate of 0 would rule a class out for one event, so a class that had none gets half of one.
        return {"rate": np.where(means > 0, means, 0.5 / table.moments()[0].clip(1))}

    def log_base_measure(self, values: Floats) -> Floats:
        return -np.array([math.lgamma(value + 1) for value in values.clip(max=1e100)])

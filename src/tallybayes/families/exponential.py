"""Waiting times and other amounts from 0 up that are mostly small: exp(−x / mean) / mean."""

import numpy as np

from tallybayes.core.batch import Floats
from tallybayes.core.counting import Labelled
from tallybayes.core.keys import Key, Numeric
from tallybayes.core.plan import Settings
from tallybayes.core.tally import Table
from tallybayes.core.terms import Term, silent_term
from tallybayes.families.base import Family
from tallybayes.families.gaussian import bell_curves


class Exponential(Family):
    formula = "exp(−x / mean) / mean"

    def keys(self, column: str, sample: Labelled, settings: Settings) -> list[Key]:
        return [Numeric(column, negative=False)]

    def estimate(self, table: Table, settings: Settings) -> Term:
        if not bell_curves(table)[1].all():
            return silent_term(table)
        means = self.parameters(table, settings)["mean"]
        coefficients = np.zeros((2, *table.counts.shape))
        coefficients[:, Numeric.PRESENT] = -np.log(means), -1 / means
        return Term(table.key, coefficients)

    def parameters(self, table: Table, settings: Settings) -> dict[str, Floats]:
        means = bell_curves(table)[0]
        # A mean of 0 would rule out every other value, so a class of zeros gets half of one usual value.
        return {"mean": np.where(means > 0, means, means.max() / 2 / table.moments()[0].clip(1)).clip(1e-100)}

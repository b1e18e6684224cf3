"""Positive numbers whose logarithm lies on a bell curve, such as incomes and durations."""

from tallybayes.core.batch import Floats
from tallybayes.core.counting import Labelled
from tallybayes.core.keys import Key, Numeric
from tallybayes.core.plan import Settings
from tallybayes.core.tally import Table
from tallybayes.core.terms import Term
from tallybayes.families.gaussian import Gaussian, bell_curves


class LogNormal(Gaussian):
    formula = "exp(−(ln x − mean of logs)² / (2 × variance of logs)) / (x √(2π × variance of logs))"

    def keys(self, column: str, sample: Labelled, settings: Settings) -> list[Key]:
        return [Numeric(column, log=True)]

    def estimate(self, table: Table, settings: Settings) -> Term:
        term = super().estimate(table, settings)
        if term.centres is None:
            return term
        # The density of x is that of ln x over x, and ln(1/x) = −mean − (ln x − mean).
        coefficients = term.coefficients.copy()
        coefficients[0, Numeric.PRESENT] -= term.centres
        coefficients[1, Numeric.PRESENT] = -1
        return Term(term.key, coefficients, term.centres)

    def parameters(self, table: Table, settings: Settings) -> dict[str, Floats]:
        means, variances = bell_curves(table)
        return {"mean of logs": means, "variance of logs": variances}

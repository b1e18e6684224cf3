"""The formula of `core.imputation`, in SQL."""

from collections.abc import Callable, Iterable

from tallybayes.core.imputation import ColumnAlone, Imputer
from tallybayes.core.keys.descriptions import Variable
from tallybayes.core.terms import Term
from tallybayes.export.cells import CellExpressions
from tallybayes.export.steps import Steps
from tallybayes.export.writing import case, chained, number

_LARGEST_FADE = 500  # PostgreSQL fails where a product underflows.


class UnknownValues:
    def __init__(self, imputer: Imputer, steps: Steps, cells: CellExpressions) -> None:
        self._imputer, self._double = imputer, steps.dialect.double
        tests = {one.name: self._test(one, cells) for one in imputer.columns}
        self._tests = {name: test for name, test in tests.items() if test}
        self.are_possible = bool(self._tests)
        if self.are_possible:
            variance, loading = (
                sum(getattr(one, name) for one in imputer.columns) for name in ("variance", "loading")
            )
            lost = steps.add("unknown", "lost", self._unknown_sum(lambda one: one.variance / variance))
            fade = steps.add("unknown", "fade", self._unknown_sum(lambda one: one.fade))
            share = case([(f"{fade} > {_LARGEST_FADE}", "0e0")], f"(1 - {lost}) * EXP(-{fade})")
            self._share = steps.add("share", "share", share)
            self._loading = steps.add(
                "unknown", "loading", f"{number(loading)} - ({self._unknown_sum(lambda one: one.loading)})"
            )

    def _test(self, column: ColumnAlone, cells: CellExpressions) -> str | None:
        """The condition under which the column is unknown, if it can be."""
        if not column.unknown_slots:
            return None
        key = self._imputer.terms_alone(column)[0].key.description()
        assert key is not None
        if isinstance(key, Variable):
            return f"{cells.variable(key)} IS NULL"
        return f"{cells.slot(key)} IN ({', '.join(map(str, column.unknown_slots))})"

    def _unknown_sum(self, value: Callable[[ColumnAlone], float]) -> str:
        parts = [
            self._unless([one.name], "0e0", number(value(one)))
            for one in self._imputer.columns
            if one.name in self._tests
        ]
        return f"CAST({chained(parts, '+')} AS {self._double})"

    def _unless(self, columns: Iterable[str], known: str, unknown: str) -> str:
        tests = [self._tests[name] for name in columns if name in self._tests]
        return case([(" OR ".join(tests), unknown)] * bool(tests), known)

    def score(self, index: int, added: Callable[[Term], str]) -> str:
        """Of the class of that index, to which `added` gives a term's entry."""
        imputer, share = self._imputer, self._share
        joint = [
            self._unless(term.key.columns, added(term), number(mean[index]))
            for term, mean in zip(imputer.terms, imputer.term_means, strict=True)
        ]
        alone = []
        for one in imputer.columns:
            variance, loading = number(one.variance), number(one.loading)
            scores = chained(list(map(added, imputer.terms_alone(one))), "+")
            discounted = (
                f"({scores}) * {variance} / ({variance} + {loading} * ABS({self._loading} - {loading}))"
            )
            alone.append(self._unless([one.name], discounted, "0e0"))
        parts = [
            f"CAST({number(imputer.start[index])} AS {self._double})",
            f"{share} * ({chained([number(imputer.biases[index]), *joint], '+')})",
            case([(f"{share} < 1", f"(1 - {share}) * ({chained(alone, '+')})")], "0e0"),
        ]
        return chained(parts, "+")

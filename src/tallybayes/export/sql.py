"""A model as one SELECT. It follows `core.scoring` step by step."""

from functools import partial

import numpy as np

from tallybayes.analysis.predictions.batches import added_names
from tallybayes.analysis.predictions.decisions import Decision
from tallybayes.core.fitted import Fitted
from tallybayes.core.keys import Numeric
from tallybayes.core.keys.descriptions import Variable
from tallybayes.core.plan import Label
from tallybayes.core.points import Points
from tallybayes.core.terms import Term
from tallybayes.export.cells import CellExpressions
from tallybayes.export.dialects import Dialect, dialect_named
from tallybayes.export.levels import refuse_texts
from tallybayes.export.reading import checked_name
from tallybayes.export.steps import Steps
from tallybayes.export.unknown_values import UnknownValues
from tallybayes.export.writing import RULED_OUT, case, chained, number
from tallybayes.sources.databases.sql_names import quoted_table

_LEAST_EXPONENT = -700  # PostgreSQL fails where EXP underflows.


def select(fitted: Fitted, decision: Decision, dialect: str, table: str) -> str:
    """The table's columns, then the prediction, then each class's probability."""
    engine = dialect_named(dialect)
    source = quoted_table(table, engine.mark)
    texts = (term.key.title for term in fitted.scorer.terms if not term.key.description())
    refuse_texts("SQL", dict.fromkeys(texts))
    steps = Steps(engine)
    cells = CellExpressions(steps, fitted.plan.inputs())
    probabilities = _probabilities(fitted, steps, cells)
    labels = [_label(engine, label) for label in fitted.labels]
    added = [_choice(decision, steps, probabilities, labels), *probabilities]
    if points := fitted.points:
        # A row that gets no probabilities gets no points.
        added.append(case([(f"{probabilities[0]} >= 0", _points(points, _scores(fitted, steps, cells)))]))
    names = added_names(fitted, [*fitted.kinds, *fitted.plan.outcome()])
    results = {checked_name(engine, name): value for name, value in zip(names, added, strict=True)}
    return steps.query(
        source, engine.row([cells.reader.column(name) for name in fitted.scorer.columns]), results
    )


def _probabilities(fitted: Fitted, steps: Steps, cells: CellExpressions) -> list[str]:
    scores = _scores(fitted, steps, cells)
    peak = steps.add("peak", "peak", steps.dialect.largest(scores))
    faults = case([(chained(list(cells.reader.faults), "OR"), "1")], "0") if cells.reader.faults else None
    refusals = [(f"{steps.add('slots', 'refused', faults)} = 1", "NULL")] if faults else []
    shares = []
    for name, score, prior in zip(
        fitted.classes.names, scores, np.exp(fitted.base - fitted.base.max()), strict=True
    ):
        limits = [
            (f"{peak} <= {number(RULED_OUT)}", number(prior)),
            (f"{score} - {peak} < {_LEAST_EXPONENT}", "0e0"),
        ]
        shares.append(steps.add("shares", f"share {name}", case(refusals + limits, f"EXP({score} - {peak})")))
    total = steps.add("total", "total", chained(shares, "+"))
    named = zip(fitted.classes.names, shares, strict=True)
    return [steps.add("probabilities", f"chance {name}", f"{share} / {total}") for name, share in named]


def _scores(fitted: Fitted, steps: Steps, cells: CellExpressions) -> list[str]:
    scorer, dialect = fitted.scorer, steps.dialect
    unknowns = UnknownValues(scorer.imputer, steps, cells) if scorer.imputer else None
    scores = []
    for index, name in enumerate(fitted.classes.names):
        added = partial(_added, index=index, dialect=dialect, cells=cells)
        if unknowns and unknowns.are_possible:
            score = unknowns.score(index, added)
        else:
            base = f"CAST({number(fitted.base[index])} AS {dialect.double})"
            score = chained([base, *map(added, scorer.terms)], "+")
        scores.append(steps.add("scores", f"score {name}", score))
    return scores


def _added(term: Term, index: int, dialect: Dialect, cells: CellExpressions) -> str:
    """What a term adds to the score of one class."""
    key, coefficients = term.key.description(), term.coefficients[:, :, index]
    assert key is not None
    if not isinstance(key, Variable):
        return dialect.pick(cells.slot(key), coefficients[0].tolist())
    x = cells.variable(key)
    shifted = x if term.centres is None else f"({x} - {number(term.centres[index])})"
    highest, *lower = coefficients[::-1, Numeric.PRESENT]
    polynomial = number(highest)
    for coefficient in lower:
        polynomial = f"{polynomial} * {shifted}"
        polynomial = f"({polynomial} + {number(coefficient)})" if coefficient else polynomial
    return case([(f"{x} IS NULL", "0e0")], polynomial)


def _points(points: Points, scores: list[str]) -> str:
    log_odds = f"({scores[1 - points.positive]} - {scores[points.positive]})"
    return f"FLOOR({number(points.offset + 0.5)} + {number(points.factor)} * {log_odds})"


def _choice(decision: Decision, steps: Steps, probabilities: list[str], labels: list[str]) -> str:
    if decision.threshold is not None:
        assert decision.positive is not None
        chance, least = probabilities[decision.positive], number(decision.threshold)
        hit, miss = labels[decision.positive], labels[1 - decision.positive]
        return case([(f"{chance} >= {least}", hit), (f"{chance} < {least}", miss)])
    merits = probabilities
    if decision.costs is not None:
        products = [
            [f"{number(-c)} * {p}" for c, p in zip(costs, probabilities, strict=True)]
            for costs in decision.costs.T
        ]
        merits = [steps.add("costs", "merit", chained(parts, "+")) for parts in products]
    # The first class that reaches the best merit wins a tie.
    return case(zip(merits, labels, strict=True), subject=steps.dialect.largest(merits))


def _label(dialect: Dialect, label: Label) -> str:
    if isinstance(label, float):
        return f"CAST({number(label)} AS {dialect.double})"
    return dialect.label.format(dialect.string(label)) if isinstance(label, str) else str(label).upper()

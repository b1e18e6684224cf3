"""A model as an ONNX graph, which follows `core.scoring` step by step. Scores are [rows, classes]."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tallybayes.analysis.predictions.decisions import Decision
from tallybayes.core.fitted import Fitted
from tallybayes.core.imputation import ColumnAlone, Imputer
from tallybayes.core.keys import Numeric
from tallybayes.core.keys.descriptions import Variable
from tallybayes.core.terms import Term
from tallybayes.export.onnx_graph import Graph
from tallybayes.export.typed import typed_inputs


def onnx_model(fitted: Fitted, decision: Decision) -> bytes:
    scorer, graph = fitted.scorer, Graph(typed_inputs(fitted, "ONNX", ["prediction", "probabilities"]))
    if scorer.imputer:
        scores = _imputed(graph, scorer.imputer)
    else:
        scores = graph.joined("Add", [fitted.base, *(_added(graph, term) for term in scorer.terms)])
    # A row that every class rules out gets the base scores alone.
    is_possible = graph("Greater", graph("ReduceMax", scores, axes=[1]), -np.inf)
    probabilities = graph("Softmax", graph("Where", is_possible, scores, fitted.base), axis=1)
    if graph.faults:
        probabilities = graph(
            "Where", graph.upright(graph.joined("Or", [*graph.faults])), np.nan, probabilities
        )
    graph("Identity", probabilities, output="probabilities")
    labels = np.array(fitted.labels)
    if labels.dtype.kind not in "bif":
        labels = np.array(fitted.classes.names, object)
    graph("Gather", labels, _choice(graph, decision, probabilities), output="prediction")
    return graph.saved(
        {"prediction": (labels.dtype, ["rows"]), "probabilities": (float, ["rows", len(labels)])},
        {"target": fitted.plan.target, "classes": json.dumps(labels.tolist())},
    )


def _added(graph: Graph, term: Term) -> str:
    key = term.key.description()
    assert key is not None
    if not isinstance(key, Variable):
        return graph("Gather", term.coefficients[0], graph.slot(key))
    x = graph.upright(graph.variable(key))
    x = x if term.centres is None else graph("Sub", x, term.centres)
    polynomial, *lower = term.coefficients[::-1, Numeric.PRESENT]
    for coefficients in lower:
        polynomial = graph("Add", graph("Mul", polynomial, x), coefficients)
    return graph("Where", graph.upright(graph.is_present(key.column)), polynomial, 0.0)


def _imputed(graph: Graph, imputer: Imputer) -> str:
    """The formula of `core.imputation`."""
    flags = {one.name: _is_unknown(graph, imputer, one) for one in imputer.columns if one.unknown_slots}

    def unless_unknown(columns: Sequence[str], known: Any, unknown: Any) -> Any:
        tests = [flags[name] for name in columns if name in flags]
        return graph("Where", graph.joined("Or", tests), unknown, known) if tests else known

    def over_unknown(value: Callable[[ColumnAlone], float]) -> Any:
        return graph.joined(
            "Add", [unless_unknown([one.name], 0.0, float(value(one))) for one in imputer.columns]
        )

    variance = sum(one.variance for one in imputer.columns)
    kept = graph("Max", graph("Sub", 1.0, over_unknown(lambda one: one.variance / variance)), 0.0)
    share = graph("Mul", kept, graph("Exp", over_unknown(lambda one: -one.fade)))
    loading = graph(
        "Sub", float(sum(one.loading for one in imputer.columns)), over_unknown(lambda one: one.loading)
    )
    joint, alone = [imputer.biases], []
    for term, means in zip(imputer.terms, imputer.term_means, strict=True):
        joint.append(unless_unknown(term.key.columns, _added(graph, term), means))
    for one in imputer.columns:
        others = graph("Max", graph("Sub", loading, float(one.loading)), 0.0)
        repeats = graph("Add", float(one.variance), graph("Mul", float(one.loading), others))
        scores = graph.joined("Add", [_added(graph, term) for term in imputer.terms_alone(one)])
        discounted = graph("Mul", scores, graph("Div", float(one.variance), repeats))
        alone.append(unless_unknown([one.name], discounted, 0.0))
    together = graph("Mul", share, graph.joined("Add", joint))
    apart = graph("Mul", graph("Sub", 1.0, share), graph.joined("Add", alone))
    return graph("Add", graph("Add", imputer.start, together), apart)


def _is_unknown(graph: Graph, imputer: Imputer, column: ColumnAlone) -> str:
    """As [rows, 1]."""
    key = imputer.terms_alone(column)[0].key.description()
    assert key is not None
    if isinstance(key, Variable):
        return graph.upright(graph("Not", graph.is_present(column.name)))
    return graph.upright(graph.among(graph.slot(key), column.unknown_slots))


def _choice(graph: Graph, decision: Decision, probabilities: str) -> str:
    """The place of each row's class. A tie goes to the first."""
    if decision.threshold is not None:
        assert decision.positive is not None
        chance = graph("Gather", probabilities, decision.positive, axis=1)
        is_hit = graph("GreaterOrEqual", chance, float(decision.threshold))
        return graph("Where", is_hit, decision.positive, 1 - decision.positive)
    merits = probabilities if decision.costs is None else graph("MatMul", probabilities, -decision.costs)
    return graph("ArgMax", merits, axis=1, keepdims=0)

"""A scorecard as PMML 4.4, with its points, probabilities, prediction and reason codes."""

import re
from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element, indent, tostring

import numpy as np

from tallybayes.analysis.predictions.batches import added_names
from tallybayes.analysis.predictions.decisions import Decision
from tallybayes.core.errors import TallybayesError
from tallybayes.core.fitted import Fitted
from tallybayes.core.keys import BLANK, OTHER
from tallybayes.core.keys.descriptions import Lookup, Ranges
from tallybayes.core.points import Points
from tallybayes.core.reading import Reading
from tallybayes.core.terms import Term
from tallybayes.export.levels import spellings
from tallybayes.export.typed import DATE_PARTS, free_prefix, typed_inputs

_REASONS = 4  # As many as a lender is usually asked to give.
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_NUMBER = {"optype": "continuous", "dataType": "double"}
_TEXT = {"optype": "categorical", "dataType": "string"}


def pmml_scorecard(fitted: Fitted, decision: Decision) -> str:
    if not (points := fitted.points):
        raise TallybayesError(
            "PMML is for scorecards. Train with `method='scorecard'`, or export this model as ONNX or SQL."
        )
    terms = fitted.scorer.terms
    inputs = typed_inputs(fitted, "PMML")
    outputs = _outputs(added_names(fitted, list(inputs), min(_REASONS, len(terms))), fitted, points, decision)
    total = f"{free_prefix(list(inputs))} total"
    fields = _Fields(inputs)
    characteristics = [_characteristic(term, points, fields) for term in terms]
    scorecard = _tag(
        "Scorecard",
        _tag(
            "MiningSchema",
            *(_tag("MiningField", name=name, invalidValueTreatment="asMissing") for name in inputs),
            _tag("MiningField", name=total, usageType="target"),
        ),
        _tag("Output", *outputs),
        *([_tag("LocalTransformations", *fields.derived)] if fields.derived else []),
        _tag("Characteristics", *characteristics),
        modelName=fitted.plan.target,
        functionName="regression",
        initialScore=int(points.of_total(fitted.base)),
        useReasonCodes="true",
        reasonCodeAlgorithm="pointsBelow",
        baselineMethod="max",
    )
    declared = [
        _tag("DataField", name=name, **(_TEXT if reading.type == "level" else _NUMBER))
        for name, reading in inputs.items()
    ]
    document = _tag(
        "PMML",
        _tag("Header", _tag("Application", name="tallybayes")),
        _tag("DataDictionary", *declared, _tag("DataField", name=total, **_NUMBER)),
        scorecard,
        xmlns="http://www.dmg.org/PMML-4_4",
        version="4.4",
    )
    indent(document)
    text = tostring(document, "unicode")
    if found := _NOT_IN_XML.search(text):
        raise TallybayesError(
            f"A name or level holds the character {found[0]!a}, which XML forbids. Export as ONNX."
        )
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


class _Fields:
    """The inputs, and the fields that are derived from them."""

    def __init__(self, inputs: Mapping[str, Reading]) -> None:
        self.inputs, self._prefix = inputs, free_prefix(list(inputs))
        self.derived: list[Element] = []

    def measured(self, key: Ranges) -> str:
        name, reading = key.column, self.inputs[key.column]
        if reading.unit == "%":
            x = _field(name)
            fraction, points = (x, _apply("/", x, 100)) if reading.percent else (_apply("*", x, 100), x)
            is_small = _apply("lessOrEqual", _apply("abs", x), reading.most_fraction)
            name = self._derive(name, _apply("if", is_small, fraction, points))
        for step in DATE_PARTS.get(key.measure, ()):
            x = _apply("+", _apply("*", _field(name), step.times), step.plus)
            whole = _apply("floor", _apply("/", x, step.divisor))
            name = self._derive(
                name, _apply("-", x, _apply("*", whole, step.divisor)) if step.remainder else whole
            )
        return name

    def _derive(self, source: str, expression: Element) -> str:
        """Missing where its source is, since some functions refuse a missing value."""
        name = f"{self._prefix}{len(self.derived)}"
        guarded = _apply("if", _apply("isNotMissing", _field(source)), expression)
        self.derived.append(_tag("DerivedField", guarded, name=name, **_NUMBER))
        return name


def _characteristic(term: Term, points: Points, fields: _Fields) -> Element:
    """The first attribute whose predicate holds gives the points."""
    key, scores = term.key.description(), points.of_line(term.coefficients[0].T).tolist()
    if isinstance(key, Ranges):
        name = fields.measured(key)
        tests = {BLANK: _test(name, "isMissing")}
        tests |= {slot: _test(name, "lessThan", value=edge) for slot, edge in enumerate(key.edges, 1)}
        tests[len(key.edges) + 1] = _tag("True")
    elif isinstance(key, Lookup):
        texts: dict[int, list[str]] = {}
        for text, slot in spellings(key, fields.inputs[key.column]).items():
            texts.setdefault(slot, []).append(text)
        tests = {slot: _among(key.column, texts[slot], slot == BLANK) for slot in sorted(texts)}
        tests[OTHER] = _tag("True")
    else:
        raise TallybayesError(f"A PMML scorecard cannot hold {term.key.title!r}, which is no plain table.")
    attributes = (_tag("Attribute", test, partialScore=scores[slot]) for slot, test in tests.items())
    title = term.key.title
    return _tag("Characteristic", *attributes, name=title, reasonCode=title, baselineScore=max(scores))


def _among(column: str, texts: Sequence[str], or_missing: bool) -> Element:
    # Evaluators differ in how they read quotes and line breaks inside an array.
    plain = [text for text in texts if text and text.isprintable() and not {'"', "\\"} & set(text)]
    tests = [_test(column, "isMissing")] * or_missing
    tests += [_test(column, "equal", value=text) for text in sorted(set(texts) - set(plain))]
    if plain:
        array = _tag("Array", type="string", text=" ".join(f'"{text}"' for text in plain))
        tests.append(_tag("SimpleSetPredicate", array, field=column, booleanOperator="isIn"))
    return tests[0] if len(tests) == 1 else _tag("CompoundPredicate", *tests, booleanOperator="or")


def _outputs(names: Sequence[str], fitted: Fitted, points: Points, decision: Decision) -> list[Element]:
    """Under the names that `predict` gives its columns."""
    prediction, *chances, total = names[:4]
    outputs = [_tag("OutputField", name=total, feature="predictedValue", **_NUMBER)]
    for place, name in enumerate(chances):
        factor = points.factor if place == points.positive else -points.factor
        against = _apply("exp", _apply("/", _apply("-", _field(total), points.offset), factor))
        chance = _apply("/", 1, _apply("+", 1, against))
        outputs.append(_tag("OutputField", chance, name=name, feature="transformedValue", **_NUMBER))
    first, second = map(_field, chances)
    if decision.threshold is None:
        costs = 1 - np.eye(2) if decision.costs is None else decision.costs
        risks = (_apply("+", _apply("*", first, one), _apply("*", second, other)) for one, other in costs.T)
        test, chosen = _apply("lessOrEqual", *risks), 0
    else:
        assert decision.positive is not None
        chosen = decision.positive
        test = _apply("greaterOrEqual", _field(chances[chosen]), decision.threshold)
    labels = [_tag("Constant", dataType="string", text=str(fitted.labels[at])) for at in (chosen, 1 - chosen)]
    outputs.append(
        _tag("OutputField", _apply("if", test, *labels), name=prediction, feature="transformedValue", **_TEXT)
    )
    return outputs + [
        _tag("OutputField", name=name, feature="reasonCode", rank=rank, **_TEXT)
        for rank, name in enumerate(names[4:], 1)
    ]


def _tag(tag: str, /, *children: Element, **attributes: object) -> Element:
    """The attribute `text` is the content."""
    text = attributes.pop("text", None)
    element = Element(tag, {name: str(value) for name, value in attributes.items()})
    element.text = None if text is None else str(text)
    element.extend(children)
    return element


def _field(name: str) -> Element:
    return _tag("FieldRef", field=name)


def _test(name: str, operator: str, **value: object) -> Element:
    return _tag("SimplePredicate", field=name, operator=operator, **value)


def _apply(function: str, *operands: Element | float) -> Element:
    parts = (
        one if isinstance(one, Element) else _tag("Constant", dataType="double", text=float(one))
        for one in operands
    )
    return _tag("Apply", *parts, function=function)

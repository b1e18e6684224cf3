"""Predicting and explaining one row, of which any columns may be unknown."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from tallybayes.analysis.notes import IMPOSSIBLE_REMEDY
from tallybayes.analysis.predictions.decisions import Decision
from tallybayes.analysis.predictions.explaining import reasons_for
from tallybayes.api.results import Explanation, Prediction
from tallybayes.core.errors import TallybayesError, listed, suggestion
from tallybayes.core.fitted import Fitted
from tallybayes.core.keys import OTHER, Row, Words, number
from tallybayes.core.reading import Reading
from tallybayes.core.scoring import Scorer, softmax
from tallybayes.sources import match_column, read_cell


@dataclass(frozen=True)
class _Form:
    """All that depends only on which names a row has."""

    fields: list[tuple[Any, str, Reading]]  # The name given, the model's name, and how to read the value.
    unknown: tuple[str, ...]
    scorer: Scorer
    texts: list[Words]
    ranges: list[tuple[str, float, float]]  # Of the numbers, in training.


class RowPredictor:
    def __init__(self, fitted: Fitted) -> None:
        self._fitted = fitted
        self._form = lru_cache(maxsize=32)(self._form_for)

    def predict(self, values: Mapping[Any, Any], decision: Decision) -> Prediction:
        return self._predict(*self._read(values), decision)

    def explain(self, values: Mapping[Any, Any], decision: Decision) -> Explanation:
        form, row = self._read(values)
        positive = None if decision.positive is None else self._fitted.labels[decision.positive]
        reasons = reasons_for(self._fitted, form.scorer, row)
        return Explanation(**vars(self._predict(form, row, decision)), reasons=reasons, positive=positive)

    def _read(self, values: Mapping[Any, Any]) -> tuple[_Form, Row]:
        try:
            form = self._form(tuple(values.keys()))
        except AttributeError:
            raise TallybayesError("One row is a dict from column to value, such as {'age': 41}.") from None
        return form, {name: read_cell(values[given], reading, name) for given, name, reading in form.fields}

    def _predict(self, form: _Form, row: Row, decision: Decision) -> Prediction:
        notes = [
            f"{key.column} = {row[key.column]!r} was not seen in training, so it counts as unknown. "
            f"Training had {listed(key.names)}."
            for key in form.scorer.levels
            if key.slot(row) == OTHER
        ]
        notes += [
            f"No word of {key.column} was seen in training, so the text says little."
            for key in form.texts
            if key.knows_no_word(str(row[key.column] or ""))
        ]
        notes += [
            f"{name} = {number(value)} lies outside training's range, {number(low)} to {number(high)}."
            for name, low, high in form.ranges
            if isinstance(value := row[name], float) and (value < low or value > high)
        ]
        scored, points = form.scorer.score_row(row), self._fitted.points
        probabilities = scored.probabilities
        if probabilities is None:
            probabilities = softmax(form.scorer.base)
            notes.append(f"No class allows this row, so {IMPOSSIBLE_REMEDY}")
        labels = self._fitted.labels
        label = labels[int(decision.choose(probabilities[:, np.newaxis])[0])]
        return Prediction(
            self._fitted.plan.target,
            label,
            dict(zip(labels, probabilities.tolist(), strict=True)),
            form.unknown,
            notes,
            None
            if points is None
            else int(points.of_total(form.scorer.base + scored.contributions.sum(axis=0))),
        )

    def _form_for(self, names: tuple[Any, ...]) -> _Form:
        fitted = self._fitted
        readings = fitted.needed
        known = dict.fromkeys([*fitted.kinds, fitted.plan.target])
        given: dict[str, Any] = {}
        unlisted = []
        for name in names:
            try:
                column = name if name in known else match_column(str(name), list(known), "the model")
            except TallybayesError:
                unlisted.append(str(name))
                continue
            if column in given:
                raise TallybayesError(
                    f"The column {column!r} is given twice, as {given[column]!r} and {name!r}."
                )
            given[column] = name
        unknown = tuple(name for name in readings if name not in given)
        # Beside a whole row, further values do no harm. In place of a column, one is probably a slip.
        if unlisted and unknown:
            raise TallybayesError(
                f"The model has no column {unlisted[0]!r}. {suggestion(unlisted[0], readings)}"
            )
        fields = [(given[name], name, reading) for name, reading in readings.items() if name in given]
        scorer = fitted.scorer_without(unknown) if unknown else fitted.scorer
        texts = [one.key for one in scorer.terms if isinstance(one.key, Words)]
        ranges = fitted.baseline.ranges
        numbers = [name for _, name, reading in fields if reading.type == "number" and name in ranges]
        return _Form(fields, unknown, scorer, texts, [(name, *ranges[name]) for name in numbers])

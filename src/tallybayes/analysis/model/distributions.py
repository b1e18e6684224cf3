"""How a column's values are spread within each class, beside what the model fitted to them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tallybayes.analysis.model.tables import view_of
from tallybayes.analysis.numbers import allowed, log_densities, scores_at, usual_values
from tallybayes.core.batch import Floats, Ints
from tallybayes.core.counting import Labelled
from tallybayes.core.fitted import Fitted
from tallybayes.core.keys import Bins, Numeric, Words
from tallybayes.core.scoring import softmax
from tallybayes.core.terms import Term
from tallybayes.families import FAMILIES
from tallybayes.families.base import log

_MOST_LINES = 12
_MOST_BARS = 30
_CURVE_POINTS = 160
_FEWEST_VALUES = 13  # A number with fewer values reads better as a list of them.


@dataclass(frozen=True)
class Shares:
    """For levels, ranges or words: how often each occurs for one row of each class."""

    title: str
    labels: list[str]
    shares: Floats  # [label, class]
    hidden: int
    words: bool


@dataclass(frozen=True)
class Densities:
    """For numbers. Bars and curves are on one scale, on which a class's whole area is 1."""

    title: str
    kind: str
    x: Floats
    curves: Floats  # [x, class]
    edges: Floats | None = None  # Without rows to count, there are no bars.
    bars: Floats | None = None  # [bar, class]
    outside: float = 0.0  # The share of the numbers that lie beyond the bars.
    has_formula: bool = True


def own_tables(fitted: Fitted) -> dict[str, int]:
    """For each column that is counted, the table that describes it best: its words, or its strongest."""
    indexes = [index for index, term in enumerate(fitted.terms) if not term.key.is_interaction]
    indexes.sort(
        key=lambda index: (isinstance(fitted.terms[index].key, Words), fitted.spreads[index], -index)
    )
    return {fitted.terms[index].key.columns[0]: index for index in indexes}


def distribution_of(fitted: Fitted, index: int, sample: Labelled | None = None) -> Shares | Densities:
    """A model keeps no rows, so only with a sample of them does a number get a histogram."""
    table = fitted.counts[index]
    key, kind = table.key, fitted.kinds[table.key.columns[0]]
    has_formula = bool(FAMILIES[kind].formula)
    if sample and (isinstance(key, Numeric) or (isinstance(key, Bins) and key.measure == "value")):
        values = sample.batch.numbers(key.column)
        if len(np.unique(values[np.isfinite(values)])) >= (2 if has_formula else _FEWEST_VALUES):
            return _histogram(fitted, index, sample)
    if isinstance(key, Numeric):
        x = usual_values(table, _CURVE_POINTS, 3)
        return Densities(key.title, kind, x, _density(fitted, index, x))
    view = view_of(fitted, index, _MOST_LINES)
    counts = np.array([line.counts for line in view.lines]).reshape(len(view.lines), len(fitted.totals))
    labels = [line.labels[0] for line in view.lines]
    return Shares(view.title, labels, counts / fitted.totals, view.hidden, isinstance(key, Words))


def _histogram(fitted: Fitted, index: int, sample: Labelled) -> Densities:
    key = fitted.terms[index].key
    kind, values = fitted.kinds[key.columns[0]], sample.batch.numbers(key.columns[0])
    y = fitted.classes.indexes_of(sample.classes)[sample.y]
    usable = np.isfinite(values) & (y >= 0)
    values, y = values[usable].clip(-1e100, 1e100), y[usable]
    weights = sample.each_weight[usable]
    edges = _edges(values)
    bars = _binned(values, edges, [weights * (y == one) for one in range(len(fitted.totals))])
    if has_formula := bool(FAMILIES[kind].formula):
        x = allowed(key, np.linspace(edges[0], edges[-1], _CURVE_POINTS))
        curves = _density(fitted, index, x)
    else:
        # A table has no formula. Its curve is the histogram that its smoothed counts expect of these rows.
        x = edges[:-1] / 2 + edges[1:] / 2
        priors = log(np.bincount(y, weights, len(fitted.totals)))
        probabilities = softmax((scores_at(_alone(fitted, index), values) + priors).T)
        curves = _binned(values, edges, list(probabilities * weights))
    outside = weights[(values < edges[0]) | (values > edges[-1])].sum() / weights.sum()
    return Densities(key.title, kind, x, curves, edges, bars, float(outside), has_formula)


def _edges(values: Floats) -> Floats:
    """Even bars over the bulk of the values. With whole numbers, each bar holds equally many of them."""
    low, high = np.quantile(values, [0.01, 0.99], method="nearest")
    reach = (high - low) / 4 or np.inf
    low = values.min() if values.min() >= low - reach else low
    high = values.max() if values.max() <= high + reach else high
    bars = int(np.clip(1.5 * np.sqrt(len(values)), 8, _MOST_BARS))
    if (values % 1).any() or max(-low, high) > 1e14:
        return np.unique(np.linspace(low, high, bars + 1))
    width = np.ceil((high - low + 1) / bars)
    edges: Floats = low - 0.5 + width * np.arange(np.ceil((high - low + 1) / width) + 1)
    return edges


def _binned(values: Floats, edges: Floats, by_class: Sequence[Floats]) -> Floats:
    shares = [np.histogram(values, edges, weights=weights)[0] / (weights.sum() or 1) for weights in by_class]
    densities: Floats = np.array(shares).T / np.diff(edges)[:, None]
    return densities


def _alone(fitted: Fitted, index: int) -> Term:
    """The textbook's estimate from the column's own counts."""
    table = fitted.counts[index]
    return FAMILIES[fitted.kinds[table.key.columns[0]]].estimate(table, fitted.plan.settings)


def _density(fitted: Fitted, index: int, x: Floats) -> Floats:
    term = _alone(fitted, index)
    family = FAMILIES[fitted.kinds[term.key.columns[0]]]
    densities: Floats = np.exp(log_densities(family, term, x)) * (not term.is_silent)
    return densities


def commonest_classes(totals: Floats, most: int) -> Ints:
    """In their usual order."""
    return np.sort(np.argsort(-totals, kind="stable")[:most])

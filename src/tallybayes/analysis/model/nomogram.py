"""A model as a nomogram: how far each value of each table pulls the odds of one class against the rest.

With two classes a row's pulls add up to its log odds. With more, each is the pull of that value alone.
"""

from dataclasses import dataclass

import numpy as np

from tallybayes.analysis.model.tables import strongest_tables, view_of
from tallybayes.analysis.numbers import scores_at, usual_values
from tallybayes.core.batch import Floats
from tallybayes.core.fitted import Fitted
from tallybayes.core.keys import Numeric, Row, Words, number
from tallybayes.core.scoring import Scorer, softmax

FARTHEST = float(np.log(1000))  # A stronger pull, such as a value that rules a class out, stands here.
_MOST_TICKS = 12
_MOST_JOINS = 3  # They are harder to read than single columns, and would crowd those out.
_CANDIDATES = 200  # Of the tables that are strongest over all classes.
_FLOOR = -1e6  # Stands for the log of 0, so that two of them can be subtracted.


@dataclass(frozen=True)
class Tick:
    label: str
    pull: float  # The log of the factor on the odds.
    rows: float


@dataclass(frozen=True)
class Axis:
    title: str
    columns: tuple[str, ...]
    ticks: list[Tick]
    low: float
    high: float
    words: bool  # Each tick is one word, and a row's pull is that of all its words.


@dataclass(frozen=True)
class Nomogram:
    favoured: int
    start: float  # The probability of the class before any pull.
    axes: list[Axis]  # Single columns and then joins, the strongest first.
    hidden: int  # Weaker tables that have no axis.
    scorer: Scorer  # Has one term for each axis.

    def stands(self, row: Row) -> list[float | None]:
        """The row's pull on each axis, or None where the row lacks one of the axis's columns."""
        added = self.scorer.row_contributions({name: row.get(name) for name in self.scorer.columns})
        pulls = log_odds_ratios(added, self.scorer.base, self.favoured).tolist()
        pairs = zip(self.axes, pulls, strict=True)
        return [pull if all(name in row for name in axis.columns) else None for axis, pull in pairs]


def nomogram_of(fitted: Fitted, favoured: int, most_axes: int = 12) -> Nomogram:
    spoken = strongest_tables(fitted)
    ranked = sorted(spoken[:_CANDIDATES], key=lambda index: -_strength(fitted, index, favoured))
    joins = [index for index in ranked[:most_axes] if fitted.terms[index].key.is_interaction][:_MOST_JOINS]
    singles = [index for index in ranked if not fitted.terms[index].key.is_interaction]
    shown = singles[: most_axes - len(joins)] + joins
    return Nomogram(
        favoured,
        float(softmax(fitted.base)[favoured]),
        [_axis(fitted, index, favoured) for index in shown],
        len(spoken) - len(shown),
        Scorer(fitted.base, [fitted.terms[index] for index in shown]),
    )


def log_odds_ratios(scores: Floats, base: Floats, favoured: int) -> Floats:
    """What each line of `scores[line, class]` adds to the log odds that `base` alone gives the class."""
    scores, rivals = scores.clip(_FLOOR), np.delete(base.clip(_FLOOR), favoured)
    rest = np.logaddexp.reduce(np.delete(scores, favoured, axis=1) + rivals, axis=1)
    pulls: Floats = scores[:, favoured] - rest + np.logaddexp.reduce(rivals)
    return pulls.clip(-FARTHEST, FARTHEST)


def _strength(fitted: Fitted, index: int, favoured: int) -> float:
    """With many classes, a table may be strong and yet say nothing about this one."""
    term, table = fitted.terms[index], fitted.counts[index]
    if len(fitted.base) == 2 or isinstance(term.key, Numeric):
        return float(fitted.spreads[index])
    pulls = log_odds_ratios(term.typical_scores(table), fitted.base, favoured)
    own, everyone = table.counts[:, favoured] / fitted.totals[favoured], table.counts.sum(axis=1)
    return float(np.sqrt((own + everyone / fitted.totals.sum()) @ pulls**2))


def _axis(fitted: Fitted, index: int, favoured: int) -> Axis:
    term, table = fitted.terms[index], fitted.counts[index]
    key = term.key
    if isinstance(key, Numeric):
        values = _rounded(usual_values(table, 9, 1.25), key.log)
        labels, scores, rows = list(map(number, values)), scores_at(term, values), [0.0] * len(values)
        unticked = scores_at(term, usual_values(table, 40, 1.75))
    else:
        lines = view_of(fitted, index, _MOST_TICKS * (3 if isinstance(key, Words) else 1)).lines
        labels, rows = [" & ".join(line.labels) for line in lines], [sum(line.counts) for line in lines]
        scores = np.array([line.scores for line in lines]).reshape(len(lines), len(fitted.base))
        first = key.FIRST if isinstance(key, Words) else 0
        unticked = term.typical_scores(table)[first:][table.counts[first:].any(axis=1)]
    pulls = log_odds_ratios(np.vstack([scores, unticked]), fitted.base, favoured).tolist()
    ticks = [Tick(*tick) for tick in zip(labels, pulls[: len(labels)], rows, strict=True)]
    low, high = min(pulls, default=0), max(pulls, default=0)
    return Axis(key.title, key.columns, ticks, low, high, isinstance(key, Words))


def _rounded(values: Floats, positive: bool) -> Floats:
    """To the first digit in which each differs from its neighbours."""
    if len(values) < 2:
        return values
    units = 10 ** np.floor(np.log10(np.gradient(values)))
    rounded: Floats = np.unique(np.round(values / units) * units + 0.0)
    return rounded[rounded > 0] if positive else rounded

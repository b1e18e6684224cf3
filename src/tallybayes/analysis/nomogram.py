"""A model as a nomogram: how far each value of each table pulls the odds of one class against the rest.

With two classes a row's pulls add up to its log odds. With more, each is the pull of that value alone.
"""

from dataclasses import dataclass

import numpy as np

from tallybayes.analysis.labels import number, title_of
from tallybayes.analysis.tables import view_of
from tallybayes.core.batch import Batch, Floats
from tallybayes.core.fitted import Fitted
from tallybayes.core.keys import Placer, Presence, Row
from tallybayes.core.scoring import Scorer, softmax
from tallybayes.core.tally import Table
from tallybayes.core.terms import Term

FARTHEST = float(np.log(1000))  # A stronger pull, such as a value that rules a class out, stands here.
_MOST_TICKS = 12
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


@dataclass(frozen=True)
class Nomogram:
    favoured: int
    start: float  # The probability of the class before any pull.
    axes: list[Axis]  # The strongest first.
    hidden: int  # Weaker tables that have no axis.
    scorer: Scorer  # Has one term for each axis.

    def stands(self, row: Row) -> list[float | None]:
        """The row's pull on each axis, or None where the row lacks one of the axis's columns."""
        added = self.scorer.row_contributions({name: row.get(name) for name in self.scorer.columns})
        pulls = pulls_of(added, self.scorer.base, self.favoured).tolist()
        pairs = zip(self.axes, pulls, strict=True)
        return [pull if all(name in row for name in axis.columns) else None for axis, pull in pairs]


def nomogram_of(fitted: Fitted, favoured: int, most_axes: int = 12) -> Nomogram:
    spoken = strongest_tables(fitted)
    shown = sorted(spoken[:_CANDIDATES], key=lambda index: -_strength(fitted, index, favoured))[:most_axes]
    return Nomogram(
        favoured,
        float(softmax(fitted.base)[favoured]),
        [_axis(fitted, index, favoured) for index in shown],
        len(spoken) - len(shown),
        Scorer(fitted.base, [fitted.terms[index] for index in shown]),
    )


def strongest_tables(fitted: Fitted) -> list[int]:
    """The indexes of the tables that say anything, the strongest first."""
    order = np.argsort(-fitted.spreads, kind="stable").tolist()
    return [index for index in order if not fitted.terms[index].is_silent]


def pulls_of(scores: Floats, base: Floats, favoured: int) -> Floats:
    """What each line of `scores[line, class]` adds to the log odds that `base` alone gives the class."""
    scores, rivals = scores.clip(_FLOOR), np.delete(base.clip(_FLOOR), favoured)
    rest = np.logaddexp.reduce(np.delete(scores, favoured, axis=1) + rivals, axis=1)
    pulls: Floats = scores[:, favoured] - rest + np.logaddexp.reduce(rivals)
    return pulls.clip(-FARTHEST, FARTHEST)


def usual_values(table: Table, points: int) -> Floats:
    """Evenly spaced numbers over the bulk of every class, for a table that keeps only sums."""
    key = table.key
    assert isinstance(key, Presence)
    weights, means, squares = table.moments()
    seen = weights > 0
    reach = 2.5 * np.sqrt(squares[seen] / weights[seen])
    values = np.linspace((means[seen] - reach).min(), (means[seen] + reach).max(), points)
    values = np.exp(values.clip(-230, 230)) if key.log else values if key.negative else values.clip(0)
    return np.unique(values if key.fractional else values.round())


def scores_at(term: Term, values: Floats) -> Floats:
    """What a term of one numeric column gives these numbers, as [number, class]."""
    batch = Batch(len(values), {term.key.columns[0]: values})
    return term.entries(Placer(batch)(term.key)).T


def _strength(fitted: Fitted, index: int, favoured: int) -> float:
    """With many classes, a table may be strong and yet say nothing about this one."""
    term, table = fitted.terms[index], fitted.counts.tables[index]
    if len(fitted.base) == 2 or isinstance(term.key, Presence):
        return float(fitted.spreads[index])
    pulls = pulls_of(term.typical_scores(table), fitted.base, favoured)
    own, everyone = table.counts[:, favoured] / fitted.totals[favoured], table.counts.sum(axis=1)
    return float(np.sqrt((own + everyone / fitted.totals.sum()) @ pulls**2))


def _axis(fitted: Fitted, index: int, favoured: int) -> Axis:
    term, table = fitted.terms[index], fitted.counts.tables[index]
    if isinstance(term.key, Presence):
        values = _rounded(usual_values(table, 9))
        labels, scores, rows = list(map(number, values)), scores_at(term, values), [0.0] * len(values)
    else:
        lines = view_of(fitted, index, _MOST_TICKS).lines
        labels, rows = [" × ".join(line.labels) for line in lines], [sum(line.counts) for line in lines]
        scores = np.array([line.scores for line in lines]).reshape(len(lines), len(fitted.base))
    pulls = pulls_of(scores, fitted.base, favoured)
    ticks = [Tick(*tick) for tick in zip(labels, pulls.tolist(), rows, strict=True)]
    if not isinstance(term.key, Presence):
        # The line also reaches the values that were pooled or got no tick.
        pulls = pulls_of(term.typical_scores(table)[table.counts.any(axis=1)], fitted.base, favoured)
    return Axis(title_of(term.key), term.key.columns, ticks, float(pulls.min()), float(pulls.max()))


def _rounded(values: Floats) -> Floats:
    """To the first digit in which each differs from its neighbours."""
    if len(values) < 2:
        return values
    units = 10 ** np.floor(np.log10(np.gradient(values)))
    rounded = np.round(values / units) * units
    return np.unique(np.where(values > 0, np.where(rounded > 0, rounded, values), rounded) + 0.0)

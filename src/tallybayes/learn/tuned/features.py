"""A table as a feature of the logistic fit, and as a term once it has its coefficient."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from tallybayes.core.batch import Floats
from tallybayes.core.keys import BLANK, Bins, Key, Levels, Text, Words
from tallybayes.core.plan import Plan
from tallybayes.core.scoring import softmax
from tallybayes.core.state import FeatureFit, Tuning
from tallybayes.core.tally import Table
from tallybayes.core.terms import Term, silent_term, table_term
from tallybayes.families import FAMILIES
from tallybayes.learn.text.cross_fitting import TextFit
from tallybayes.learn.tuned.leave_one_out import loo_features
from tallybayes.learn.tuned.sample import TuningSample
from tallybayes.learn.tuned.smoothing import SmoothedTable, select_smoothing, smoothed


@dataclass(frozen=True)
class Feature:
    """A table with its smoothed scores or, where the user named a family, that family's estimate."""

    table: Table
    estimate: SmoothedTable | Term
    text: TextFit | None = None

    @property
    def key(self) -> Key:
        return self.table.key

    @property
    def powers(self) -> int:
        """For a text: the sum over its words, that sum over the root of their number, and its n-grams."""
        return self.key.powers + isinstance(self.key, Text) if isinstance(self.key, Words) else 1

    @property
    def gain(self) -> float:
        """How much the table tells alone. A text, or a family that the user named, is always kept."""
        return self.estimate.gain if isinstance(self.estimate, SmoothedTable) and self.powers == 1 else np.inf

    def stands_out(self, among: int) -> bool:
        """Whether it tells more than the luckiest of so many tables of noise would."""
        return self.gain > math.log(among)

    @property
    def rank(self) -> tuple[float, tuple[str, ...]]:
        """For sorting, the best first, in an order that owes nothing to the order of the columns."""
        return -round(self.gain, 6), self.key.subject

    @cached_property
    def is_constant(self) -> bool:
        if isinstance(self.estimate, Term):
            return self.estimate.is_silent
        return len(np.flatnonzero(self.table.sizes)) < 2

    @cached_property
    def standardised(self) -> Floats | None:
        """For ordered bins, each slot's number in standard deviations. A blank stands at the mean."""
        sizes = self.table.sizes[1:]
        if not isinstance(self.key, Bins) or isinstance(self.estimate, Term) or np.count_nonzero(sizes) < 3:
            return None
        shares = sizes / sizes.sum()
        low, high = self.key.centres[np.searchsorted(np.cumsum(shares), [0.01, 0.99])]
        values = self.key.centres.clip(low, high) if high > low else self.key.centres
        values = (values - values[0]) / (values[-1] - values[0] or 1)
        values = values - shares @ values
        # Rounding keeps the last digits, which change with the units, out of all that follows.
        return np.concatenate([[0], (values / (np.sqrt(shares @ values**2) or 1) * 256).round() / 256])

    def fill(self, sample: TuningSample, out: Floats) -> None:
        """Fills `out[power, class, row]`. A family's few parameters need no leaving out."""
        if isinstance(self.estimate, SmoothedTable):
            loo_features(sample, self.estimate, out)
            if self.text:
                out[2] = self.text.held_out
        else:
            scores = self.estimate.scores(sample.placed(self.key), sample.size)
            out[0] = (scores - scores.max(axis=0)).clip(-50)

    def record(self, coefficients: Floats, slopes: Floats | None) -> FeatureFit:
        one = self.estimate
        strength, bandwidth = (
            (one.prior_strength, one.bandwidth) if isinstance(one, SmoothedTable) else (1, 0)
        )
        return FeatureFit(strength, bandwidth, tuple(coefficients.tolist()), slopes)

    def term(self, fit: FeatureFit, shares: Floats) -> tuple[Term, Floats]:
        """The term with its coefficient, and what it moves from its own scores to the base."""
        moved: Floats = np.zeros(len(shares))
        if isinstance(one := self.estimate, Term):
            return Term(self.key, one.coefficients * fit.coefficients[0], one.centres), moved
        scores = np.multiply.outer(fit.coefficients[:2], one.scores * (not self.is_constant))
        if fit.slopes is not None and self.standardised is not None:
            scores[0], moved = self._as_ratios(scores[0] + np.outer(self.standardised, fit.slopes), shares)
        counts = self.table.counts if self.key.is_interaction else None
        ngrams = replace(self.text.ngrams, weight=round(fit.coefficients[2], 6)) if self.text else None
        # Six places change no probability that anyone reads, and halve the model file.
        return Term(self.key, scores.round(6) + 0.0, counts=counts, ngrams=ngrams), moved

    def _as_ratios(self, scores: Floats, shares: Floats) -> tuple[Floats, Floats]:
        """Scores shifted to be log likelihood ratios, so that a cell which adds nothing is neutral."""
        sizes = self.table.sizes
        moved = np.zeros(len(shares))
        for _ in range(4):
            probabilities = softmax((scores - moved + np.log(shares)).T)
            moved += np.log((probabilities @ sizes / sizes.sum()).clip(1e-300) / shares)
        scores = scores - moved
        scores -= np.logaddexp.reduce(scores + np.log(shares), axis=1, keepdims=True)
        if not sizes[0]:
            scores[0] = 0
        return scores, moved

    def alone(self) -> Term:
        """The term as it would be were this the only column."""
        one = self.estimate
        return table_term(self.key, one.scores) if isinstance(one, SmoothedTable) else one


def select_features(
    tables: Sequence[Table], plan: Plan, sample: TuningSample, comparisons: int
) -> list[Feature]:
    """With the smoothing that suits each table."""

    def selected(table: Table) -> Feature:
        folds = None if sample.folds is None else (one for _, one in sample.fold_counts(table.key))
        return Feature(table, select_smoothing(_in_units(table, sample.units), comparisons, folds))

    return [_unsmoothed(table, plan) or selected(table) for table in tables]


def with_texts(features: Sequence[Feature], texts: Mapping[str, TextFit]) -> list[Feature]:
    """A text that has no fit says nothing."""

    def joined(one: Feature) -> Feature:
        text = texts.get(one.key.columns[0])
        return Feature(one.table, one.estimate if text else silent_term(one.table), text)

    return [joined(one) if isinstance(one.key, Text) else one for one in features]


def saved_features(tables: Sequence[Table], plan: Plan, tuning: Tuning) -> list[Feature]:
    """With the smoothing that was chosen before."""
    return [
        _unsmoothed(table, plan)
        or Feature(table, smoothed(_in_units(table, tuning.units), fit.prior_strength, fit.bandwidth))
        for table, fit in zip(tables, tuning.features, strict=True)
    ]


def _in_units(table: Table, units: Floats) -> Table:
    return table if (units == 1).all() else Table(table.key, table.counts / units)


def _unsmoothed(table: Table, plan: Plan) -> Feature | None:
    if plan.group and table.key.columns == (plan.group.name,):
        # The fit is for new groups, of which this column says nothing.
        key, counts = Levels(plan.group.name), table.counts
        table = Table(key, np.array([counts[BLANK], counts[BLANK + 1 :].sum(axis=0)]))
        return Feature(table, silent_term(table))
    family = FAMILIES[plan.kinds[table.key.columns[0]]]
    is_smoothed = family.tunable or table.key.is_interaction
    return None if is_smoothed else Feature(table, family.estimate(table, plan.settings))

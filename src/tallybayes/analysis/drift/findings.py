"""Comparing a source's rows with a model's training rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tallybayes.analysis.drift.counts import ALL, FLAGGED, DriftCounter
from tallybayes.analysis.drift.effects import Effect, can_restore, effect_of, restored
from tallybayes.analysis.drift.reference import Reference, of_bins, references_of
from tallybayes.analysis.drift.samples import bounded_sample, shifts_in
from tallybayes.analysis.drift.shifts import Tables, beyond_share, expected_sizes, main_change, psi, shift_of
from tallybayes.analysis.grouping import Grouping
from tallybayes.analysis.model.summary import importances
from tallybayes.analysis.notes import issue_notes
from tallybayes.analysis.predictions.decisions import Decision
from tallybayes.core.baseline import SCORE, row_scores
from tallybayes.core.batch import Batch, Floats
from tallybayes.core.counting import Labelled
from tallybayes.core.errors import TallybayesError
from tallybayes.core.fitted import Fitted
from tallybayes.core.keys import BLANK, OTHER
from tallybayes.core.plan import Label
from tallybayes.core.progress import Progress
from tallybayes.core.tally import Table, Tally
from tallybayes.families.binned import histogram_of
from tallybayes.sources import Rows

_MOST_EFFECTS = 30  # Each scores the sample once more.
_ESTIMATED = (
    "The model holds no record of its training scores, so the scores are compared with those that these rows "
    "would get with the shifted columns as in training. A model that is trained anew has the record."
)


@dataclass(frozen=True)
class DriftLine:
    label: str
    training: float  # The share of the rows.
    now: float


@dataclass(frozen=True)
class ColumnDrift:
    """Its figures other than `psi` are shares of the rows."""

    name: str
    psi: float
    shifted: bool
    blank: float
    training_blank: float
    unseen: float | None  # Of a category.
    beyond: float | None  # Of a number or date whose range in training is known.
    change: str | None  # Of a column that has shifted: what changed most,
    effect: Effect | None  # and what that does to the predictions.
    lines: list[DriftLine]


@dataclass(frozen=True)
class GroupDrift:
    group: str
    rows: float
    shifted: list[str]
    score_psi: float | None
    flagged: float | None
    psi: dict[str, float]


@dataclass(frozen=True)
class DriftFindings:
    rows: int
    training_rows: int
    shifted: list[str]
    columns: list[ColumnDrift]  # The most harmful first.
    score_psi: float | None
    positive: Label | None
    flagged: float | None  # The share of the rows that get the positive class.
    effect: Effect | None  # Of all the shifts together.
    by: str | None
    groups: list[GroupDrift]
    notes: list[str]


class DriftCheck:
    def __init__(self, fitted: Fitted, decision: Decision, rows: Rows, weight: str | None) -> None:
        self._fitted, self._decision, self._rows, self._weight = fitted, decision, rows, weight
        self._references = [one for one in references_of(fitted) if one.column in rows.column_of]
        self._sample = bounded_sample(fitted, rows, weight)
        self._probabilities = fitted.scorer.score(self._sample.batch).probabilities
        scores = fitted.baseline.scores
        self._scores = of_bins(scores) if scores else self._estimated_scores()

    def findings(self, grouping: Grouping | None, progress: Progress | None) -> DriftFindings:
        fitted, references, positive = self._fitted, self._references, self._decision.positive
        keys = [key for one in references for key in one.keys]
        keys += [FLAGGED, *([self._scores.key] if self._scores else [])]
        counter = DriftCounter(keys, fitted.scorer, self._decision, self._weight, grouping)
        tally, issues = self._rows.reduce(counter.step, counter.combine, progress)
        if not tally.rows:
            raise TallybayesError(f"{self._rows.source.name} has no rows to compare with training's.")
        total = _tables_of(tally, tally.classes)
        whole = self._group(total, ALL, tally.rows, len(references))
        shares = importances(fitted)
        shifted = [one for one in references if one.column in whole.shifted]
        shifted.sort(key=lambda one: -shares[one.column])
        effects = {one.column: self._effect([one]) for one in shifted[:_MOST_EFFECTS]}
        columns = [_column(one, total, whole, effects.get(one.column)) for one in references]
        columns.sort(key=lambda one: (not one.shifted, -(one.effect.moved if one.effect else 0), -one.psi))
        is_estimated = self._scores and not fitted.baseline.scores
        return DriftFindings(
            rows=tally.rows,
            training_rows=fitted.tally.rows,
            shifted=[one.name for one in columns if one.shifted],
            columns=columns,
            score_psi=whole.score_psi,
            positive=None if positive is None else fitted.labels[positive],
            flagged=whole.flagged,
            effect=self._effect(shifted) if shifted else None,
            by=grouping.column if grouping else None,
            groups=list(self._groups(tally, grouping)) if grouping else [],
            notes=[
                *self._rows.source.notes,
                *issue_notes(issues, fitted.plan),
                *[_ESTIMATED] * bool(is_estimated),
            ],
        )

    def _groups(self, tally: Tally, grouping: Grouping) -> Iterator[GroupDrift]:
        sizes = dict(zip(tally.classes, tally.totals.tolist(), strict=True))
        groups = grouping.merged(sizes)
        for name, spellings in groups.items():
            rows = tally.rows * sum(sizes[one] for one in spellings) / tally.totals.sum()
            tests = len(self._references) * len(groups)
            yield self._group(_tables_of(tally, spellings), name, rows, tests, grouping.column)

    def _group(self, tables: Tables, name: str, rows: float, tests: int, by: str = "") -> GroupDrift:
        """Within a group, the column that makes the groups has one value, which is no shift."""
        flagged = tables[FLAGGED].sizes
        shifts = {
            one.column: shift_of(one, self._fitted, tables, rows)
            for one in self._references
            if one.column != by
        }
        shifted = [column for column, shift in shifts.items() if shift.is_real(tests)]
        return GroupDrift(
            name,
            int(total) if (total := float(flagged.sum())).is_integer() else total,
            sorted(shifted, key=lambda column: -shifts[column].size),
            psi(self._scores.sizes, tables[self._scores.key].sizes) if self._scores else None,
            None if self._decision.positive is None else float(flagged[-1] / total),
            {column: shift.psi for column, shift in shifts.items()},
        )

    def _restored(self, shifted: Sequence[Reference]) -> Batch | None:
        used = [one for one in shifted if one.column in self._fitted.scorer.columns]
        batch = self._sample.batch
        return restored(batch, used) if batch.size and all(map(can_restore, used)) else None

    def _effect(self, shifted: Sequence[Reference]) -> Effect | None:
        if (batch := self._restored(shifted)) is None:
            return None
        otherwise = self._fitted.scorer.score(batch).probabilities
        return effect_of(self._probabilities, otherwise, self._decision, self._sample.weights)

    def _estimated_scores(self) -> Reference | None:
        found, _ = shifts_in(self._fitted, self._references, self._sample)
        batch = self._restored([one for one, shift in found if shift.is_real(len(found))])
        if batch is None:
            return None
        scores = Batch(batch.size, {SCORE: row_scores(self._fitted.scorer.score(batch).scores)})
        return of_bins(histogram_of(SCORE, Labelled(scores, (ALL,), self._sample.y, self._sample.weights)))


def _tables_of(tally: Tally, spellings: Sequence[str]) -> Tables:
    """With only these groups, by key."""
    places = [tally.classes.index(one) for one in spellings]

    def of_groups(sums: Floats | None) -> Floats | None:
        return None if sums is None else sums[places]

    return {
        one.key: Table(one.key, one.counts[:, places], of_groups(one.means), of_groups(one.squares))
        for one in tally.tables
    }


def _column(reference: Reference, tables: Tables, whole: GroupDrift, effect: Effect | None) -> ColumnDrift:
    name, now = reference.column, tables[reference.key].sizes
    before = expected_sizes(reference, now)
    before, now = (before / before.sum()).tolist(), (now / now.sum()).tolist()
    return ColumnDrift(
        name,
        whole.psi[name],
        name in whole.shifted,
        now[BLANK],
        before[BLANK],
        now[OTHER] if reference.key.reads == "level" else None,
        beyond_share(reference, tables),
        main_change(reference, tables) if name in whole.shifted else None,
        effect,
        [
            DriftLine(reference.label(slot), *shares)
            for slot, shares in enumerate(zip(before, now, strict=True))
            if any(shares)
        ],
    )

"""The witnesses whose weights are being fitted, as the matrices that the fit needs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tallybayes.core.batch import Flags, Floats
from tallybayes.core.fitted import Tuned, Tuning
from tallybayes.learn import weights
from tallybayes.learn.practice import Practice
from tallybayes.learn.weights import JOINED, SINGLE, Problem, Weights
from tallybayes.learn.witnesses import Witness

FEATURE_CELLS = 64_000_000  # Features × classes × rows, in float32.
MOST_SEATS = 100
_MOST_SEATS_ON_MERIT = 300
# Weights suit the tables that they were fitted on, and tables sharpen as they fill. So in an update, earlier
# weights count for no more than this many rows, or twice the update's.
_MEMORY_ROWS = 5_000


class Panel:
    """Feature 0 is the sum of all single tables, which gives them a shared weight. Seated ones add their own.

    In an update, feature 0 is the sum of the tables without a seat, at the weights that they had.
    """

    def __init__(
        self, rows: Practice, witnesses: Sequence[Witness], earlier: Tuning | None, room: int
    ) -> None:
        self.rows, self.given = rows, list(witnesses)
        self.added: list[Witness] = []  # Joins, whose features follow those of the seats.
        affordable = FEATURE_CELLS // (rows.classes * rows.size)
        seated = _seated(witnesses, max(affordable, 10))
        self._seats = [(index, power) for index in seated for power in range(witnesses[index].powers)]
        self._pooled = _pooled_weights(witnesses, set(seated), earlier)
        self.room = max(min(room, affordable - len(self._seats)), 0)
        # Pages that no join fills are never touched, so they cost no memory.
        self._evidence = np.empty((1 + len(self._seats) + self.room, rows.classes, rows.size), np.float32)
        self._fill()
        lines = [(index, line) for index in seated if (line := witnesses[index].line) is not None]
        self._sloped = [index for index, _ in lines[:MOST_SEATS]]
        self._numbers = np.ones((1 + len(self._sloped), rows.size), np.float32)
        for numbers, (index, line) in zip(self._numbers[1:], lines, strict=False):
            numbers[:] = line.take(rows.placed(witnesses[index].key).slots)
        self._centres = self._weights_so_far(earlier)
        fresh = float(rows.weights.sum())
        self._share = fresh / (fresh + min(earlier.rows, max(_MEMORY_ROWS, 2 * fresh))) if earlier else 1.0
        start = self._centres.weights.copy()
        start[0] = 1 if earlier else min(0.5, 2 / len(witnesses))
        self.solution = weights.fit(self.problem, replace(self._centres, weights=start))

    def _fill(self) -> None:
        line_of = {index: line for line, (index, power) in enumerate(self._seats, 1) if power == 0}
        spare = np.empty((2, *self._evidence.shape[1:]), np.float32)
        self._evidence[0] = 0
        for index in sorted(range(len(self.given)), key=lambda index: self.given[index].key.columns):
            if self.given[index].is_constant:
                continue
            out = self._evidence[line_of[index] :] if index in line_of else spare
            self.given[index].fill(self.rows, out)
            for feature, share in zip(out, self._pooled[index], strict=False):
                if share:
                    self._evidence[0] += feature if share == 1 else feature * np.float32(share)

    def _weights_so_far(self, earlier: Tuning | None) -> Weights:
        """What the fit is pulled toward: zero, unless this is an update."""
        centres = Weights(np.zeros(1 + len(self._seats)), np.zeros((self.rows.classes, len(self._numbers))))
        if earlier:
            centres.weights[:] = [1, *(earlier.tables[index].weights[power] for index, power in self._seats)]
            centres.slopes[:, 0] = earlier.biases
            for line, index in enumerate(self._sloped, 1):
                slopes = earlier.tables[index].slopes
                centres.slopes[:, line] = 0 if slopes is None else slopes
        return centres

    @property
    def problem(self) -> Problem:
        joined = [False, *(self.given[index].is_join for index, _ in self._seats), *[True] * len(self.added)]
        centres = np.concatenate([self._centres.weights, np.zeros(len(self.added))])
        groups = np.where(joined, JOINED, SINGLE)
        evidence = self._evidence[: len(groups)]
        return Problem(self.rows, evidence, groups, self._numbers, centres, self._centres.slopes, self._share)

    @property
    def added_weights(self) -> Floats:
        return self.solution.weights.weights[1 + len(self._seats) :]

    def added_worth(self) -> Floats:
        """About how much the loss would rise without each added join."""
        worth: Floats = self.added_weights**2 / self.solution.doubts[1 + len(self._seats) :] / 2
        return worth / self._share**2

    def reseat(self, kept: Flags, joins: Sequence[Witness], start: Floats | None = None) -> None:
        """Keeps some of the added joins, adds more at the weights `start`, and fits again."""
        first, current = 1 + len(self._seats), self.solution.weights
        start = np.zeros(len(joins)) if start is None else start
        values = np.concatenate([current.weights[:first], self.added_weights[kept], start])
        for line, old_line in enumerate(np.flatnonzero(kept) + first, first):
            if line != old_line:
                self._evidence[line] = self._evidence[old_line]
        self.added = [witness for witness, stays in zip(self.added, kept, strict=True) if stays]
        for witness in joins:
            witness.fill(self.rows, self._evidence[first + len(self.added) :])
            self.added.append(witness)
        self.solution = weights.fit(self.problem, replace(current, weights=values))

    def records(self) -> tuple[Tuned, ...]:
        """What was learned for each of the given witnesses, and then for the added ones."""
        fitted = self.solution.weights
        totals = [pooled * fitted.weights[0] for pooled in self._pooled] + list(self.added_weights[:, None])
        for (index, power), weight in zip(self._seats, fitted.weights[1:], strict=False):
            totals[index][power] += weight
        slopes = dict(zip(self._sloped, fitted.slopes.T[1:], strict=True))
        return tuple(one.record(totals[at], slopes.get(at)) for at, one in enumerate(self.given + self.added))

    def overlap(self) -> tuple[tuple[int, ...], Floats]:
        """The strongest tables that can speak alone, and the covariance of their evidence within classes."""
        lines = [line for line, (index, _) in enumerate(self._seats) if self.given[index].speaks_alone]
        lines = lines[:MOST_SEATS]
        rows = self.rows
        drawn, odds = rows.thinned(rows.weights, max(50_000 // rows.classes, 200))
        y, sizes = rows.y[drawn], rows.weights[drawn] / odds
        evidence = self._evidence[1 : 1 + len(self._seats)].take(drawn, axis=2)[lines]
        evidence -= evidence.mean(axis=1, keepdims=True)
        for index in np.unique(y):
            members = np.flatnonzero(y == index)
            evidence[:, :, members] -= np.average(evidence[:, :, members], 2, sizes[members], keepdims=True)
        evidence *= np.sqrt(sizes / sizes.sum())
        flat = evidence.reshape(len(lines), rows.classes * len(drawn))
        return tuple(self._seats[line][0] for line in lines), (flat @ flat.T).astype(float).round(6)


def _seated(witnesses: Sequence[Witness], affordable: int) -> list[int]:
    """The witnesses that get weights of their own, best first.

    In a wide table only the clearly useful columns do: to pick the luckiest of the rest would flatter them.
    """
    ranked = [index for index, witness in enumerate(witnesses) if not witness.is_constant]
    ranked.sort(key=lambda index: witnesses[index].rank)
    singles = [index for index in ranked if not witnesses[index].is_join]
    if len(singles) > MOST_SEATS:
        singles = [index for index in singles if witnesses[index].stands_out(among=len(witnesses))]
    return singles[: min(_MOST_SEATS_ON_MERIT, affordable)] + [
        one for one in ranked if witnesses[one].is_join
    ]


def _pooled_weights(witnesses: Sequence[Witness], seated: set[int], earlier: Tuning | None) -> list[Floats]:
    """How much of each witness's features goes into feature 0."""
    if earlier:
        return [np.array(tuned.weights) * (index not in seated) for index, tuned in enumerate(earlier.tables)]
    return [np.full(one.powers, float(one.powers == 1 and not one.is_constant)) for one in witnesses]

"""The witnesses whose weights are being fitted, as the matrices that the fit needs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tallybayes.core.batch import Flags, Floats
from tallybayes.core.fitted import Tuned, Tuning
from tallybayes.core.keys import Join
from tallybayes.learn import weights
from tallybayes.learn.practice import Practice
from tallybayes.learn.weights import JOINED, SINGLE, Problem, Weights
from tallybayes.learn.witnesses import Witness

FEATURE_CELLS = 64_000_000  # Features × classes × rows, in float32.
MOST_SEATS = 100
_MOST_SEATS_ON_MERIT = 300


class Panel:
    """Feature 0 is the sum of all single tables, so they share a weight. Those with a seat add their own.

    In a wide table only the clearly useful columns get a seat: picking the luckiest would flatter them.
    """

    def __init__(
        self, rows: Practice, witnesses: Sequence[Witness], earlier: Tuning | None, room: int
    ) -> None:
        self.rows, self.witnesses, self._earlier = rows, list(witnesses), earlier
        cells = rows.classes * rows.size
        seated = _seated(witnesses, max(FEATURE_CELLS // cells, 10), earlier)
        self._sloped = [index for index in seated if witnesses[index].line is not None][:MOST_SEATS]
        self._seats = [(index, power) for index in seated for power in range(witnesses[index].powers)]
        self.room = max(min(room, FEATURE_CELLS // cells - len(self._seats)), 0)
        # Pages that no join fills are never touched, so they cost no memory.
        self._evidence = np.empty((1 + len(self._seats) + self.room, rows.classes, rows.size), np.float32)
        self._fill(set(seated))
        self._numbers = np.ones((1 + len(self._sloped), rows.size), np.float32)
        for line, index in zip(self._numbers[1:], self._sloped, strict=True):
            line[:] = witnesses[index].line[rows.placer(witnesses[index].key).slots]  # type: ignore[index]
        self._centres = self._earlier_weights()
        start = self._centres.weights.copy()
        start[0] = 1 if earlier else min(0.5, 2 / len(witnesses))
        self.solution = weights.fit(self.problem, replace(self._centres, weights=start))

    def _pooled_weights(self, index: int) -> tuple[float, ...]:
        """How much of each of a witness's features goes into feature 0."""
        witness = self.witnesses[index]
        if self._earlier and index < len(self._earlier.tables):
            return (0.0,) * witness.powers if index in self._seated else self._earlier.tables[index].weights
        return (
            float(not isinstance(witness.key, Join) and not witness.is_constant and witness.powers == 1),
            0.0,
        )[: witness.powers]

    def _fill(self, seated: set[int]) -> None:
        self._seated = seated
        line_of = {seat: line for line, seat in enumerate(self._seats, 1)}
        spare = np.empty((2, *self._evidence.shape[1:]), np.float32)
        self._evidence[0] = 0
        for index, witness in enumerate(self.witnesses):
            if not witness.is_constant:
                out = self._evidence[line_of[index, 0] :] if index in seated else spare
                witness.fill(self.rows, out)
                for feature, share in zip(out, self._pooled_weights(index), strict=False):
                    if share:
                        self._evidence[0] += feature if share == 1 else feature * np.float32(share)

    def _earlier_weights(self) -> Weights:
        """What the fit is pulled toward: nothing, or in an update the weights so far."""
        centres = Weights(np.zeros(1 + len(self._seats)), np.zeros((self.rows.classes, len(self._numbers))))
        if self._earlier:
            tables = self._earlier.tables
            centres.weights[:] = [1, *(tables[index].weights[power] for index, power in self._seats)]
            centres.slopes[:, 0] = self._earlier.biases
            for line, index in enumerate(self._sloped, 1):
                centres.slopes[:, line] = 0 if tables[index].slopes is None else tables[index].slopes
        return centres

    @property
    def problem(self) -> Problem:
        joined = [isinstance(self.witnesses[index].key, Join) for index, _ in self._seats]
        groups = np.where([False, *joined], JOINED, SINGLE)
        centres = np.concatenate([self._centres.weights, np.zeros(len(groups) - len(self._centres.weights))])
        return Problem(
            self.rows, self._evidence[: len(groups)], groups, self._numbers, centres, self._centres.slopes
        )

    @property
    def _first_added(self) -> int:
        return len(self._centres.weights)

    @property
    def added(self) -> list[Witness]:
        """The joins that were added here, in the order of their features."""
        return [self.witnesses[index] for index, _ in self._seats[self._first_added - 1 :]]

    def added_worth(self) -> Floats:
        """About how much the loss would rise without each of them."""
        first = self._first_added
        return self.solution.weights.weights[first:] ** 2 / self.solution.doubts[first:] / 2

    def reseat(self, kept: Flags, joins: Sequence[Witness], start: Floats | None = None) -> None:
        """Keeps some of the added joins, adds those of `joins` that lean the right way, and fits again."""
        first, current = self._first_added, self.solution.weights
        staying = [witness for witness, stays in zip(self.added, kept, strict=True) if stays]
        for line, old_line in enumerate(np.flatnonzero(kept) + first, first):
            if line != old_line:
                self._evidence[line] = self._evidence[old_line]
        values = [*current.weights[:first], *current.weights[first:][kept]]
        for position, witness in enumerate(joins):
            witness.fill(self.rows, self._evidence[len(values) :])
            staying.append(witness)
            values.append(0.0 if start is None else start[position])
        known = len(self.witnesses) - len(kept)
        self.witnesses[known:] = staying
        self._seats[first - 1 :] = [(index, 0) for index in range(known, len(self.witnesses))]
        self.solution = weights.fit(self.problem, replace(current, weights=np.array(values)))

    def records(self) -> tuple[Tuned, ...]:
        """What was learned for each witness."""
        fitted = self.solution.weights
        totals = [
            np.array(self._pooled_weights(index)) * fitted.weights[0] for index in range(len(self.witnesses))
        ]
        for (index, power), weight in zip(self._seats, fitted.weights[1:], strict=True):
            totals[index][power] += weight
        slopes = dict(zip(self._sloped, fitted.slopes.T[1:], strict=True))
        return tuple(
            witness.record(totals[index], slopes.get(index)) for index, witness in enumerate(self.witnesses)
        )

    def overlap(self) -> tuple[tuple[int, ...], Floats]:
        """The strongest single tables, and the covariance of their evidence within classes."""
        seats = [
            (line, index)
            for line, (index, _) in enumerate(self._seats, 1)
            if self.witnesses[index].powers == 1 and not isinstance(self.witnesses[index].key, Join)
        ][:MOST_SEATS]
        rows = self.rows
        drawn, odds = rows.thinned(rows.weights, max(50_000 // rows.classes, 200))
        y, weights = rows.y[drawn], rows.weights[drawn] / odds
        evidence = self._evidence[: 1 + len(self._seats), :, drawn][[line for line, _ in seats]]
        evidence -= evidence.mean(axis=1, keepdims=True)
        members = (y[:, None] == np.unique(y)).astype(np.float32)
        shares = members * (weights / np.bincount(y, weights)[y]).astype(np.float32)[:, None]
        evidence -= evidence @ shares @ members.T
        flat = (evidence * np.sqrt(weights / weights.sum()).astype(np.float32)).reshape(
            len(seats), evidence[:1].size
        )
        return tuple(index for _, index in seats), (flat @ flat.T).astype(float).round(6)


def _seated(witnesses: Sequence[Witness], affordable: int, earlier: Tuning | None) -> list[int]:
    """The witnesses that get weights of their own, best first."""
    ranked = [index for index, witness in enumerate(witnesses) if not witness.is_constant]
    ranked.sort(key=lambda index: (-round(witnesses[index].gain, 6), witnesses[index].key.columns))
    joins = [index for index in ranked if isinstance(witnesses[index].key, Join)]
    singles = [index for index in ranked if not isinstance(witnesses[index].key, Join)]
    if len(singles) > MOST_SEATS:
        luck = np.log(len(singles)) - 2
        singles = [index for index in singles if witnesses[index].gain > luck or witnesses[index].powers > 1]
    return singles[: min(_MOST_SEATS_ON_MERIT, affordable)] + joins

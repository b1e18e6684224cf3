"""A column's fine slots as ordered codes, so that a range and a group of levels are each a set of codes.

A set is a bit mask. Code 0 is the blank, and the last code holds what training never saw.
"""

from collections.abc import Iterable, Sequence
from functools import cache, cached_property, reduce
from operator import or_

import numpy as np
from msgspec.structs import replace
from numpy.lib.stride_tricks import sliding_window_view

from tallybayes.core.batch import Flags, Floats, Ints
from tallybayes.core.keys import BLANK, OTHER, Bins, Groups, Levels, Part
from tallybayes.core.keys.bins import equal_cuts
from tallybayes.families.rounding import roundest
from tallybayes.learn.short.hyperparameters import HYPER
from tallybayes.learn.tuned.hyperparameters import HYPER as TUNED

BLANKS = 1 << BLANK
_NEIGHBOURS = 4  # On each side of an edge: those that its roundness is compared with.


class Variable:
    def __init__(self, key: Part, codes: Ints, sizes: Floats) -> None:
        """`codes` and `sizes` are by the slots of the fine key."""
        self.key, self.codes = key, codes
        self.size = int(codes.max(initial=0)) + 1 if isinstance(key, Bins) else int(codes[OTHER])
        self.sizes = np.bincount(codes, sizes, self.size + 1)
        self.values = (1 << self.size) - 2  # The set of all the codes that stand for values.
        self.is_plain = isinstance(key, Bins) or len(key.names) <= 2 * HYPER.most_named_levels
        self.has_blanks = bool(self.sizes[BLANK] >= TUNED.fewest_blanks)
        # The search asks about the same sets again and again.
        self.mask, self.contrast, self.is_readable = (
            cache(self._mask),
            cache(self._contrast),
            cache(self._is_readable),
        )
        self.comparisons, self.edge_cost = cache(self._comparisons), cache(self._edge_cost)

    def _mask(self, codes: int) -> Flags:
        """For each code, whether it is in the set."""
        packed = np.frombuffer(codes.to_bytes(self.size // 8 + 1, "little"), np.uint8)
        return np.unpackbits(packed, count=self.size + 1, bitorder="little").view(bool)

    def step(self, code: int) -> int:
        """The set of this code and all above it."""
        return self.values >> code << code

    def direction(self, codes: int) -> int:
        """1 for a step, -1 for all that lies below one, and 0 for any other set."""
        return int(codes == self.step(lowest(codes))) - int(codes > 1 and not codes & (codes + 2))

    def _borders(self, codes: int) -> int:
        """The codes of a number that lie in the set while the one below does not, or the reverse."""
        return (codes ^ codes << 1) & self.step(2) if codes != BLANKS and isinstance(self.key, Bins) else 0

    def _comparisons(self, codes: int) -> int:
        """How many it takes to say the set."""
        return max(self._borders(codes).bit_count(), 1)

    def _edge_cost(self, codes: int) -> float:
        cost, borders = 0.0, self._borders(codes)
        while borders:
            cost += self.edge_costs.item(lowest(borders))
            borders &= borders - 1
        return cost

    def _contrast(self, codes: int) -> Floats:
        """What a line adds for each code. The mean is 0, and so is a blank or unseen value."""
        mask, known = self.mask(codes), self.mask(self.values)
        if codes == BLANKS:
            return mask.astype(np.float32)
        return np.array(mask - known * (self.sizes @ mask / (self.sizes @ known + 1e-300)), np.float32)

    def partition(self, sets: Iterable[int]) -> Ints:
        """For each code of a value, the number of its part when these sets cut them."""
        if isinstance(self.key, Bins):
            return np.cumsum(self.mask(reduce(or_, map(self._borders, sets), 0))[1 : self.size])
        signatures = [0] * (self.size - 1)
        for codes in sets:
            signatures = [2 * one + (codes >> code & 1) for code, one in enumerate(signatures, 1)]
        numbers: dict[int, int] = {}
        return np.array([numbers.setdefault(one, len(numbers)) for one in signatures], np.intp)

    def pooled(self, parts: Ints) -> tuple[Part, Ints]:
        """The key with a slot for each part of a partition, and a code that lies in each of its slots."""
        members = np.unique(parts, return_index=True)[1] + 1
        key = self.key
        if isinstance(key, Bins):
            edges = [key.edges[slot - 2] for slot in np.searchsorted(self.codes, members[1:])]
            return replace(key, edges=tuple(edges)), np.concatenate([[BLANK], members])
        groups = parts.take(self.codes[key.FIRST :] - 1, mode="clip").tolist()
        grouped = Groups(key.column, key.names, key.aliases, tuple(groups))
        return grouped, np.concatenate([[BLANK, self.size], members])

    @cached_property
    def edge_costs(self) -> Floats:
        """For each code, how unround a step there is: 0 if no nearby edge is rounder, and at most 1."""
        costs = np.zeros(self.size)
        if isinstance(self.key, Bins) and self.size == self.key.size > 2 * HYPER.rule_edges + 2:
            edges = np.array(self.key.edges)
            steps = roundest(edges, edges + abs(edges) * 1e-14, self.key.measure)[1]
            nearby = sliding_window_view(np.pad(steps, _NEIGHBOURS), 2 * _NEIGHBOURS + 1)
            rounder = (nearby > steps[:, None] * 1.01).sum(axis=1)
            costs[2:] = np.minimum(rounder / 3, 1)
        return costs

    @cached_property
    def _level_counts(self) -> Ints:
        return np.bincount(self.codes[Levels.FIRST :], minlength=self.size + 1)

    def _is_readable(self, codes: int) -> bool:
        """Whether a rule can say the set in a few words."""
        if isinstance(self.key, Bins):
            return self.comparisons(codes) <= (1 if codes & 2 else 2)
        if self.is_plain:
            return True
        named = int(self._level_counts @ self.mask(codes))
        return min(named, len(self.key.names) - named) <= HYPER.most_named_levels

    @cached_property
    def conditions(self) -> list[int]:
        """The sets that rules are tried with: a few round steps, the commonest levels, and the blank."""
        used = np.flatnonzero(self.sizes[1 : self.size]) + 1
        cuts = used[1:]
        if len(used) > 2 * HYPER.rule_edges:
            # The arc puts more of them in the tails, where sharp rules tend to lie.
            below = np.cumsum(self.sizes[used])[:-1] / self.sizes[used].sum()
            stretch, place = np.divmod(np.arccos((1 - 2 * below).clip(-1, 1)) / np.pi * HYPER.rule_edges, 1)
            order = np.lexsort((abs(place - 0.5).round(9), self.edge_costs[cuts], stretch))
            cuts = cuts[order[np.diff(stretch[order], prepend=-1) > 0]]
        sets = [self.step(code) for code in cuts.tolist()]
        if isinstance(self.key, Levels):
            commonest = used[1:-1][np.argsort(-self.sizes[used[1:-1]], kind="stable")]
            sets += [1 << code for code in commonest[: HYPER.rule_levels].tolist()]
        return [*filter(self.is_readable, sets), *[BLANKS] * (self.has_blanks and len(used) > 0)]


def lowest(codes: int) -> int:
    return (codes & -codes).bit_length() - 1


def is_amount(key: Part) -> bool:
    """Whether its slots are ranges of a number or of time itself, and not of a month or a length."""
    return isinstance(key, Bins) and key.measure in ("value", "time")


def number_variable(key: Bins, scores: Floats, sizes: Floats, cuts: Sequence[float] = ()) -> Variable:
    """A code for each bin, or for each range of the `cuts`."""
    if not cuts and key.measure in ("time", "month"):
        # Where the teacher has pooled days into periods, the labels would bring back each day's luck.
        changes = np.diff(scores[1:].round(9), axis=0).any(axis=1)
        return Variable(key, np.r_[BLANK, 1, changes].cumsum(), sizes)
    return Variable(key, (replace(key, edges=tuple(cuts)) if cuts else key).slots_for(key), sizes)


def level_variable(key: Levels, scores: Floats, sizes: Floats, most: int, rare: float = 0) -> Variable:
    """Levels in the order of their scores, in about `most` codes. Those under `rare` rows go as one."""
    codes = np.zeros(key.size, np.intp)
    if key.names:
        weights = sizes[key.FIRST :].clip(1e-300)
        items = np.unique(np.where(weights < rare, -1, np.arange(len(weights))), return_inverse=True)[1]
        sums, weights = (
            pooled_sums(items, scores[key.FIRST :] * weights[:, None]),
            np.bincount(items, weights),
        )
        order = seriation(sums / weights[:, None], weights)
        ranks = np.searchsorted(equal_cuts(weights[order], most), np.argsort(order))
        codes[key.FIRST :] = 1 + ranks[items]
    codes[OTHER] = codes.max() + 1
    return Variable(key, codes, sizes)


def pooled_sums(groups: Ints, values: Floats, size: int = 0) -> Floats:
    """The sum of each group's rows."""
    return np.column_stack([np.bincount(groups, column, size) for column in values.T])


def seriation(scores: Floats, weights: Floats, depth: int = 4) -> Ints:
    """An order with like rows side by side, by principal direction divisive partitioning (Boley, 1998)."""
    if scores.shape[1] == 2:
        return np.argsort((scores[:, 1] - scores[:, 0]).round(9), kind="stable")
    scores = scores - scores.mean(axis=1, keepdims=True)
    scores -= weights @ scores / weights.sum()
    direction = np.linalg.svd(scores * np.sqrt(weights)[:, None], full_matrices=False)[2][0]
    along = (scores @ direction * np.sign(direction[abs(direction).round(6).argmax()])).round(9)
    order = np.argsort(along, kind="stable")
    if len(order) <= 6 or depth == 1:
        return order
    halves = np.split(order, [np.clip((along < 0).sum(), 1, len(order) - 1)])
    return np.concatenate([half[seriation(scores[half], weights[half], depth - 1)] for half in halves])

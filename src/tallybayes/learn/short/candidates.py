"""Screening: which new ranges, groups and rules would most lower the loss, by sums of its derivatives."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from tallybayes.core.batch import Floats, Ints
from tallybayes.core.keys import Bins
from tallybayes.learn.short.constraints import Constraints
from tallybayes.learn.short.hyperparameters import HYPER
from tallybayes.learn.short.indicators import CodedRows, Indicator
from tallybayes.learn.short.variables import BLANKS, lowest

_DAMPING = 0.3  # Added to each sum of curvature, so that a row or two cannot look like a large gain.
_RULES_A_PARENT, _RULES_A_CONDITION = 3, 4  # More would repeat one another.


class Screen:
    """All the variables' codes lie end to end, so that one histogram serves them all."""

    def __init__(self, rows: CodedRows, constraints: Constraints, generator: np.random.Generator) -> None:
        self._rows, self._variables, self._generator = rows, rows.variables, generator
        widths = [one.size + 1 for one in rows.variables]
        self._starts = np.cumsum([0, *widths])
        self._owners = np.repeat(np.arange(len(widths)), widths)
        self._unseen = self._starts[1:] - 1
        self._costs = 1 + constraints.roundness_cost * np.concatenate(
            [np.append(one.edge_costs, 0) for one in rows.variables]
        )
        self._signs = np.array([constraints.monotone.get(index, 0) for index in range(len(widths))])[
            self._owners
        ]
        # The rows below each code, in units of the fewest that a line may have.
        sizes = [one.sizes / (one.sizes.sum() * max(constraints.least_share, 1e-9)) for one in rows.variables]
        self._lines_below = np.append(0, np.cumsum(np.concatenate(sizes)))
        self._is_number = np.array([isinstance(one.key, Bins) for one in rows.variables])[self._owners]

    def propose(
        self, chosen: Sequence[Indicator], gradients: Floats, curvatures: Floats, with_rules: bool
    ) -> list[Indicator]:
        """The derivatives are [output, row]. A Poisson sample of them is enough to rank by."""
        sizes = abs(gradients)
        sizes += curvatures * np.float32(sizes.sum() / max(curvatures.sum(), 1e-30) / 2)
        about = HYPER.screened_cells * (2 if len(sizes) == 1 else 1) * max(self._rows.size / 5000, 1) ** 0.7
        inclusion = np.minimum(sizes * np.float32(about / max(sizes.sum(), 1e-30)), 1)
        drawn = self._generator.random(sizes.shape, np.float32) < inclusion
        outputs, rows = np.nonzero(drawn)
        sampled = self._rows.take(rows)
        gradient, curvature = gradients[drawn] / inclusion[drawn], curvatures[drawn] / inclusion[drawn]
        found = self._splits(chosen, self._histogram(sampled, outputs, gradient + 1j * curvature, len(sizes)))
        if with_rules:
            bounds = np.searchsorted(outputs, np.arange(len(sizes) + 1))
            found += self._rules(chosen, found, sampled, np.array([gradient, curvature]), bounds)
            found += [one[:at] + one[at + 1 :] for one in chosen if len(one) > 2 for at in range(len(one))][
                -HYPER.candidates // 2 :
            ]
        known = set(chosen)
        return [one for one in dict.fromkeys(found) if one not in known]

    def _histogram(self, rows: CodedRows, outputs: Ints, derivatives: Floats, count: int) -> Floats:
        """As [output, code]. One complex sum is faster than two real ones."""
        cells = rows.codes + self._starts[:-1, None]
        cells += outputs * self._starts[-1]
        sums = np.zeros(count * self._starts[-1], complex)
        np.add.at(sums, cells.ravel(), np.tile(derivatives.astype(complex), len(cells)))
        return sums.reshape(count, -1)

    def _splits(self, chosen: Sequence[Indicator], sums: Floats) -> list[Indicator]:
        """The best new step in each range, and the codes that most need a line to themselves."""
        starts, variables = self._starts, self._variables
        opens = np.zeros(starts[-1] + 1, bool)
        opens[np.concatenate([starts, starts[:-1] + 1, self._unseen])] = True
        steps = [one[0] for one in chosen if len(one) == 1 and variables[one[0][0]].direction(one[0][1]) > 0]
        opens[[starts[index] + lowest(codes) for index, codes in steps]] = True
        firsts, ranges = np.flatnonzero(opens), np.cumsum(opens[:-1]) - 1
        below = np.concatenate([np.zeros((len(sums), 1)), sums.cumsum(axis=1)], axis=1)
        before = below.take(firsts[ranges], axis=1)
        totals = below.take(firsts[ranges + 1], axis=1) - before
        lower = below[:, :-1] - before
        gains = _split_gains(lower, totals) / self._costs
        # Each range proposes only its best step, which must therefore be one that is allowed.
        room = self._lines_below
        gains *= np.minimum(room[:-1] - room[firsts[ranges]], room[firsts[ranges + 1]] - room[:-1]) >= 1
        gains *= self._signs * (lower.real * totals.imag - totals.real * lower.imag)[0] >= 0
        best = np.lexsort((-gains, ranges))[firsts[:-1]]
        found: list[Indicator] = [
            ((index, variables[index].step(code)),)
            for index, code in self._top(best, gains, HYPER.candidates)
        ]
        totals[:, starts[:-1]] = np.diff(below[:, starts])
        gains = _split_gains(sums, totals) / (1 + self._is_number)
        gains[self._unseen] = 0
        gains *= np.diff(room) >= 1
        gains[starts[:-1]] *= [one.has_blanks for one in variables]
        alone = self._top(np.arange(len(gains)), gains, HYPER.candidates // 3)
        found += [((index, 1 << code),) for index, code in alone]
        tables = dict.fromkeys(one[0][0] for one in (*chosen, *found) if len(one) == 1)
        return found + [((index, BLANKS),) for index in tables if variables[index].has_blanks]

    def _top(self, places: Ints, gains: Floats, most: int) -> Iterator[tuple[int, int]]:
        places = places[np.argsort(-gains[places].astype(np.float32), kind="stable")[:most]]
        places = places[gains[places] > 1e-3]
        owners = self._owners[places]
        return zip(owners.tolist(), (places - self._starts[owners]).tolist(), strict=True)

    def _parents(self, chosen: Sequence[Indicator], splits: Sequence[Indicator]) -> list[Indicator]:
        """What a rule may grow from: an indicator, also with one condition reversed or left out."""
        parents: dict[Indicator, None] = {}
        for one in (*chosen, *splits[:10]):
            parents[one] = None
            for place, (index, codes) in enumerate(one):
                parents[one[:place] + one[place + 1 :]] = None
                parents[
                    (*one[:place], (index, self._variables[index].values & ~codes), *one[place + 1 :])
                ] = None
        found = [one for one in parents if 0 < len(one) < HYPER.most_conditions and self._is_readable(one)]
        return [
            found[at] for at in np.sort(self._generator.permutation(len(found))[: HYPER.screened_parents])
        ]

    def _is_readable(self, rule: Indicator) -> bool:
        return all(codes and self._variables[index].is_readable(codes) for index, codes in rule)

    def _conditions(self, parents: Sequence[Indicator]) -> list[Indicator]:
        used = {
            ((index, codes),): None
            for one in parents
            for index, codes in one
            if self._variables[index].direction(codes) >= 0
        }
        for index, variable in enumerate(self._variables):
            if len(used) > HYPER.screened_conditions:
                break
            used.update({((index, codes),): None for codes in variable.conditions})
        return list(used)

    def _rules(
        self,
        chosen: Sequence[Indicator],
        splits: Sequence[Indicator],
        rows: CodedRows,
        derivatives: Floats,
        bounds: Ints,
    ) -> list[Indicator]:
        """Each parent is split by each condition, in one matrix product for each output."""
        if not (parents := self._parents(chosen, splits)):
            return []
        conditions = self._conditions(parents)
        left, right = (np.array([*map(rows.met, side)], np.float32) for side in (parents, [*conditions, ()]))
        gains = np.zeros((len(parents), len(conditions)), np.float32)
        for start, end in pairwise(bounds):
            weighted = (left[:, start:end] * derivatives[:, None, start:end]).reshape(
                2 * len(left), end - start
            )
            gradient, curvature = np.split(weighted @ right[:, start:end].T, 2)
            inside = gradient**2 / (curvature + np.float32(_DAMPING))
            outside = (gradient[:, -1:] - gradient) ** 2 / (
                abs(curvature[:, -1:] - curvature) + np.float32(_DAMPING)
            )
            gains += (inside + outside - inside[:, -1:])[:, :-1]
        best = np.argpartition(-gains.ravel(), min(gains.size - 1, 12 * HYPER.candidates))[
            : 12 * HYPER.candidates
        ]
        best = best[np.lexsort((best, -gains.ravel()[best]))]
        pairs = zip(*(places.tolist() for places in np.divmod(best, len(conditions))), strict=True)
        return self._varied((parents[parent], conditions[condition][0]) for parent, condition in pairs)

    def _varied(self, ranked: Iterator[tuple[Indicator, tuple[int, int]]]) -> list[Indicator]:
        """Both sides of the best splits, but not many that share a parent or a condition."""
        tried: dict[Indicator, list[int]] = {}
        uses: Counter[tuple[int, int]] = Counter()
        rules: list[Indicator] = []
        for parent, condition in ranked:
            index, codes = condition
            added = tried.setdefault(parent, [])
            if index in added or len(added) == _RULES_A_PARENT or uses[condition] == _RULES_A_CONDITION:
                continue
            others = {other: its for other, its in parent if other != index}
            if not others:
                continue
            added.append(index)
            uses[condition] += 1
            for side in (codes, self._variables[index].values & ~codes):
                if self._is_readable(((index, narrowed := side & dict(parent).get(index, side)),)):
                    rules.append(tuple(sorted((others | {index: narrowed}).items())))
            if len(rules) >= 1.5 * HYPER.candidates:
                break
        return rules


def _split_gains(parts: Floats, totals: Floats) -> Floats:
    """Twice the fall in the loss from one Newton step, were each part set apart from its total."""
    part, rest, whole = (sums.real**2 / (sums.imag + _DAMPING) for sums in (parts, totals - parts, totals))
    gains: Floats = (part + rest - whole).sum(axis=0)
    return gains

"""Sums by slot and class. Tallies add, which gives batches, updates, merges and clusters."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, islice
from operator import lt
from typing import Any

import msgspec
import numpy as np
import polars as pl

from tallybayes.core.answers import MOST_ANSWERS
from tallybayes.core.batch import Floats, Ints
from tallybayes.core.errors import TallybayesError
from tallybayes.core.forks import polars_hangs
from tallybayes.core.keys import OTHER, Groups, Key, Levels, Numeric, Vocabulary, Words
from tallybayes.core.plan import Plan, Record
from tallybayes.core.ranking import largest
from tallybayes.core.spelling import bare_letters, group_spellings

MOST_CLASSES = 5_000
MOST_LEVELS = 1_000_000
MOST_WORDS = 350_000  # Of a tuned text, over the root of the number of classes.
MOST_CELLS = 20_000_000
TRACE = 1e-200  # A count that keeps a word in the vocabulary, and changes no sum.
_MANY_NAMES = 20_000  # From here, Polars sorts names faster than Python looks them up.


class Table(Record, frozen=True, eq=False, omit_defaults=True):
    """One key's counts. For a Numeric key, also each class's mean and its squared deviations from it."""

    key: Key
    counts: Floats  # [slot, class]
    means: Floats | None = None
    squares: Floats | None = None

    @property
    def sizes(self) -> Floats:
        """The weight in each slot."""
        return row_sums(self.counts)

    def moments(self) -> tuple[Floats, Floats, Floats]:
        """By class: the weight of the cells that hold a number, their mean and their squared deviations."""
        assert self.means is not None
        assert self.squares is not None
        return self.counts[Numeric.PRESENT], self.means, self.squares


def row_sums(counts: Floats) -> Floats:
    """A product with ones is many times as fast as NumPy's sum over a short axis."""
    sums: Floats = counts @ np.ones(counts.shape[1])
    return sums


def sums_by(slots: Ints, counts: Floats, size: int) -> Floats:
    """The rows of `counts`, added into so many slots."""
    classes = counts.shape[1]
    cells = slots[:, None] * classes + np.arange(classes)
    return (
        np.bincount(cells.ravel(), counts.ravel(), size * classes)
        .reshape(size, classes)
        .astype(float, copy=False)
    )


class Tally(Record, frozen=True, eq=False):
    """Classes and levels stand as they were spelled, so that adding tallies in any order gives one result."""

    classes: tuple[str, ...]
    rows: int
    totals: Floats  # The weight of each class.
    tables: tuple[Table, ...]

    def about(self, keys: Sequence[Key]) -> "Tally":
        """With the table of each key's subject, in their order."""
        table_of = {table.key.subject: table for table in self.tables}
        return msgspec.structs.replace(self, tables=tuple(table_of[key.subject] for key in keys))

    def onto(self, keys: Sequence[Key], classes: Levels) -> "Tally":
        """The same sums by other classes, and each table by a key that pools its slots."""
        return _pool([self], keys, classes)

    def merged_spellings(
        self, classes: Levels, plan: Plan | None = None, known: Sequence[Key] = ()
    ) -> "Tally":
        """The same sums, with one slot for all the spellings of a level. `known` keys spare that work.

        Levels that the plan reads as declared stay apart.
        """
        by_class = self.onto([table.key for table in self.tables], classes)
        if not any(type(table.key) is Levels for table in self.tables):
            return by_class
        declared = {name for name, reading in plan.inputs().items() if reading.declared} if plan else set()
        known = [*(table.key for table in self.tables if table.key.columns[0] in declared), *known]
        merged = {key.subject: key for key in known if type(key) is Levels}
        keys = [merged.get(one.key.subject) or _one_name_each(one) for one in by_class.tables]
        return by_class.onto(keys, classes)


class TallySum:
    """Adds tallies as they come. Adding walks the whole vocabulary, so it waits until enough have come."""

    def __init__(self) -> None:
        self._tallies: list[Tally] = []
        self._waiting = 0  # The cells of all but the first.

    def add(self, tally: Tally) -> None:
        self._tallies.append(tally)
        if len(self._tallies) > 1:
            self._waiting += _cells(tally)
            if len(self._tallies) > 64 or self._waiting > max(_cells(self._tallies[0]), 2_000_000):
                self._tallies, self._waiting = [self.total()], 0

    def total(self) -> Tally:
        return add(self._tallies)


def _cells(tally: Tally) -> int:
    return sum(table.counts.size for table in tally.tables)


def add(tallies: Sequence[Tally]) -> Tally:
    """The tally of all their rows. Names come out sorted; past the limit, the rarest go to OTHER."""
    classes = Levels("", tuple(sorted({name for tally in tallies for name in tally.classes})))
    check_class_count(len(classes.names))
    keys = [table.key for table in tallies[0].tables]
    growing = [
        at for at, key in enumerate(keys) if isinstance(key, Vocabulary) and not isinstance(key, Groups)
    ]
    slots = {}
    for at in growing:
        keys[at], slots[at] = _union([tally.tables[at].key for tally in tallies])  # type: ignore[misc]
    total = _pool(tallies, keys, classes, slots)
    tables = list(total.tables)
    for at in growing:
        tables[at] = _pruned(tables[at])
    return msgspec.structs.replace(total, tables=tuple(tables))


def most_names(key: Key, classes: int) -> int:
    """A tuned text needs fewer, since a word that it drops is still known by its pieces."""
    most = int(MOST_WORDS / max(classes, 1) ** 0.5) if key.has_ngrams else MOST_LEVELS
    return min(most, MOST_CELLS // max(classes, 1))


def check_class_count(count: int) -> None:
    if count > MOST_CLASSES:
        raise TallybayesError(
            f"The target has more than {MOST_CLASSES:,} different values, which is the limit for classes. "
            "Name a column of classes with `target=`."
        )


def levels_of(
    column: str, totals: dict[str, float], by_class: Callable[[str], Floats] | None = None
) -> Levels:
    """The levels that these spellings stand for, in sorted order."""
    if (digits := "".join(totals)).isascii() and digits.isdigit():
        return Levels(column, tuple(sorted(totals)))
    groups = group_spellings(totals, by_class)
    aliases = tuple((other, name) for name, spellings in groups.items() for other in spellings[1:])
    return Levels(column, tuple(sorted(groups)), aliases)


def _one_name_each(table: Table) -> Key:
    key = table.key
    if type(key) is not Levels:
        return key
    if len(key.names) > MOST_ANSWERS and len(set(map(bare_letters, key.names))) == len(key.names):
        return key
    totals = table.sizes[key.FIRST :].tolist()
    return levels_of(
        key.column, dict(zip(key.names, totals, strict=True)), lambda name: table.counts[key.slot_of(name)]
    )


def _union(keys: Sequence[Vocabulary]) -> tuple[Any, list[Ints]]:
    """The key with all their names, sorted, and where each key's slots are in it."""
    first, lists = keys[0], [key.names for key in keys]
    if lists.count(first.names) == len(lists) and all(map(lt, first.names, islice(first.names, 1, None))):
        return first, [np.arange(first.size)] * len(keys)
    names = list(chain.from_iterable(lists))
    if len(names) < _MANY_NAMES or polars_hangs():
        union = first.named(sorted(set(names)))
        return union, [union.slots_for(key) for key in keys]
    spelled = pl.Series(names, dtype=pl.String)
    ranks = spelled.rank("dense").to_numpy().astype(np.intp) - 1
    places = np.empty(ranks.max() + 1, np.intp)
    places[ranks] = np.arange(len(ranks))
    parts = np.split(ranks + first.FIRST, np.cumsum([len(one) for one in lists])[:-1])
    union = first.named(spelled.gather(places).to_list())
    return union, [np.concatenate([np.arange(first.FIRST), part]) for part in parts]


def _pruned(table: Table) -> Table:
    key = table.key
    assert isinstance(key, Levels | Words)
    totals, most = table.sizes[key.FIRST :], most_names(key, table.counts.shape[1])
    if len(totals) <= most and totals.all():
        return table
    kept = np.zeros(len(totals), bool)
    kept[largest(totals, most)] = True
    kept &= totals > 0
    counts = table.counts[np.concatenate([np.ones(key.FIRST, bool), kept])]
    counts[OTHER] += table.counts[key.FIRST :][~kept].sum(axis=0)
    return Table(key.named([key.names[index] for index in np.flatnonzero(kept)]), counts)


def _pool(
    tallies: Sequence[Tally],
    keys: Sequence[Key],
    classes: Levels,
    slots: Mapping[int, list[Ints]] | None = None,
) -> Tally:
    """`slots` has, by a key's index, the places of each tally's slots in it, where those are known."""
    size = len(classes.names)
    in_order = [tally.classes == classes.names for tally in tallies]
    if in_order == [True] and [*keys] == [table.key for table in tallies[0].tables]:
        return tallies[0]
    places = [
        np.arange(size) if same else classes.indexes_of(one.classes)
        for one, same in zip(tallies, in_order, strict=True)
    ]
    totals = np.bincount(np.concatenate(places), np.concatenate([tally.totals for tally in tallies]), size)
    tables = list(tallies[0].tables[: len(keys)])
    numeric = []
    for at, key in enumerate(keys):
        if in_order == [True] and tables[at].key == key:
            continue
        if isinstance(key, Numeric):
            numeric.append(at)
            continue
        counts: Floats = np.zeros(key.size * size)
        for index, (tally, place) in enumerate(zip(tallies, places, strict=True)):
            table = tally.tables[at]
            slot = slots[at][index] if slots and at in slots else key.slots_for(table.key)  # type: ignore[arg-type]
            np.add.at(counts, (slot[:, None] * size + place).ravel(), table.counts.ravel())
        tables[at] = Table(key, counts.reshape(key.size, size))
    if numeric:
        parts = [[tally.tables[at] for at in numeric] for tally in tallies]
        for at, table in zip(numeric, _pool_numbers(parts, np.concatenate(places), size), strict=True):
            tables[at] = table
    return Tally(classes.names, sum(tally.rows for tally in tallies), totals.astype(float), tuple(tables))


def _pool_numbers(parts: Sequence[Sequence[Table]], places: Ints, classes: int) -> Iterator[Table]:
    """Each part has a table for each column. All columns are pooled at once."""
    counts, means, squares = (np.concatenate(one, axis=-1) for one in zip(*map(stacked, parts), strict=True))
    groups, size = (np.arange(len(means))[:, None] * classes + places).ravel(), len(means) * classes
    moments = pool_moments(
        counts[:, Numeric.PRESENT].ravel(), means.ravel(), squares.ravel(), groups=groups, size=size
    )
    pooled = sums_by(groups, counts.transpose(0, 2, 1).reshape(-1, 2), size).reshape(len(means), classes, 2)
    return map(
        Table,
        [table.key for table in parts[0]],
        np.ascontiguousarray(pooled.transpose(0, 2, 1)),
        *(one.reshape(len(means), classes) for one in moments),
    )


def stacked(tables: Sequence[Table]) -> tuple[Floats, Floats, Floats]:
    """The counts, means and squares of tables of numbers, with the table as their first axis."""
    counts, means = np.array([one.counts for one in tables]), np.array([one.means for one in tables])
    return counts, means, np.array([one.squares for one in tables])


def pool_moments(
    weights: Floats, means: Floats, squares: Floats, *, groups: Ints, size: int
) -> tuple[Floats, Floats]:
    """The mean and squared deviations of each group of parts, by Chan's formula."""
    # Measuring from one member keeps a group of equal means exactly level.
    origin = np.zeros(size)
    origin[groups[weights > 0]] = means[weights > 0]
    offsets = means - origin[groups]
    total = np.bincount(groups, weights, size)
    shift = np.bincount(groups, weights * offsets, size) / np.where(total > 0, total, 1)
    spread = np.bincount(groups, squares + weights * (offsets - shift[groups]) ** 2, size)
    return origin + shift, spread.astype(float)

"""Sums by slot and class. Tallies add, which gives batches, updates, merges and clusters."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import TypeGuard

import msgspec
import numpy as np
import polars as pl

from tallybayes.core.answers import MOST_ANSWERS
from tallybayes.core.batch import Floats, Ints
from tallybayes.core.errors import TallybayesError
from tallybayes.core.keys import OTHER, Groups, Key, Levels, Numeric, Vocabulary, Words
from tallybayes.core.plan import Plan, Record
from tallybayes.core.spelling import bare_letters, group_spellings

MOST_CLASSES = 5_000
MOST_LEVELS = 1_000_000
MOST_CELLS = 20_000_000
_MANY_NAMES = 20_000  # From here, Polars sorts names faster than Python looks them up.


class Table(Record, frozen=True, eq=False, omit_defaults=True):
    """One key's counts. For a Presence key, also each class's mean and its squared deviations from it."""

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
        pairs = zip(keys, self.tables, strict=False)
        return _pool([self], ((key, [key.slots_for(table.key)]) for key, table in pairs), classes)  # type: ignore[arg-type]

    def merged_spellings(
        self, classes: Levels, plan: Plan | None = None, known: Sequence[Key] = ()
    ) -> "Tally":
        """The same sums, with one slot for all the spellings of a level. `known` keys spare that work.

        Levels that the plan reads as declared stay apart.
        """
        declared = {name for name, reading in plan.inputs().items() if reading.declared} if plan else set()
        known = [*(table.key for table in self.tables if table.key.columns[0] in declared), *known]
        merged = {key.subject: key for key in known if type(key) is Levels}
        by_class = self.onto([table.key for table in self.tables], classes)
        keys = [merged.get(one.key.subject) or _one_name_each(one) for one in by_class.tables]
        return by_class.onto(keys, classes)


class TallySum:
    """Adds tallies as they come. Adding walks the whole vocabulary, so it waits until enough have come."""

    def __init__(self) -> None:
        self._tallies: list[Tally] = []

    def add(self, tally: Tally) -> None:
        self._tallies.append(tally)
        first, *others = (sum(table.counts.size for table in one.tables) for one in self._tallies)
        if len(others) >= 64 or sum(others) > max(first, 2_000_000):
            self._tallies = [self.total()]

    def total(self) -> Tally:
        return add(self._tallies)


def add(tallies: Sequence[Tally]) -> Tally:
    """The tally of all their rows. Names come out sorted; past the limit, the rarest go to OTHER."""
    classes = Levels("", tuple(sorted({name for tally in tallies for name in tally.classes})))
    check_class_count(len(classes.names))
    keys = zip(*([table.key for table in tally.tables] for tally in tallies), strict=True)
    total = _pool(tallies, map(_union, keys), classes)
    most = min(MOST_LEVELS, MOST_CELLS // max(len(classes.names), 1))
    return msgspec.structs.replace(total, tables=tuple(_pruned(table, most) for table in total.tables))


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


def _grows(key: Key) -> TypeGuard[Levels | Words]:
    return isinstance(key, Vocabulary) and not isinstance(key, Groups)


def _union(keys: Sequence[Key]) -> tuple[Key, list[Ints]]:
    """The key with all their names, sorted, and where each key's slots are in it."""
    first = keys[0]
    if not _grows(first):
        return first, [np.arange(first.size)] * len(keys)
    lists = [key.names for key in keys if isinstance(key, Vocabulary)]
    names = list(chain.from_iterable(lists))
    if len(names) < _MANY_NAMES:
        union = first.named(sorted(set(names)))
        return union, [union.slots_for(key) for key in keys]  # type: ignore[arg-type]
    spelled = pl.Series(names, dtype=pl.String)
    ranks = spelled.rank("dense").to_numpy().astype(np.intp) - 1
    places = np.empty(ranks.max() + 1, np.intp)
    places[ranks] = np.arange(len(ranks))
    parts = np.split(ranks + first.FIRST, np.cumsum([len(one) for one in lists])[:-1])
    union = first.named(spelled.gather(places).to_list())
    return union, [np.concatenate([np.arange(first.FIRST), part]) for part in parts]


def _pruned(table: Table, most: int) -> Table:
    key = table.key
    if not _grows(key):
        return table
    totals = table.sizes[key.FIRST :]
    if len(totals) <= most and totals.all():
        return table
    kept = np.zeros(len(totals), bool)
    kept[np.argsort(-totals, kind="stable")[:most]] = True
    kept &= totals > 0
    counts = table.counts[np.concatenate([np.ones(key.FIRST, bool), kept])]
    counts[OTHER] += table.counts[key.FIRST :][~kept].sum(axis=0)
    return Table(key.named([key.names[index] for index in np.flatnonzero(kept)]), counts)


def _pool(tallies: Sequence[Tally], keys: Iterable[tuple[Key, Sequence[Ints]]], classes: Levels) -> Tally:
    """Each key comes with the places that the tallies' slots have in it."""
    size = len(classes.names)
    places = [classes.indexes_of(tally.classes) for tally in tallies]
    totals = np.bincount(np.concatenate(places), np.concatenate([tally.totals for tally in tallies]), size)
    in_order = len(tallies) == 1 and tallies[0].classes == classes.names
    tables = []
    for index, (key, slots) in enumerate(keys):
        parts = [tally.tables[index] for tally in tallies]
        tables.append(
            parts[0] if in_order and parts[0].key == key else _pool_tables(parts, key, slots, places, size)
        )
    return Tally(classes.names, sum(tally.rows for tally in tallies), totals.astype(float), tuple(tables))


def _pool_tables(
    tables: Sequence[Table], key: Key, slots: Sequence[Ints], places: Sequence[Ints], classes: int
) -> Table:
    counts: Floats = np.zeros(key.size * classes)
    for table, slot, place in zip(tables, slots, places, strict=True):
        np.add.at(counts, (slot[:, None] * classes + place).ravel(), table.counts.ravel())
    counts = counts.reshape(key.size, classes)
    if not isinstance(key, Numeric):
        return Table(key, counts)
    moments = (np.concatenate(parts) for parts in zip(*(table.moments() for table in tables), strict=True))
    return Table(key, counts, *pool_moments(*moments, groups=np.concatenate(places), size=classes))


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

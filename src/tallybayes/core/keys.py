"""Keys. A key puts each row in a slot; counting and scoring know nothing else about a column."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, repeat
from typing import ClassVar, Self, TypeAlias

import msgspec
import numpy as np
import polars as pl

from tallybayes.core.batch import Batch, Cell, Coded, Floats, Ints
from tallybayes.core.bin_index import BinIndex
from tallybayes.core.errors import CellError
from tallybayes.core.measures import Measure, measured
from tallybayes.core.spelling import Spellings
from tallybayes.core.tokens import Tokens, tokenise

Row: TypeAlias = Mapping[str, Cell]

BLANK = 0  # The first slot of every key.
OTHER = 1  # A level or word that the key does not list.
LARGEST = 1e100  # Numbers are held within this, so that their squares stay finite.


@dataclass(frozen=True)
class Placed:
    """Where a key put the rows of a batch: one entry for each row, unless `rows` says whose each entry is."""

    slots: Ints
    x: Floats | None = None  # The variable of the slot's polynomial.
    rows: Ints | None = None
    amounts: Floats | None = None  # How many times each entry counts, if not once.


class _Key(
    msgspec.Struct,
    frozen=True,
    dict=True,
    cache_hash=True,
    omit_defaults=True,
    forbid_unknown_fields=True,
    tag_field="key",
    tag=str.lower,
):
    pass


class _ColumnKey(_Key, frozen=True):
    column: str

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)


class Vocabulary(_ColumnKey, frozen=True):
    """A key with a slot for each name, which grows as counting meets new names."""

    FIRST: ClassVar[int] = 2
    names: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return self.FIRST + len(self.names)

    def named(self, names: Sequence[str]) -> Self:
        return msgspec.structs.replace(self, names=tuple(names))

    @cached_property
    def slot_by_spelling(self) -> dict[str, int]:
        return dict(zip(self.names, range(self.FIRST, self.size), strict=True))

    def slots_of(self, spellings: Sequence[str | None]) -> Ints:
        """By exact spelling."""
        exact = map(self.slot_by_spelling.get, spellings, repeat(OTHER))  # type: ignore[arg-type]
        return np.fromiter(exact, np.intp, len(spellings))

    def of_labels(self, cells: Coded) -> tuple[Self, Ints]:
        """The key of exactly these labels, and the slot of each."""
        names = dict.fromkeys(cells.labels)
        if len(names) == len(cells.labels) and None not in names:
            return self.named(cells.labels), np.arange(len(names)) + self.FIRST  # type: ignore[arg-type]
        key = self.named([label for label in names if label is not None])
        return key, key.slots_of(cells.labels)


class Levels(Vocabulary, frozen=True):
    """A slot for each level of a category."""

    aliases: tuple[tuple[str, str], ...] = ()  # Other spellings seen in training, each with its level's name.

    @cached_property
    def slot_by_spelling(self) -> dict[str, int]:
        slots = dict(zip(self.names, range(self.FIRST, self.size), strict=True))
        slots.update([(spelling, slots[name]) for spelling, name in self.aliases])
        return slots

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings(self.slot_by_spelling)

    def slot_of(self, spelling: str | None) -> int:
        return BLANK if spelling is None else self._spellings.find(spelling) or OTHER

    def slots_of(self, spellings: Sequence[str | None]) -> Ints:
        slots = super().slots_of(spellings)
        for index in np.flatnonzero(slots == OTHER).tolist():
            slots[index] = self.slot_of(spellings[index])
        return slots

    def indexes_of(self, spellings: Sequence[str | None]) -> Ints:
        """The place of each among the names, which is negative for one that is not there."""
        return self.slots_of(spellings) - self.FIRST

    def slot(self, row: Row) -> int:
        return self.slot_of(row[self.column])  # type: ignore[arg-type]

    def place(self, batch: Batch) -> Placed:
        cells = batch.levels(self.column)
        return Placed(self.slots_of(cells.labels).take(cells.codes))


class Words(Vocabulary, frozen=True):
    """A slot for each word of a text. A cell has an entry for each word, and one in BLANK or WRITTEN."""

    WRITTEN: ClassVar[int] = 2
    FIRST: ClassVar[int] = 3
    turkish: bool = False
    marks: bool = False
    once: bool = False  # A word counts once in a cell, and x is 1/√(the cell's distinct words).

    def tokens(self, batch: Batch) -> Tokens:
        return tokenise(batch.texts(self.column), self.turkish, self.marks)

    def place(self, batch: Batch) -> Placed:
        tokens = self.tokens(batch)
        return self._place(batch, tokens, self.slots_of(tokens.words.labels))

    def grow(self, batch: Batch) -> tuple[Self, Placed]:
        tokens = self.tokens(batch)
        key, slots = self.of_labels(tokens.words)
        return key, self._place(batch, tokens, slots)

    def _place(self, batch: Batch, tokens: Tokens, slots: Ints) -> Placed:
        rows, codes, amounts, x = tokens.rows, tokens.words.codes, tokens.amounts, None
        if amounts is not None and not (valid := np.isfinite(amounts) & (amounts >= 0)).all():
            raise CellError(
                self.column, int(rows[valid.argmin()]), "a word count is negative or not a number"
            )
        if self.once:
            width = len(tokens.words.labels)
            pairs = np.sort((rows * width + codes)[slice(None) if amounts is None else amounts > 0])
            rows, codes = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], max(width, 1))
            amounts = None
            shares = 1 / np.sqrt(np.bincount(rows, minlength=batch.size).clip(1))
            x = np.concatenate([shares, shares[rows]])
        cells = np.where(batch.texts(self.column).is_null().to_numpy(), BLANK, self.WRITTEN)
        return Placed(
            np.concatenate([cells, slots.take(codes)]),
            x,
            np.concatenate([np.arange(batch.size), rows]),
            None if amounts is None else np.concatenate([np.ones(batch.size), amounts]),
        )


class Bins(_ColumnKey, frozen=True):
    """A slot for each range of numbers. A range holds its lower edge and not its upper one."""

    edges: tuple[float, ...]
    measure: Measure = "value"
    whole: bool = False  # The values were whole numbers or whole days, so the ranges are named by those.

    def __post_init__(self) -> None:
        if any(low >= high for low, high in pairwise(self.edges)):
            raise ValueError("the edges of bins must rise")

    @property
    def size(self) -> int:
        return len(self.edges) + 2

    @cached_property
    def centres(self) -> Floats:
        """A number that stands for each bin. The outer bins count as no wider than their neighbours."""
        edges = np.array(self.edges or (0.0,))
        low, high = (edges[1] - edges[0], edges[-1] - edges[-2]) if len(edges) > 1 else (1.0, 1.0)
        bounds = np.concatenate([[edges[0] - low], edges, [edges[-1] + high]])
        centres: Floats = bounds[:-1] / 2 + bounds[1:] / 2
        return centres[: self.size - 1]

    @cached_property
    def _index(self) -> BinIndex:
        return BinIndex(self.edges)

    def slot(self, row: Row) -> int:
        cell = row[self.column]
        if cell is None:
            return BLANK
        if self.measure != "value":
            cell = measured(pl.Series([cell]) if isinstance(cell, str) else np.array([cell]), self.measure)[0]
        return bisect_right(self.edges, cell) + 1

    def place(self, batch: Batch) -> Placed:
        values = measured(batch.cells[self.column], self.measure)
        slots = self._index.positions(values)
        slots += 1
        slots[np.isnan(values)] = BLANK
        return Placed(slots)


class Numeric(_ColumnKey, frozen=True):
    """One slot for all numbers, whose polynomial does the rest. The fields say which numbers may occur."""

    PRESENT: ClassVar[int] = 1
    size: ClassVar[int] = 2
    log: bool = False  # x is the logarithm of the number, which must be above 0.
    negative: bool = True
    fractional: bool = True

    def place(self, batch: Batch) -> Placed:
        values = batch.numbers(self.column)
        if self.log:
            self._refuse(values, values <= 0, "is not above 0")
            values = np.log(values)
        if not self.negative:
            self._refuse(values, values < 0, "is negative")
        if not self.fractional:
            self._refuse(values, values % 1 > 0, "is not a whole number")
        # One quick pass shows whether any value is blank or huge.
        if np.vdot(values, values) <= LARGEST**2:
            return Placed(np.ones(len(values), np.uint8), values)
        present = ~np.isnan(values)
        return Placed(present.view(np.uint8), np.where(present, values, 0).clip(-LARGEST, LARGEST))

    def _refuse(self, values: Floats, wrong: np.ndarray, fault: str) -> None:
        if wrong.any():
            index = int(wrong.argmax())
            remedy = f"Mend the cell, or train with `kinds={ {self.column: 'gaussian'} }`"
            raise CellError(
                self.column, index, f"{values[index]:g} {fault}, which its kind forbids. {remedy}"
            )


class Join(_Key, frozen=True):
    """A slot for each combination of its parts' slots, the last part changing fastest."""

    parts: tuple[Levels | Bins, ...]

    def __post_init__(self) -> None:
        if len(self.parts) < 2:
            raise ValueError("a join has at least two parts")

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(part.column for part in self.parts))

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(part.size for part in self.parts)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def strides(self) -> tuple[int, ...]:
        return tuple(math.prod(self.shape[index + 1 :]) for index in range(len(self.parts)))

    def combine(self, slots: Sequence[Ints]) -> Ints:
        """The joined slots of rows, given their slots in each part."""
        joined = slots[0].astype(np.intp)
        for size, part in zip(self.shape[1:], slots[1:], strict=True):
            joined *= size
            joined += part
        return joined


Key: TypeAlias = Levels | Words | Bins | Numeric | Join


class Placer:
    """Places one batch with any keys. Joins share their parts, which are placed only once."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self._parts: dict[Levels | Bins, Ints] = {}

    def __call__(self, key: Key) -> Placed:
        if isinstance(key, Join):
            return Placed(key.combine([self.part(part) for part in key.parts]))
        return key.place(self.batch)

    def part(self, key: Levels | Bins) -> Ints:
        if key not in self._parts:
            self._parts[key] = key.place(self.batch).slots.astype(np.min_scalar_type(key.size))
        return self._parts[key]


def single_keys(key: Key) -> tuple[Levels | Words | Bins | Numeric, ...]:
    """A join's parts, or else the key itself."""
    return key.parts if isinstance(key, Join) else (key,)


def subject(key: Key) -> tuple[str, ...]:
    """What a key is about, whatever its slots: two keys with one subject count the same thing."""
    if isinstance(key, Join):
        return tuple(word for part in key.parts for word in subject(part))
    return key.column, key.measure if isinstance(key, Bins) else "value"

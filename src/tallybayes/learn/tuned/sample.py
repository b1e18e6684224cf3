"""The tuning sample: the rows that coefficients and interactions are learned on."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from zlib import crc32

import numpy as np

from tallybayes.core.batch import Batch, Floats, Ints
from tallybayes.core.counting import Labelled
from tallybayes.core.folded_words import FoldedWords
from tallybayes.core.keys import Join, Key, Part, Placed, PlacedText, Placer, Text
from tallybayes.learn.observations import Observations, mixed


class TuningSample:
    """A sample with equal rows made one, in an order that depends only on what the rows hold.

    So neither the order of the rows nor writing three copies as a weight of 3 changes what is learned.
    Weights are in `units`: by class, the mean weight of one observation.
    """

    def __init__(
        self, sample: Labelled, keys: Sequence[Key], sampling_weights: Floats, units: Floats | None = None
    ) -> None:
        self._singles = {key.subject: key for key in keys if not key.is_interaction}
        observations = Observations(sample, (key.columns[0] for _, key in sorted(self._singles.items())))
        own = observations.weights
        hashes = mixed(sample.y.astype(np.uint64) + own.view(np.uint64))
        slots: dict[Key, Ints] = {}
        self._texts: dict[Key, FoldedWords] = {}
        self.original: dict[Key, Key] = {}  # The first key that parts the rows just as this one does.
        originals: dict[tuple[type, int], Key] = {}
        places = mixed(np.arange(sample.batch.size, dtype=np.uint64))
        for _, key in sorted(self._singles.items()):
            placed = Placer(sample.batch)(key)
            marks = _row_hashes(placed, sample.batch.size)
            self.original[key] = originals.setdefault((type(key), int(mixed(marks + places).sum())), key)
            if self.original[key] is key:
                hashes = mixed(hashes + marks)
            if placed.x is None:
                slots[key] = placed.slots.astype(np.min_scalar_type(key.size))
            elif isinstance(placed, PlacedText):
                self._texts[key] = placed.texts
        _, first, group = np.unique(hashes, return_index=True, return_inverse=True)
        self._sample, self._first = sample.batch, first
        self._slots = {key: found.take(first) for key, found in slots.items()}
        self.size = len(first)
        self.classes = len(sample.classes)
        self.y = sample.y[first]
        self.units = observations.units if units is None else units
        unit = self.units[self.y]
        self.weights: Floats = np.bincount(group, sample.each_weight) / unit
        # In the loss, a row stands for several where its class was sampled thinly or has a heavy unit.
        lift = unit / unit.max()
        self.sampling_weights: Floats = (
            sampling_weights[self.y] * lift * ((self.weights * lift).sum() / (self.weights * lift**2).sum())
        )
        # The weight that goes when a row is left out, if that is not always 1.
        self.own: Floats | None = own[first] / unit if (own[first] != unit).any() else None

    @cached_property
    def batch(self) -> Batch:
        return self._sample.take(self._first)

    @cached_property
    def loss_weights(self) -> Floats:
        """How much each row counts in the log loss."""
        weights: Floats = self.weights * self.sampling_weights
        return weights

    def take(self, rows: Ints) -> "TuningSample":
        part = copy(self)
        for name in ("batch", "loss_weights", "shares", "true_cells", "_uniforms"):
            vars(part).pop(name, None)
        part.size, part._slots = len(rows), {key: slots[rows] for key, slots in self._slots.items()}
        part._first, part.y, part.weights = self._first[rows], self.y[rows], self.weights[rows]
        part.sampling_weights, part.own = (
            self.sampling_weights[rows],
            None if self.own is None else self.own[rows],
        )
        return part

    def placed(self, key: Key) -> Placed:
        if isinstance(key, Join):
            return Placed(key.combine([self.part(part) for part in key.parts]))
        if isinstance(key, Text):
            return key.place_words(self._texts[key].take(self._first))
        return Placed(self._slots[key]) if key in self._slots else Placer(self.batch)(key)

    def part(self, key: Part) -> Ints:
        """The rows' slots in a coarser key, found by way of the same column's own key."""
        if key not in self._slots:
            fine = self._singles[key.subject]
            pooled = key.slots_for(fine).astype(np.min_scalar_type(key.size))  # type: ignore[arg-type]
            self._slots[key] = pooled.take(self._slots[fine])
        return self._slots[key]

    @cached_property
    def shares(self) -> Floats:
        totals = np.bincount(self.y, self.loss_weights, self.classes)
        shares: Floats = totals / totals.sum()
        return shares

    @cached_property
    def true_cells(self) -> Ints:
        """Where each row's own class is in a flattened [class, row] array."""
        cells: Ints = self.y * self.size + np.arange(self.size)
        return cells

    @cached_property
    def _uniforms(self) -> Floats:
        return np.random.default_rng(0).random(self.classes * self.size + 1000, np.float32)

    def poisson_sample(self, sizes: Floats, about: int, turn: int = 0) -> tuple[Ints, Floats]:
        """About so many of the items, drawn in proportion to their sizes, with each one's probability."""
        bar = max(float(sizes.sum()) / about, 1e-4)
        kept = np.flatnonzero(sizes > np.float32(bar) * self._uniforms[turn : turn + len(sizes)])
        return kept, np.minimum(sizes[kept] / bar, 1)


def _row_hashes(placed: Placed, size: int) -> Ints:
    marks = placed.slots.astype(np.uint64)
    if placed.x is not None:
        marks += placed.x.view(np.uint64)
    if placed.rows is None:
        return marks
    sums = np.zeros(size, np.uint64)
    np.add.at(sums, placed.rows, mixed(marks))
    if isinstance(placed, PlacedText):
        # The order of the words matters too.
        texts = placed.texts
        words = np.fromiter(map(crc32, map(str.encode, texts.words)), np.uint64).take(texts.codes)
        places = np.arange(len(words)) - texts.rows.searchsorted(np.arange(size)).take(texts.rows)
        np.add.at(sums, texts.rows, mixed(mixed(words) + places.astype(np.uint64)))
    return sums

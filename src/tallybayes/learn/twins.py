"""Columns that are copies of one another learn as one, and then share its weight equally."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from tallybayes.core.fitted import Tuned, Tuning
from tallybayes.learn.panel import MOST_SEATS
from tallybayes.learn.practice import Practice
from tallybayes.learn.witnesses import Witness


class Twins:
    def __init__(self, rows: Practice, witnesses: Sequence[Witness], look: bool) -> None:
        """Without `look`, each witness stands for itself."""
        by_key = {witness.key: witness for witness in witnesses}
        self.distinct: list[Witness] = []
        self._places: list[
            int
        ] = []  # For each witness, the place in `distinct` of the one that stands for it.
        place_of: dict[int, int] = {}
        for witness in witnesses:
            first = by_key[rows.original[witness.key]] if look else witness
            if type(first.opinion) is not type(witness.opinion) or not np.array_equal(
                first.table.counts, witness.table.counts
            ):
                first = witness
            if id(first) not in place_of:
                place_of[id(first)] = len(self.distinct)
                self.distinct.append(first)
            self._places.append(place_of[id(first)])

    def shared_out(self, tuning: Tuning) -> Tuning:
        """The tuning of the distinct witnesses and any joins after them, as one of all the witnesses."""
        sizes = Counter(self._places)
        tables = [_part(tuning.tables[place], sizes[place]) for place in self._places]
        line_of = {place: line for line, place in enumerate(tuning.overlapping)}
        pairs = sorted(
            (line_of[place], index) for index, place in enumerate(self._places) if place in line_of
        )
        lines = [line for line, _ in pairs[:MOST_SEATS]]
        return replace(
            tuning,
            tables=(*tables, *tuning.tables[len(self.distinct) :]),
            overlapping=tuple(index for _, index in pairs[:MOST_SEATS]),
            overlap=tuning.overlap[lines][:, lines],
        )


def _part(tuned: Tuned, copies: int) -> Tuned:
    slopes = None if tuned.slopes is None else tuned.slopes / copies
    return replace(tuned, weights=tuple(weight / copies for weight in tuned.weights), slopes=slopes)

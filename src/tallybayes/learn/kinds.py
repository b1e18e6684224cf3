"""Choosing each column's kind from a sample of its cells, with the reason."""

import re
from dataclasses import dataclass

import numpy as np

from tallybayes.core.counting import Labelled
from tallybayes.core.plan import IGNORE, Method
from tallybayes.families.binned import distinct_values
from tallybayes.learn.ids import id_reason, named_like_an_id
from tallybayes.learn.text_kinds import text_kind

_CODE = re.compile(r"\S*[\d@_]\S*|[0-9a-fA-F-]{8,}")


@dataclass(frozen=True)
class KindChooser:
    sample: Labelled
    whole: bool  # Whether the sample is the whole table.
    method: Method
    finds_ids: bool  # Not among the bare columns of an array.
    only_column: bool

    def number_kind(self, name: str) -> tuple[str, str]:
        values = self.sample.batch.numbers(name)
        # The first few cells mostly show that a column is no id.
        if self.finds_ids and not any(value % 1 > 0 for value in values[:5].tolist()):
            distinct, counts = distinct_values(values, None)
            if self._all_differ(len(distinct), counts.sum()) and not (distinct % 1).any():
                filled = ~np.isnan(values)
                if reason := id_reason(name, values[filled], self.sample.y[filled], self.only_column):
                    return IGNORE, f"an id: {reason}"
            if self.method == "classic" and 1 < len(distinct) <= min(5, counts.sum() / 2):
                return (
                    "gaussian",
                    f"numbers, but only {len(distinct)}: to count them, make the kind categorical",
                )
        return "binned" if self.method != "classic" else "gaussian", "numbers"

    def level_kind(self, name: str) -> tuple[str, str]:
        cells = self.sample.batch.levels(name)
        totals = cells.totals()
        all_differ = self._all_differ(len(totals), sum(totals.values()))
        if all_differ and self.finds_ids:
            if all(map(_CODE.fullmatch, list(totals)[:500])):
                return IGNORE, "an id: codes that all differ"
            if named_like_an_id(name):
                return IGNORE, "an id: values that all differ, under an id's name"
        if not totals:
            return "categorical", "no values in the rows that were sampled"
        # Where the sample is the whole table, it shows for certain how seldom values recur.
        weighted = totals if self.sample.weights is None else cells.totals(self.sample.weights)
        seldom_recur = len(weighted) > 0.9 * sum(weighted.values()) if self.whole else all_differ
        return text_kind(weighted, seldom_recur, self.method != "classic") or ("categorical", "categories")

    def _all_differ(self, distinct: int, filled: float) -> bool:
        """A few rows that were pasted twice do not stop an id from being one.

        In a sample, though, even a million levels with many rows each repeat only now and then.
        """
        return distinct > 2 and filled - distinct <= (0.03 * filled if self.whole else 2)

"""Words that a sparse matrix has a column for, though no row uses them."""

import numpy as np
import polars as pl
from msgspec.structs import replace

from tallybayes.core.fitted import Fitted
from tallybayes.core.keys import Words
from tallybayes.core.tally import Table, add
from tallybayes.learn.assembly import classic_model
from tallybayes.sources import Source

_TRACE = 1e-200  # A count that keeps a word in the vocabulary, and changes no sum.


def with_unused_words(fitted: Fitted, source: Source) -> Fitted:
    """In the classic model every column of a sparse matrix is a word and is smoothed, even one of zeros."""
    if not source.vocabularies or fitted.tuning or fitted.plan.settings.too_few_rows:
        return fitted
    tally = fitted.tally
    tables = tuple(
        _with_words(table, source.vocabularies.get(table.key.columns[0])) for table in tally.tables
    )
    return classic_model(fitted.plan, add([replace(tally, tables=tables)]))


def _with_words(table: Table, words: pl.Series | None) -> Table:
    key = table.key
    if words is None or not isinstance(key, Words):
        return table
    unused = [word for word in words.to_list() if word not in key.slot_by_spelling]
    traces = np.full((len(unused), table.counts.shape[1]), _TRACE)
    return Table(key.named([*key.names, *unused]), np.vstack([table.counts, traces]))

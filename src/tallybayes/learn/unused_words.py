"""Words that a sparse matrix has a column for, though no row uses them."""

import numpy as np
from msgspec.structs import replace

from tallybayes.core.adding import add
from tallybayes.core.fitted import Fitted
from tallybayes.core.keys import Words
from tallybayes.core.tally import TRACE, Table
from tallybayes.learn.assembly import classic_model
from tallybayes.sources import Source
from tallybayes.sources.names import numbered


def with_unused_words(fitted: Fitted, source: Source) -> Fitted:
    """In the classic model every column of a sparse matrix is a word and is smoothed, even one of zeros."""
    if not source.sparse_widths or not fitted.is_classic or fitted.plan.settings.too_few_rows:
        return fitted
    tally = fitted.tally
    tables = tuple(
        _with_words(table, source.sparse_widths.get(table.key.columns[0], 0)) for table in tally.tables
    )
    return classic_model(fitted.plan, add([replace(tally, tables=tables)]))


def _with_words(table: Table, words: int) -> Table:
    key = table.key
    if not isinstance(key, Words) or len(key.names) >= words:
        return table
    unused = [word for word in numbered(words) if word not in key.slot_by_spelling]
    traces = np.full((len(unused), table.counts.shape[1]), TRACE)
    return Table(key.named([*key.names, *unused]), np.vstack([table.counts, traces]))

"""Strings as a dictionary and codes, so that the work on spellings is done once for each."""

import numpy as np
import polars as pl

from tallybayes.core.batch import Coded

_FIRST_ROWS = 4_000
_TABLE_BITS = 16


def encode(strings: pl.Series) -> Coded:
    """Looking rows up by hash among the first rows' labels is thrice as fast as building a dictionary."""
    if len(strings) < 4 * _FIRST_ROWS:
        return _built(strings)
    known = strings.head(_FIRST_ROWS).unique(maintain_order=True)
    if len(known) > _FIRST_ROWS // 2:
        return _built(strings)
    known_hashes, hashes = known.hash().to_numpy(), strings.hash().to_numpy()
    table = np.zeros(1 << _TABLE_BITS, np.intp)
    table[known_hashes >> (64 - _TABLE_BITS)] = np.arange(len(known))
    codes = table.take((hashes >> (64 - _TABLE_BITS)).view(np.int64), mode="clip")
    missed = np.flatnonzero(known_hashes.take(codes, mode="clip") != hashes)
    if not len(missed):
        return Coded(known.to_list(), codes)
    rest = _built(strings.gather(missed))
    codes[missed] = rest.codes + len(known)
    return Coded([*known.to_list(), *rest.labels], codes)


def _built(strings: pl.Series) -> Coded:
    physical = strings.cast(pl.Categorical(pl.Categories.random())).to_physical()
    if physical.has_nulls():
        physical = (physical + 1).fill_null(0)
    codes = physical.to_numpy().astype(np.intp)
    rows = np.zeros(codes.max(initial=-1) + 1, np.uint32)
    rows[codes] = np.arange(len(codes), dtype=np.uint32)
    return Coded(strings.gather(rows).to_list(), codes)

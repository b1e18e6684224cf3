"""Text into words."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tallybayes.core.batch import Coded, Floats, Ints, encode


@dataclass(frozen=True)
class Tokens:
    """The words of some cells, one after another."""

    words: Coded
    rows: Ints
    amounts: Floats | None = None  # For words that came with their counts.


def is_turkish(texts: pl.Series) -> bool:
    """Whether capital I should be read as ı. These letters occur in hardly any other language."""
    return texts.dtype == pl.String and (texts.str.contains("[ıİğĞşŞ]").sum() > 0.01 * texts.count())


def split_words(texts: pl.Series, turkish: bool, marks: bool) -> pl.Series:
    """Each cell's lower-case Unicode words. With `marks`, punctuation counts too and every digit is 0."""
    text = pl.first()
    if texts.str.len_bytes().sum() != texts.str.len_chars().sum():
        text = text.str.normalize("NFKC").str.replace_many(["İ", "i\u0307"], ["i", "i"])
    if turkish:
        text = text.str.replace_all("I", "ı", literal=True)
    text = text.str.to_lowercase()
    if marks:
        text = text.str.replace_many(list("123456789"), ["0"] * 9)
    return texts.to_frame().select(text.str.extract_all(r"\w+|[^\w\s]" if marks else r"\w+")).to_series()


def tokenise(texts: pl.Series, turkish: bool, marks: bool) -> Tokens:
    lists = split_words(texts, turkish, marks) if texts.dtype == pl.String else texts
    lengths = lists.list.len().fill_null(0)
    rows = np.repeat(np.arange(len(texts)), lengths.to_numpy())
    flat = lists.filter(lengths > 0).explode()
    if texts.dtype == pl.String:
        return Tokens(encode(flat), rows)
    return Tokens(encode(flat.struct["word"]), rows, flat.struct["count"].cast(pl.Float64).to_numpy())

"""Text into words as the tuned method reads them: in any script, without case or accents."""

import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from itertools import count

import numpy as np
import polars as pl

from tallybayes.core.batch import Coded, Ints

# Thai, Lao, Myanmar, Khmer, hiragana and Chinese put no space between words, so each character is a word.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u309f\u3400-\u9fff\U00020000-\U0003ffff"
_LEFT_OFF = re.compile("[\u0300-\u036f\u05b0-\u05c7\u0640\u064b-\u065f\ufe0f'’ ]")  # By people in haste.


@dataclass(frozen=True)
class FoldedWords:
    """The words of `size` cells, one after another."""

    size: int
    rows: Ints
    words: list[str]  # The distinct ones, folded,
    codes: Ints  # and the place of each word among them.
    typed: Coded  # The same words as they were written.


def folded_words(cells: pl.Series | Coded) -> FoldedWords:
    # Cutting at spaces is cheap, and most chunks recur, so the rest is done once for each distinct chunk.
    texts = cells.labels if isinstance(cells, Coded) else cells.to_list()
    chunks, chunk_codes, chunk_ends = split_each((text or "" for text in texts), str.split)
    typed, codes, ends = split_each(chunks, _word_pattern().findall)
    codes, ends = _repeated(codes, ends, chunk_codes)
    ends = ends.take(chunk_ends)
    if isinstance(cells, Coded):
        codes, ends = _repeated(codes, ends, cells.codes)
    words, folded, _ = split_each(typed, lambda word: (fold_word(word),))
    rows = np.arange(len(cells), dtype=np.int32).repeat(ends[1:] - ends[:-1])
    return FoldedWords(len(cells), rows, words, folded.take(codes), Coded(typed, codes))


def fold_word(word: str) -> str:
    """Çok, COK and cok are one word, and so are can't and cant."""
    if word.isascii():
        return word.lower().replace("'", "") or word
    bare = _LEFT_OFF.sub("", unicodedata.normalize("NFKD", word).casefold()).replace("ı", "i")
    return unicodedata.normalize("NFC", bare) or word


def split_each(strings: Iterable[str], split: Callable[[str], Iterable[str]]) -> tuple[list[str], Ints, Ints]:
    """The distinct parts, the code of each part in turn, and 0 followed by where each string's parts end."""
    code_of: dict[str, int] = defaultdict(count().__next__)
    coded, codes, ends = code_of.__getitem__, array("i"), array("q", [0])
    for parts in map(split, strings):
        codes.extend(map(coded, parts))
        ends.append(len(codes))
    return list(code_of), np.asarray(codes), np.asarray(ends)


def _repeated(codes: Ints, ends: Ints, strings: Ints) -> tuple[Ints, Ints]:
    """The codes and ends that `split_each` would give for the strings of these indexes."""
    lengths = (ends[1:] - ends[:-1]).take(strings)
    new_ends = np.concatenate([[0], lengths.cumsum()])
    places = (ends.take(strings) - new_ends[:-1]).repeat(lengths)
    places += np.arange(len(places))
    return codes.take(places), new_ends


@cache
def _word_pattern() -> re.Pattern[str]:
    """A run of letters and digits, or any other character. Python's \\w lacks the vowel signs of India."""
    signs = "".join(one for one in map(chr, range(0x300, 0x1800)) if unicodedata.category(one)[0] == "M")
    signs += "\u3099\u309a\ufe0f"
    letter = rf"[^\W{UNSPACED}]"
    # Thai writes some vowels as letters, before or after the consonant that they belong to.
    character = rf"[เแโใไ]?\S[{signs}ะาำ]*"
    return re.compile(rf"{letter}+(?:(?:[{signs}]|['’]{letter}){letter}*)*|{character}")

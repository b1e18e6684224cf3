"""Measuring and fitting text. The browser sets it, so widths come from a font that is wider than most."""

import threading
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

import matplotlib
from matplotlib.ft2font import FT2Font

from tallybayes.present.blocks import told_apart
from tallybayes.present.terminal import harmless

SIZE = 12
_FONT_LOCK = threading.Lock()


def width_of(text: str, size: float = SIZE) -> float:
    return size * sum(map(_advance, text))


def cut(text: str, room: float, size: float = SIZE) -> str:
    """The text on one line. If it is too long the middle goes, since long labels often begin alike."""
    text = harmless(text)
    if width_of(text, size) <= room:
        return text
    head, tail = text[:120], text[-60:]
    for kept in range(min(len(text) - 1, 170), 0, -1):
        short = head[: kept - kept // 3].rstrip() + "…" + tail[len(tail) - kept // 3 :].lstrip()
        if width_of(short, size) <= room:
            return short
    return "…"


def cut_all(texts: Sequence[str], room: float, size: float = SIZE) -> list[str]:
    return told_apart(texts, lambda text: cut(text, room, size))


@lru_cache(maxsize=4096)
def _advance(letter: str) -> float:
    """In ems. A letter that the font lacks, such as a Chinese one or an emoji, is taken to be wide."""
    with _FONT_LOCK:
        font = _font()
        if not font.get_char_index(ord(letter)):
            return 1.2
        return font.load_char(ord(letter)).linearHoriAdvance / 65536 / 100


@cache
def _font() -> FT2Font:
    font = FT2Font(str(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")))
    font.set_size(100, 72)
    return font

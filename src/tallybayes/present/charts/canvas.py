"""What all charts share: the palette, the style, and a sheet measured in pixels from its top left corner."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.transforms import Affine2D

from tallybayes.present.charts.lettering import SIZE, cut_all, width_of
from tallybayes.present.charts.svg import INK, svg_of

# After Okabe and Ito's colours for colour-blind readers, in shades that show on white and on black.
BLUE, ORANGE = "#2a84c6", "#e08a00"
PALETTE = (BLUE, ORANGE, "#009e73", "#cc79a7")
MUTED, FAINT = to_rgba(INK, 0.72), to_rgba(INK, 0.13)
NARROW, WIDE = 400, 640
SMALL = 11

_STYLE = {
    "font.size": SIZE,
    "text.parse_math": False,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": to_rgba(INK, 0.4),
    "axes.facecolor": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": INK,
    "grid.alpha": 0.1,
    "lines.linewidth": 2.2,
    **{
        f"{axis}tick.{name}": value
        for axis in "xy"
        for name, value in {"labelcolor": MUTED, "labelsize": SMALL, "major.size": 0, "major.pad": 6}.items()
    },
}
# matplotlib reads its style from one global table, which is put back after each chart.
_STYLE_LOCK = threading.RLock()


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    caption: str  # How to read it.
    svg: str
    wide: bool  # Needs a page's whole width.


class Sheet:
    def __init__(self, width: float, height: float) -> None:
        self.width, self.height = width, height
        self._figure = Figure((width / 72, height / 72), dpi=72, frameon=False)
        self._pixels = Affine2D().scale(1, -1).translate(0, height)

    def text(self, x: float, y: float, text: str, align: str = "left", **style: Any) -> None:
        """`y` is the middle of the line."""
        self._figure.text(
            x, y, text, transform=self._pixels, ha=align, va="center", rotation_mode="anchor", **style
        )

    def line(self, xs: Any, ys: Any, colour: Any, width: float = 1, **style: Any) -> None:
        self._figure.add_artist(Line2D(xs, ys, color=colour, lw=width, transform=self._pixels, **style))

    def box(self, x: float, y: float, width: float, height: float, colour: Any) -> None:
        self._figure.add_artist(Rectangle((x, y), width, height, fc=colour, lw=0, transform=self._pixels))

    def axes(self, left: float, top: float, right: float, bottom: float) -> Axes:
        """Axes with these margins."""
        width, height = self.width - left - right, self.height - top - bottom
        return self._figure.add_axes(
            (left / self.width, bottom / self.height, width / self.width, height / self.height)
        )

    def legend(self, names: Sequence[str], colours: Sequence[Any]) -> None:
        """At the top, in the room that `legend_height` asks for."""
        for (x, y, name), colour in zip(_flowed(names, self.width), colours, strict=True):
            self.box(x, y - 5, 10, 10, colour)
            self.text(x + 15, y, name)

    def chart(self, name: str, title: str, caption: str) -> Chart:
        return Chart(name, title, caption, svg_of(self._figure, title), self.width > NARROW)


@contextmanager
def drawing(width: float, height: float) -> Iterator[Sheet]:
    with _STYLE_LOCK, matplotlib.style.context(["default", _STYLE]):
        yield Sheet(width, height)


def legend_height(names: Sequence[str], width: float) -> float:
    return max((y + 16 for _, y, _ in _flowed(names, width)), default=0)


def _flowed(names: Sequence[str], width: float) -> Iterator[tuple[float, float, str]]:
    x, y = 2.0, 10.0
    for short in cut_all(names, width - 24):
        if x + 17 + width_of(short) > width:
            x, y = 2.0, y + 18
        yield x, y, short
        x += width_of(short) + 28

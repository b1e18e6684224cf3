"""A figure as SVG that can stand in any page: it has no ids and no style sheet, and its text stays text."""

import io
import math
import re
from html import escape
from typing import Any

from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from tallybayes.present.charts.lettering import SIZE, width_of
from tallybayes.present.terminal import harmless

INK = "#010203"  # Becomes the colour of the page's text.
_FONTS = "'Segoe UI',Helvetica,Arial,sans-serif"
_ANCHORS = {"left": ("start", 0.0), "center": ("middle", 0.5), "right": ("end", 1.0)}
_SMALLEST = 0.85  # Of its drawn size. On a narrower screen a chart scrolls, so that its text can be read.
_PATH = re.compile(r"<path [^>]*>")


class _Renderer(RendererSVG):
    """Leaves letters to the browser, so no font needs to have them, and shares nothing by id."""

    draw_markers = RendererBase.draw_markers
    draw_path_collection = RendererBase.draw_path_collection

    def __init__(self, width: float, height: float) -> None:
        self.body = io.StringIO()
        super().__init__(width, height, self.body)  # type: ignore[no-untyped-call]
        self.body.seek(0)
        self.body.truncate()

    def open_group(self, s: str, gid: str | None = None) -> None:
        """Groups would only carry ids."""

    def close_group(self, s: str) -> None:
        """None was opened."""

    def get_text_width_height_descent(self, s: str, prop: Any, ismath: Any) -> tuple[float, float, float]:
        size = prop.get_size_in_points()
        return width_of(s, size), size, size * 0.22

    def draw_text(
        self,
        gc: Any,
        x: float,
        y: float,
        s: str,
        prop: Any,
        angle: float,
        ismath: Any = False,
        mtext: Any = None,
    ) -> None:
        size = prop.get_size_in_points()
        anchor, share = _ANCHORS[mtext.get_horizontalalignment() if mtext else "left"]
        x += share * width_of(s, size) * math.cos(math.radians(angle))
        y -= share * width_of(s, size) * math.sin(math.radians(angle))
        opacity = to_rgba(gc.get_rgb())[3]
        optional = {
            f' text-anchor="{anchor}"': share,
            f' font-size="{size:g}"': size != SIZE,
            ' font-weight="600"': prop.get_weight() == "bold",
            f' opacity="{opacity:g}"': opacity < 1,
            f' transform="rotate({-angle:g} {x:.1f} {y:.1f})"': angle,
        }
        attributes = "".join(text for text, needed in optional.items() if needed)
        self.body.write(f'<text x="{x:.1f}" y="{y:.1f}"{attributes}>{escape(s)}</text>')


def svg_of(figure: Figure, description: str) -> str:
    width, height = figure.bbox.size
    for artist in figure.findobj():
        artist.set_clip_on(False)
    renderer = _Renderer(width, height)
    figure.draw(renderer)
    body = _PATH.sub(_tidied, renderer.body.getvalue())
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:g} {height:g}" role="img" '
        f'aria-label="{escape(harmless(description))}" fill="currentColor" stroke-linejoin="round" '
        f'font-size="{SIZE}" font-family="{_FONTS}" '
        f'style="display:block;width:100%;min-width:{width * _SMALLEST:g}px;max-width:{width * 1.25:g}px;'
        f'height:auto">{body}</svg>'
    )


def _tidied(path: re.Match[str]) -> str:
    short = re.sub(r"(\.\d\d)\d+", r"\1", path[0])
    return " ".join(short.split()).replace(INK, "currentColor")

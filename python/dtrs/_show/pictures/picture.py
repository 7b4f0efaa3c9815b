"""A finished picture, and the files that it can become."""

from collections.abc import Callable
from copy import copy
from html import escape
from importlib.resources import files
from os import PathLike
from pathlib import Path
from string import Template
from typing import Self, TypeAlias
from xml.etree.ElementTree import Element

from dtrs._show.pictures.svg import markup
from dtrs._utils.files import replacing
from dtrs._utils.optional import require

Destination: TypeAlias = str | PathLike[str]

_MAX_PIXELS = 50e6
_MAX_SIDE = 32_000


class Picture:
    """A picture that shows in a notebook, and saves as SVG, PNG or HTML.

    Attributes
    ----------
    width, height : int
        Its size in CSS pixels.
    """

    def __init__(self, drawing: Element, explorable: Callable[[], Element] | None = None) -> None:
        self.width, self.height = int(drawing.attrib["width"]), int(drawing.attrib["height"])
        self._title = drawing.attrib["aria-label"]
        self._drawing, self._svg = drawing, markup(drawing)
        self._explorable = explorable  # A page holds more of a tree, so it is drawn on demand.

    def save(self, path: Destination) -> None:
        """Write a file, whole or not at all, in the format of its ending: .svg, .png or .html."""
        path = Path(path)
        match path.suffix.lower():
            case ".svg":
                content = self.to_svg().encode()
            case ".png":
                content = self.to_png()
            case ".html" | ".htm":
                content = self.to_html().encode()
            case _:
                raise ValueError(f"path must end in .svg, .png or .html. Got {str(path)!r}.")
        with replacing(path) as draft:
            draft.write_bytes(content)

    def _saved_if_asked(self, path: Destination | None) -> Self:
        if path is not None:
            self.save(path)
        return self

    def to_svg(self) -> str:
        """Return the picture as an SVG document."""
        return self._svg

    def to_png(self, scale: float = 2.0) -> bytes:
        """Return the picture as PNG, at `scale` dots per pixel, or less beyond 50 megapixels."""
        if not scale > 0:
            raise ValueError(f"scale must be positive. Got {scale!r}.")
        resvg, matplotlib = require("resvg_py", "PNG"), require("matplotlib", "PNG")
        area, side = self.width * self.height, max(self.width, self.height)
        # Servers often have no fonts, and the text would vanish. Matplotlib brings its own.
        fonts = Path(matplotlib.get_data_path(), "fonts", "ttf")
        return bytes(
            resvg.svg_to_bytes(
                svg_string=self._svg,
                zoom=min(scale, (_MAX_PIXELS / area) ** 0.5, _MAX_SIDE / side),
                font_files=[str(fonts / f"DejaVuSans{style}.ttf") for style in ("", "-Bold")],
            )
        )

    def to_html(self) -> str:
        """Return one page that needs no network, in which to zoom, hover and collapse nodes."""
        page = files(__package__).joinpath("page.html").read_text("utf-8")
        script = files(__package__).joinpath("page.js").read_text("utf-8")
        drawing = markup(self._explorable()) if self._explorable else self._svg
        return Template(page).substitute(title=escape(self._title), drawing=drawing, script=script)

    def _in_notebook(self, caption: str) -> str:
        """Return HTML in which the picture shrinks to fit, as long as it is legible."""
        style = (
            f"width:100%;height:auto;min-width:{0.6 * self.width:.0f}px;max-width:{self.width}px"
        )
        drawing = copy(self._drawing)
        drawing.attrib = drawing.attrib | {"style": style}
        return f'<pre>{escape(caption)}</pre><div style="overflow-x:auto">{markup(drawing)}</div>'

    def _repr_svg_(self) -> str:
        return self._svg

    def __repr__(self) -> str:
        return f"<Picture {self._title!r}, {self.width} x {self.height}>"

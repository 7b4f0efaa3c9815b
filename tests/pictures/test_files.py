import io
import sys

import matplotlib.image
import pytest
import resvg_py

from tests.pictures.drawings import chain, example, parse, text_boxes


def test_a_notebook_shows_what_is_saved(tmp_path):
    picture = chain(2)[0].plot(tmp_path / "tree.SVG")
    assert (tmp_path / "tree.SVG").read_text("utf-8") == picture._repr_svg_()


@pytest.mark.parametrize("has_fonts", [True, False])
def test_png_has_ink_in_every_line_of_text(tmp_path, monkeypatch, has_fonts):
    render = resvg_py.svg_to_bytes
    monkeypatch.setattr(
        resvg_py, "svg_to_bytes", lambda **given: render(**given, skip_system_fonts=not has_fonts)
    )
    picture = chain(2)[0].plot(tmp_path / "tree.png")
    pixels = matplotlib.image.imread(tmp_path / "tree.png")[..., :3].max(axis=2)
    assert pixels.shape == (2 * picture.height, 2 * picture.width)
    for box in text_boxes(parse(picture)):
        left, top, right, bottom = (round(2 * edge) for edge in box)
        assert pixels[top:bottom, left:right].min() < 0.6


def test_png_takes_odd_text_and_a_scale():
    picture = example("odd-id3")
    assert matplotlib.image.imread(io.BytesIO(picture.to_png(1))).shape[1] == picture.width


def test_png_without_its_library_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "resvg_py", None)
    with pytest.raises(ImportError, match=r"pip install .*dtrs\[all\]"):
        chain(2)[0].plot(tmp_path / "tree.png")
    assert not list(tmp_path.iterdir())

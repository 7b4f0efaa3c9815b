"""Draw the README's chart from the tables of docs/benchmarks.md: python -m benchmarks.chart"""

import math
from html import escape
from itertools import count, takewhile
from pathlib import Path
from statistics import median
from typing import NamedTuple

DOCS = Path(__file__).parents[1] / "docs"
CHART = DOCS / "images" / "speed.svg"

# The columns of the table of real tables, and each one's peer.
REAL = {
    "Tree": ("One tree, full depth", "scikit-learn"),
    "Forest": ("Random forest", "oneDAL"),
    "Boosting": ("Histogram boosting", "LightGBM or XGBoost"),
}
GENERATED = {
    "1m-depth10": "One tree, depth 10",
    "1m-full": "One tree, full depth",
    "forest": "Random forest",
    "hist": "Histogram boosting",
}
TITLE = "How many times as long others take"

# An image cannot ask for its page's theme, so each colour reads on white and on near black.
INK, SCIKIT_LEARN, PEER = "#737c87", "#d9772b", "#3d8bd9"
WIDTH, LEFT, RIGHT, TOP, BOTTOM = 760, 170, 610, 36, 34
BAR, BAR_STEP, ROW, HEADING = 16, 19, 46, 28


class Bar(NamedTuple):
    """A peer's time over dtrs's, on each of one or more tables."""

    peer: str
    ratios: list[float]


def measurements(page):
    """Yield each row of the page's tables, as a dict by column name."""
    for block in page.split("\n\n"):
        if block.startswith("|"):
            header, _, *rows = (
                [cell.strip(" `") for cell in line.strip("|").split("|")]
                for line in block.splitlines()
            )
            yield from (dict(zip(header, row, strict=True)) for row in rows)


def real_bars(rows):
    tables = [row for row in rows if "Forest" in row and row.get("Rows")]
    return {
        name: [Bar(peer, [float(row[column]) for row in tables])]
        for column, (name, peer) in REAL.items()
    }


def generated_bars(rows):
    """Return scikit-learn's bar and the fastest other peer's, for each case."""

    def of_case(case):
        timed = [row for row in rows if row.get("Case") == case and "Peer" in row]
        bars = sorted((Bar(row["Peer"], [float(row["Ratio"])]) for row in timed), key=median_of)
        reference = [bar for bar in bars if bar.peer == "scikit-learn"]
        return reference[:1] + [bar for bar in bars if bar not in reference][:1]

    return {name: of_case(case) for case, name in GENERATED.items()}


def median_of(bar):
    return median(bar.ratios)


def text(x, y, words, size=13, **style):
    more = "".join(f' {name.replace("_", "-")}="{value}"' for name, value in style.items())
    return f'<text x="{x:.1f}" y="{y:.1f}" font-size="{size}"{more}>{escape(words)}</text>'


def box(x, y, width, height, colour):
    size = f'width="{width:.1f}" height="{height}"'
    return f'<rect x="{x:.1f}" y="{y:.1f}" {size} rx="2" fill="{colour}"/>'


def draw_bar(bar, y, place):
    """Draw the median, with a dot for each table if there are several."""
    colour = SCIKIT_LEARN if bar.peer == "scikit-learn" else PEER
    ratio = median_of(bar)
    start, end = sorted([LEFT, place(ratio)])
    yield box(start, y - BAR / 2, end - start, BAR, colour)
    if len(bar.ratios) > 1:
        for x in map(place, bar.ratios):
            yield f'<circle cx="{x:.1f}" cy="{y + BAR / 2 + 6:.1f}" r="2.5" fill="{colour}"/>'
    label = f"{ratio:.{0 if ratio >= 10 else 1}f}\u00d7 {bar.peer}"
    yield text(end + 6, y + 4.5, label, fill=colour, font_weight=600)


def render():
    rows = list(measurements((DOCS / "benchmarks.md").read_text(encoding="utf-8")))
    sections = {
        "Real tables: the median, and a dot for each table": real_bars(rows),
        "A generated table of 28 continuous columns": generated_bars(rows),
    }
    all_bars = [bar for cases in sections.values() for bars in cases.values() for bar in bars]
    longest = max(max(bar.ratios) for bar in all_bars)

    def place(ratio):
        return LEFT + (RIGHT - LEFT) * math.log(ratio) / math.log(longest)

    candidates = (step * 10**power for power in count() for step in (1, 3))
    ticks = list(takewhile(lambda tick: tick <= longest, candidates))
    shapes, bottom = [text(0, 20, TITLE, 16, font_weight=600)], TOP
    for heading, cases in sections.items():
        shapes.append(text(0, bottom + 18, heading, 14, font_weight=600))
        top = bottom + HEADING
        bottom = top + ROW * len(cases)
        for tick in ticks:
            line, opacity = f"M{place(tick):.1f} {top}V{bottom}", 1 if tick == 1 else 0.2
            shapes.append(f'<path d="{line}" stroke="{INK}" stroke-opacity="{opacity}"/>')
        for index, (name, bars) in enumerate(cases.items()):
            middle = top + ROW * (index + 0.5)
            shapes.append(text(0, middle + 5, name, 14))
            for at, bar in enumerate(bars):
                shapes += draw_bar(bar, middle + BAR_STEP * (at - (len(bars) - 1) / 2), place)
    for tick in ticks:
        label = "dtrs = 1" if tick == 1 else f"{tick}\u00d7"
        shapes.append(text(place(tick), bottom + 18, label, 12, text_anchor="middle"))

    height = bottom + BOTTOM
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" role="img" fill="{INK}" '
        'font-family="Segoe UI, Helvetica, Arial, DejaVu Sans, sans-serif">'
    )
    return "\n".join([opening, f"<title>{TITLE}, on a log scale</title>", *shapes, "</svg>\n"])


if __name__ == "__main__":
    CHART.write_text(render(), encoding="utf-8")

"""Draw the README's chart from the tables of docs/benchmarks.md: python -m benchmarks.chart"""

import math
from html import escape
from itertools import count, takewhile
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
CHART = DOCS / "images" / "speed.svg"

CASES = {
    "1m-depth10": "One tree, depth 10",
    "1m-full": "One tree, full depth",
    "predict-full": "Predicting with it",
    "forest": "Random forest",
    "hist": "Histogram boosting",
    "gradient": "Gradient boosting",
}
TITLE = "How many times as long others take"

# An image cannot ask for its page's theme, so each colour reads on white and on near black.
INK, SCIKIT_LEARN, PEER = "#737c87", "#d9772b", "#3d8bd9"
WIDTH, LEFT, RIGHT, TOP, BOTTOM = 760, 170, 700, 52, 34
BAR, BAR_STEP, ROW = 16, 19, 52


def measurements(page):
    """Yield each row of the page's tables, as a dict by column name."""
    for block in page.split("\n\n"):
        if block.startswith("|"):
            header, _, *rows = (
                [cell.strip(" `") for cell in line.strip("|").split("|")]
                for line in block.splitlines()
            )
            yield from (dict(zip(header, row, strict=True)) for row in rows)


def bars(rows):
    """Return scikit-learn's row and the fastest other peer's, where measured, with colours."""
    by_speed = sorted(rows, key=lambda row: float(row["Ratio"]))
    reference = [(row, SCIKIT_LEARN) for row in by_speed if row["Peer"] == "scikit-learn"]
    others = [(row, PEER) for row in by_speed if row["Peer"] != "scikit-learn"]
    return reference[:1] + others[:1]


def text(x, y, words, size=13, **style):
    more = "".join(f' {name.replace("_", "-")}="{value}"' for name, value in style.items())
    return f'<text x="{x:.1f}" y="{y:.1f}" font-size="{size}"{more}>{escape(words)}</text>'


def box(x, y, width, height, colour):
    size = f'width="{width:.1f}" height="{height}"'
    return f'<rect x="{x:.1f}" y="{y:.1f}" {size} rx="2" fill="{colour}"/>'


def render():
    rows = list(measurements((DOCS / "benchmarks.md").read_text(encoding="utf-8")))
    groups = {
        name: bars(row for row in rows if row.get("Case") == case and "Peer" in row)
        for case, name in CASES.items()
    }
    longest = max(float(row["Ratio"]) for group in groups.values() for row, _ in group)
    bottom = TOP + ROW * len(groups)

    def place(ratio):
        return LEFT + (RIGHT - LEFT) * math.log(ratio) / math.log(longest)

    shapes = [text(0, 20, TITLE, 16, font_weight=600)]
    for x, name, colour in ((520, "scikit-learn", SCIKIT_LEARN), (640, "fastest peer", PEER)):
        shapes += [box(x, 9, 12, 12, colour), text(x + 18, 20, name)]
    ticks = (step * 10**power for power in count() for step in (1, 3))
    for tick in takewhile(lambda tick: tick <= longest, ticks):
        label, opacity = ("dtrs = 1", 1) if tick == 1 else (f"{tick}\u00d7", 0.2)
        line = f"M{place(tick):.1f} {TOP - 6}V{bottom}"
        shapes.append(f'<path d="{line}" stroke="{INK}" stroke-opacity="{opacity}"/>')
        shapes.append(text(place(tick), bottom + 18, label, 12, text_anchor="middle"))
    for index, (name, group) in enumerate(groups.items()):
        middle = TOP + ROW * (index + 0.5)
        shapes.append(text(0, middle - 3, name, 14, font_weight=600))
        shapes.append(text(0, middle + 14, f"dtrs: {group[0][0]['dtrs']}", 12))
        for at, (row, colour) in enumerate(group):
            y = middle + BAR_STEP * (at - (len(group) - 1) / 2)
            start, end = sorted([LEFT, place(float(row["Ratio"]))])
            label = f"{row['Ratio']}\u00d7" + (f" {row['Peer']}" if colour == PEER else "")
            shapes.append(box(start, y - BAR / 2, end - start, BAR, colour))
            shapes.append(text(end + 6, y + 4.5, label, fill=colour, font_weight=600))

    height = bottom + BOTTOM
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" role="img" fill="{INK}" '
        'font-family="Segoe UI, Helvetica, Arial, DejaVu Sans, sans-serif">'
    )
    return "\n".join([opening, f"<title>{TITLE}, on a log scale</title>", *shapes, "</svg>\n"])


if __name__ == "__main__":
    CHART.write_text(render(), encoding="utf-8")

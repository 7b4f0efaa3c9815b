"""Where cards and branches go. The tree runs left to right, with a column for each level.

Every subtree has a horizontal band to itself, and branches bend only between columns, so nothing
can overlap. page.js repeats `stack` and `ribbon` when nodes are collapsed.
"""

from dtrs._show.pictures.outline import Spot

GAP = 10


def stack(spots: list[Spot], heights: dict[Spot, float]) -> tuple[dict[Spot, float], float]:
    """Return the middle of each spot, and the height of them all. `spots` is in preorder."""
    bands: dict[Spot, float] = {}
    below: dict[Spot, float] = {}
    for spot in reversed(spots):
        below[spot] = sum(bands[child] for child in spot.children)
        bands[spot] = max(heights[spot] + GAP, below[spot])
    tops = {spots[0]: 0.0}
    for spot in spots:
        top = tops[spot] + (bands[spot] - below[spot]) / 2
        for child in spot.children:
            tops[child] = top
            top += bands[child]
    middles: dict[Spot, float] = {}
    for spot in reversed(spots):
        half = (heights[spot] + GAP) / 2
        wanted = tops[spot] + half
        if spot.children:
            wanted = (middles[spot.children[0]] + middles[spot.children[-1]]) / 2
        middles[spot] = min(max(wanted, tops[spot] + half), tops[spot] + bands[spot] - half)
    return middles, bands[spots[0]]


def ribbon(xs: list[float], start: float, end: float, upper: float, lower: float) -> str:
    """Outline the stripe between two offsets from a branch's middle line.

    That line runs from the height `start` at `xs[0]` to `end` at `xs[3]`, and bends between the
    other two.
    """
    left, bend, straight, right = xs
    # Shifting the edges sideways keeps a steep branch as wide as a level one.
    lean = max(-0.9, min(0.9, (start - end) / (straight - bend) / 2))
    a, b = ((bend + straight) / 2 + lean * offset for offset in (upper, lower))
    return (
        f"M{left:.1f} {start + upper:.2f}H{bend:.1f}"
        f"C{a:.1f} {start + upper:.2f} {a:.1f} {end + upper:.2f} {straight:.1f} {end + upper:.2f}"
        f"H{right:.1f}V{end + lower:.2f}H{straight:.1f}"
        f"C{b:.1f} {end + lower:.2f} {b:.1f} {start + lower:.2f} {bend:.1f} {start + lower:.2f}"
        f"H{left:.1f}Z"
    )

"""The geometry of cards and branches.

Every subtree has a band to itself, and branches bend only between a card and its children's labels,
so nothing can overlap. page.js repeats `stack` and `ribbon` when nodes are collapsed.
"""

from collections.abc import Sequence

from dtrs._show.pictures.selection import DrawnNode

GAP = 10


def stack(
    drawn_nodes: list[DrawnNode], heights: dict[DrawnNode, float]
) -> tuple[dict[DrawnNode, float], float]:
    """Return the middle of each node, and the height of them all. The nodes are in preorder."""
    bands: dict[DrawnNode, float] = {}  # The height that each subtree has to itself.
    below: dict[DrawnNode, float] = {}  # How much of that its children's bands take.
    for drawn in reversed(drawn_nodes):
        below[drawn] = sum(bands[child] for child in drawn.children)
        bands[drawn] = max(heights[drawn] + GAP, below[drawn])
    tops = {drawn_nodes[0]: 0.0}
    for drawn in drawn_nodes:
        top = tops[drawn] + (bands[drawn] - below[drawn]) / 2
        for child in drawn.children:
            tops[child] = top
            top += bands[child]
    middles: dict[DrawnNode, float] = {}
    for drawn in reversed(drawn_nodes):
        half = (heights[drawn] + GAP) / 2
        wanted = tops[drawn] + half
        if drawn.children:
            wanted = (middles[drawn.children[0]] + middles[drawn.children[-1]]) / 2
        middles[drawn] = min(max(wanted, tops[drawn] + half), tops[drawn] + bands[drawn] - half)
    return middles, bands[drawn_nodes[0]]


def ribbon(xs: Sequence[float], start: float, end: float, upper: float, lower: float) -> str:
    """Return the SVG path of the stripe between two offsets from a branch's middle line.

    That line runs from the height `start` at `xs[0]` to `end` at `xs[2]`, and is level from
    `xs[1]` on.
    """
    bend, straight, right = xs
    # Shifting the edges sideways keeps a steep branch as wide as a level one.
    lean = max(-0.9, min(0.9, (start - end) / (straight - bend) / 2))
    a, b = ((bend + straight) / 2 + lean * offset for offset in (upper, lower))
    return (
        f"M{bend:.1f} {start + upper:.2f}"
        f"C{a:.1f} {start + upper:.2f} {a:.1f} {end + upper:.2f} {straight:.1f} {end + upper:.2f}"
        f"H{right:.1f}V{end + lower:.2f}H{straight:.1f}"
        f"C{b:.1f} {end + lower:.2f} {b:.1f} {start + lower:.2f} {bend:.1f} {start + lower:.2f}Z"
    )

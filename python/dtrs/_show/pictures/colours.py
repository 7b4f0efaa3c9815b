"""Colours that stay apart for colour-blind readers."""

INK = "#1c2430"
MUTED = "#5f6b7a"
RULE = "#cfd5dd"
FAINT = "#eceff3"
PAPER = "#ffffff"
OTHER = "#aab2bd"

# Okabe and Ito's seven, with Paul Tol's indigo and wine before the pale yellow.
CLASSES = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
    "#332288",
    "#882255",
    "#f0e442",
)
BLUE, ORANGE = CLASSES[0], CLASSES[5]

_LOW_TO_HIGH = ("#08519c", "#5aa5d6", "#c9c7c2", "#eea23c", "#c24a00")


def mix(start: str, end: str, share: float) -> str:
    pairs = zip(bytes.fromhex(start[1:]), bytes.fromhex(end[1:]), strict=True)
    return "#" + bytes(round(a + (b - a) * share) for a, b in pairs).hex()


def diverging(position: float) -> str:
    """Return a colour from blue at -1, through grey, to orange at 1."""
    step = 2 * (min(1.0, max(-1.0, position)) + 1)
    below = min(int(step), 3)
    return mix(_LOW_TO_HIGH[below], _LOW_TO_HIGH[below + 1], step - below)

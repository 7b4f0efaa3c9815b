"""Colours that stay apart for colour-blind readers."""

INK = "#1c2430"
SOFT_INK = "#2b3442"
MUTED = "#5f6b7a"
RULE = "#cfd5dd"
FAINT = "#eceff3"
PAPER = "#ffffff"
OTHER = "#aab2bd"
BRANCH = "#8692a1"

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
# Each is darker than the last, so that they print in grey, and dark text is legible on them all.
_PALE_TO_DEEP = ("#fffdf8", "#fee6c0", "#fdc580", "#f9a04c", "#f07d2e")
EVENT = "#a63c00"


def mix(start: str, end: str, share: float) -> str:
    pairs = zip(bytes.fromhex(start[1:]), bytes.fromhex(end[1:]), strict=True)
    return "#" + bytes(round(a + (b - a) * share) for a, b in pairs).hex()


def diverging(position: float) -> str:
    """Return a colour from blue at -1, through grey, to orange at 1."""
    return _along(_LOW_TO_HIGH, (position + 1) / 2)


def sequential(position: float) -> str:
    """Return a colour from nearly white at 0 to orange at 1."""
    return _along(_PALE_TO_DEEP, position)


def _along(scale: tuple[str, ...], position: float) -> str:
    step = (len(scale) - 1) * min(1.0, max(0.0, position))
    below = min(int(step), len(scale) - 2)
    return mix(scale[below], scale[below + 1], step - below)

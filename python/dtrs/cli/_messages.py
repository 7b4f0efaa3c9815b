"""What the command says on stderr."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_NAMES_SHOWN = 12
_NAME_LENGTH = 60


def say(kind: str, message: object) -> None:
    """Write one line, in which a file's text cannot pass for a terminal's commands."""
    line = " ".join(str(message).split())
    safe = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
    print(f"{kind}: {safe}", file=sys.stderr)


def note(message: object) -> None:
    say("note", message)


def listed(names: Iterable[object]) -> str:
    shown = [repr(str(name)[:_NAME_LENGTH]) for name in names]
    more = f" and {len(shown) - _NAMES_SHOWN} more" if len(shown) > _NAMES_SHOWN else ""
    return ", ".join(shown[:_NAMES_SHOWN]) + more


def rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"


@contextmanager
def working(activity: str) -> Iterator[None]:
    """Show a step: with a spinner on a terminal, and as a plain line in a log."""
    if not sys.stderr.isatty():
        print(f"{activity}...", file=sys.stderr)
        yield
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(activity)):
        yield

"""The `dtrs` command."""

import sys

from dtrs._utils.optional import require


def main() -> None:
    try:
        require("click", "The dtrs command")
    except ImportError as error:
        sys.exit(f"error: {error}")
    from dtrs.cli._commands import run

    sys.exit(run(sys.argv[1:]))

"""`python -m dtrs` is the `dtrs` command."""

from dtrs.cli import main

if __name__ == "__main__":
    main()

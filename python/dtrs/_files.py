"""Writing a file so that readers see either the old one or the whole of the new one."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a path to write to, which takes the place of `path` if the block ends well."""
    if Path(path).exists() and not Path(path).is_file():
        yield Path(path)  # A device or a pipe must stay what it is, and a folder will refuse.
        return
    target = Path(path).resolve()
    draft = target.with_name(f".dtrs-{secrets.token_hex(8)}{''.join(target.suffixes[-2:])}")
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)

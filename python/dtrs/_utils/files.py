"""Writing a file so that readers see either the old one or the whole of the new one."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# In seconds, about five in all.
_PAUSES = (0.001, 0.003, 0.01, 0.03, *[0.05] * 100)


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
        _replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def _replace(draft: Path, target: Path) -> None:
    """Windows refuses while a reader or a virus scanner has either file open, so wait for it."""
    for pause in _PAUSES:
        try:
            draft.replace(target)
            return
        except PermissionError:
            time.sleep(pause)
    try:
        draft.replace(target)
    except PermissionError as error:
        reason = "Cannot replace the file, which is protected or open in another program"
        raise PermissionError(error.errno, reason, os.fspath(target)) from error

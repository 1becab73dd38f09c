"""Writing a file whole or not at all. Every file that the package writes goes through here."""

import os
import stat
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from uuid import uuid4


def write_whole(path: str | Path, data: bytes) -> None:
    """Write a file so that a failure or an interruption leaves the old one as it was.

    The file keeps its permissions, a symbolic link is followed, and a read-only file is refused.
    A device, a pipe or this process's own output cannot be replaced, and is written to directly.
    """
    path = Path(path)
    try:
        old = path.stat()
    except FileNotFoundError:
        _replace(path, data, None)
        return
    if (descriptor := _standard_stream(old)) is not None:
        (sys.stdout if descriptor == 1 else sys.stderr).flush()
        with open(descriptor, "wb", closefd=False) as stream:
            stream.write(data)
    elif stat.S_ISREG(old.st_mode) and old.st_nlink:
        os.close(os.open(path, os.O_WRONLY))  # Renaming would get round a read-only file.
        _replace(path, data, old)
    else:
        path.write_bytes(data)


def _standard_stream(file: os.stat_result) -> int | None:
    """Return 1 or 2 if standard output or error goes to this file, as for /dev/stdout."""
    for descriptor in (1, 2):
        with suppress(OSError):  # It may be closed.
            if file.st_ino and os.path.samestat(file, os.fstat(descriptor)):
                return descriptor
    return None


def _replace(path: Path, data: bytes, old: os.stat_result | None) -> None:
    """Write a draft beside the file, and rename it in one step."""
    target = path.resolve()
    draft = target.with_name(f".{uuid4().hex}.draft")
    mode = 0o666 if old is None else 0o600  # A private file's draft is private too.
    try:
        with open(draft, "xb", opener=partial(os.open, mode=mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if old is not None:
            _copy_permissions(old, draft)
        draft.replace(target)
    except OSError as error:  # It would name the draft.
        cause = f"{error.strerror} in {target.parent}"
        raise OSError(error.errno, cause, str(path)) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _copy_permissions(old: os.stat_result, draft: Path) -> None:
    """Copy as much as the user's rights and the file system allow."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(draft, -1, old.st_gid)
            os.chown(draft, old.st_uid, -1)
    with suppress(OSError):
        draft.chmod(stat.S_IMODE(old.st_mode))

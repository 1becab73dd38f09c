"""Reading the files that users name."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qiskit_liegen.support.errors import InputError, LiegenError, LimitError
from qiskit_liegen.support.limits import MAX_FILE_BYTES


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """Return a file's content, and refuse a file that is missing or too large."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must name a file, and not be a {type(path).__name__}.")
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path} is not a file." if path.exists() else f"{path} does not exist.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise LimitError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB.")
    return path.read_bytes()


def decoded(data: bytes, name: str) -> str:
    """Return UTF-8 text, with or without a byte-order mark, with any kind of line end."""
    try:
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text; save it as UTF-8.") from None


@contextmanager
def naming(name: str | Path) -> Iterator[None]:
    """Put a file's name before the message of any error of ours that the block raises."""
    try:
        yield
    except LiegenError as error:
        raise type(error)(f"{name}: {error}") from None

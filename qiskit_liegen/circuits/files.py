"""Files that users write."""

from pathlib import Path

from qiskit_liegen.errors import InputError, LimitError

MAX_FILE_BYTES = 20_000_000


def read_text(path: Path) -> str:
    """Return a UTF-8 text file, with or without a byte-order mark."""
    _check_size(path)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8.") from None


def _check_size(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path} is not a file." if path.exists() else f"{path} does not exist.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise LimitError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB.")

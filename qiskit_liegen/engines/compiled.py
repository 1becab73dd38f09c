"""How kernels are compiled: once, to a cache on disk, and without Python's lock."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, serialize
from numba.extending import intrinsic

F = TypeVar("F", bound=Callable[..., Any])


_ARITHMETIC: dict[str, Any] = {"fastmath": {"contract", "reassoc", "nsz"}, "error_model": "numpy"}


def compiled(function: F) -> F:
    """Compile a function on first use. Sums may be reordered, which lets them be vectorised."""
    kernel: Any = numba.njit(nogil=True, **_ARITHMETIC)(function)
    with suppress(RuntimeError):  # No folder for the cache can be written.
        kernel._cache = _OptionalCache(function)
    return cast(F, kernel)


def inlined(function: F) -> F:
    """Compile a helper into each kernel that calls it.

    A helper that stays a call exists twice, alone and in its caller's cache, and the two copies
    round differently. Results would then change between the first process and later ones.
    """
    return cast(F, numba.njit(forceinline=True, **_ARITHMETIC)(function))


def _count_bits(context: Any, number: Any) -> tuple[Any, Callable[..., Any]]:
    return number(number), lambda context, builder, signature, given: builder.ctpop(*given)


bit_count = cast(Callable[[int], int], intrinsic(_count_bits))
"""Within a kernel, `int.bit_count`, which numba lacks."""


class _CheckedEntries(caching.CompileResultCacheImpl):
    """Machine code with a checksum, since damaged code could crash or give wrong numbers."""

    def reduce(self, result: Any) -> tuple[bytes, bytes]:
        data = serialize.dumps(super().reduce(result))  # type: ignore[no-untyped-call]
        return hashlib.sha256(data).digest(), data

    def rebuild(self, context: Any, entry: tuple[bytes, bytes]) -> Any:
        checksum, data = entry
        if hashlib.sha256(data).digest() != checksum:
            raise pickle.UnpicklingError("The checksum differs.")
        return super().rebuild(context, pickle.loads(data))  # type: ignore[no-untyped-call]


class _OptionalCache(caching.FunctionCache):
    """The cache of numba's `cache=True`, except that a failure only costs compiling again."""

    _impl_class = _CheckedEntries

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)  # type: ignore[no-untyped-call]
        except Exception:  # A damaged pickle can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):  # Saving reads the index too.
            super().save_overload(signature, result)  # type: ignore[no-untyped-call]

"""How kernels are compiled: once, to a cache on disk, and without Python's lock."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


_ARITHMETIC: dict[str, Any] = {"fastmath": {"contract", "reassoc", "nsz"}, "error_model": "numpy"}


def compiled(function: F) -> F:
    """Compile a function on first use. Sums may be reordered, which lets them be vectorised."""
    return cast(F, numba.njit(cache=True, nogil=True, **_ARITHMETIC)(function))


def inlined(function: F) -> F:
    """Compile a helper into each kernel that calls it.

    A helper that stays a call exists twice, alone and in its caller's cache, and the two copies
    round differently. Results would then change between the first process and later ones.
    """
    return cast(F, numba.njit(forceinline=True, **_ARITHMETIC)(function))

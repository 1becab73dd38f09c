"""A type for kernels: `LANES` complex numbers in two of the processor's vectors.

It has the arithmetic of `complex`, lane by lane, so one formula serves both. numba vectorises only
long loops whose arrays it can tell apart, which rules out amplitudes that are listed in a table.

In memory it is a row of a two-dimensional array of floats: the real parts, then the imaginary ones.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    models,
    overload,
    overload_attribute,
    overload_method,
    register_model,
)

from qiskit_liegen.support.arguments import Array

LANES = 4

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_PARTS = ir.ArrayType(_VECTOR, 2)
_ZERO = ir.Constant(_VECTOR, [0.0] * LANES)
_FLAGS = ("contract", "reassoc", "nsz")
_INLINED: Any = {"forceinline": True}

_Parts: TypeAlias = tuple[Any, Any]
"""The real and the imaginary vector, as values of LLVM."""


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="ComplexLanes")


_LANES = _Lanes()
register_model(_Lanes)(lambda manager, own: models.PrimitiveModel(manager, own, _PARTS))


def _address(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, given[0])
    return builder.gep(builder.bitcast(array.data, _PARTS.as_pointer()), [given[1]])


def _load(context: Any, array: Any, row: Any) -> Any:
    def write_code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.load(_address(context, builder, signature, given), align=8)

    return _LANES(array, types.intp), write_code


def _store(context: Any, array: Any, row: Any, value: Any) -> Any:
    def write_code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        builder.store(given[2], _address(context, builder, signature, given), align=8)
        return context.get_dummy_value()

    return types.void(array, types.intp, _LANES), write_code


def _spread(context: Any, number: Any) -> Any:
    def write_code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        parts = [_ZERO, _ZERO]
        for lane in range(LANES):
            parts = [
                builder.insert_element(
                    own, builder.extract_value(given[0], k), ir.IntType(32)(lane)
                )
                for k, own in enumerate(parts)
            ]
        return cgutils.pack_array(builder, parts)

    return _LANES(types.complex128), write_code


load = cast(Callable[[Array, int], complex], intrinsic(_load))
"""Return the numbers in one row of a contiguous array that has 2·`LANES` columns."""

store = cast(Callable[[Array, int, complex], None], intrinsic(_store))
"""Write the numbers into one row of such an array."""

spread = cast(Callable[[complex], complex], intrinsic(_spread))
"""Return one number in every lane."""


def _code_of(formula: Callable[..., _Parts]) -> Callable[..., Any]:
    def write_code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        parts = (builder.extract_value(value, k) for value in given for k in range(2))
        return cgutils.pack_array(builder, formula(builder, *parts))

    return write_code


def _binary(function: Callable[..., Any], formula: Callable[..., _Parts]) -> None:
    code: Any = intrinsic(lambda context, a, b: (_LANES(a, b), _code_of(formula)))
    overload(function, jit_options=_INLINED)(
        lambda a, b: (lambda a, b: code(a, b)) if a == b == _LANES else None
    )


def _unary(register: Callable[..., Any], name: str, formula: Callable[..., _Parts]) -> None:
    code: Any = intrinsic(lambda context, a: (_LANES(a), _code_of(formula)))
    register(_Lanes, name, jit_options=_INLINED)(lambda a: lambda a: code(a))


def _product(builder: Any, a: Any, b: Any, c: Any, d: Any) -> _Parts:
    """Return (a + ib)(c + id)."""
    ac, bd, ad, bc = (builder.fmul(*two, flags=_FLAGS) for two in ((a, c), (b, d), (a, d), (b, c)))
    return builder.fsub(ac, bd, flags=_FLAGS), builder.fadd(ad, bc, flags=_FLAGS)


def _sum(builder: Any, a: Any, b: Any, c: Any, d: Any) -> _Parts:
    return builder.fadd(a, c, flags=_FLAGS), builder.fadd(b, d, flags=_FLAGS)


def _difference(builder: Any, a: Any, b: Any, c: Any, d: Any) -> _Parts:
    return builder.fsub(a, c, flags=_FLAGS), builder.fsub(b, d, flags=_FLAGS)


_binary(operator.mul, _product)
_binary(operator.add, _sum)
_binary(operator.sub, _difference)
_unary(overload_method, "conjugate", lambda builder, a, b: (a, builder.fneg(b, flags=_FLAGS)))
_unary(overload_attribute, "real", lambda builder, a, b: (a, _ZERO))
_unary(overload_attribute, "imag", lambda builder, a, b: (b, _ZERO))

"""A vector of float32 for Numba's kernels, which works on all its lanes at once.

Whether the compiler vectorises a loop depends on its version and on the processor. This always is:
in one AVX-512 register, two of AVX2, or four of NEON.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
FLOATS, INDICES = (ir.VectorType(kind, LANES) for kind in (ir.FloatType(), ir.IntType(32)))
FAST = ("fast",)


class Vector(types.Type):  # type: ignore[misc]
    """Its type, as Numba knows it."""


vector = Vector("vector")
register_model(Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    first = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(first, [index]), FLOATS.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """LANES numbers of a contiguous array, from that flat index on."""

    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.load(_address(context, builder, array, *given), align=4)

    return vector(array, types.intp), code


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> None:
        builder.store(given[2], _address(context, builder, array, *given[:2]), align=4)

    return types.void(array, types.intp, vector), code


@intrinsic
def full(_: Any, number: Any) -> Any:
    """One number in every lane."""

    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        first = builder.insert_element(FLOATS(None), given[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, INDICES(None))

    return vector(types.float32), code


@intrinsic
def where_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a < b."""

    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *given[:2]), *given[2:])

    return vector(vector, vector, vector, vector), code


def _define(sign: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
            return getattr(builder, instruction)(*given, flags=FAST)

        return vector(vector, vector), code

    overload(sign)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == vector else None)


for _sign, _instruction in {
    operator.add: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
}.items():
    _define(_sign, _instruction)

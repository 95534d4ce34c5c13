"""A vector of 16 float32 lanes for Numba, which LLVM maps to the registers of any processor.

Numba vectorises only a loop's innermost level, so it cannot keep a tile of a matrix product in
registers, and its `exp` and `log` are scalar. Arrays here are flat, and nothing checks an offset.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
FLOATS, INTEGERS = (ir.VectorType(each, LANES) for each in (ir.FloatType(), ir.IntType(32)))
MANTISSA_BITS = 23
# Polynomials, from the highest power down, that are exact to float32's rounding: of 2^x on
# [−½, ½], and in s² of log(m) / s, where s = (m − 1) / (m + 1) and m lies within √2 of 1.
EXP2 = tuple(math.log(2) ** power / math.factorial(power) for power in range(6, -1, -1))
LOG = (2 / 7, 2 / 5, 2 / 3, 2.0)
ROOT_OF_HALF = int(np.float32(math.sqrt(0.5)).view(np.int32))
# Adding this rounds a float32 to a whole number, which then stands in its lowest bits.
ROUNDER = 1.5 * 2**MANTISSA_BITS
# Smaller weights count for nothing in a softmax, and their products would be slow denormals.
LEAST_POWER = -60.0

type Vector = Any


class _VectorType(types.Type):  # type: ignore[misc]
    pass


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, FLOATS)


_vector = _VectorType("float32x16")


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(data, [arguments[1]])


def _repeated(builder: Any, number: Any) -> Any:
    first = builder.insert_element(FLOATS(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, INTEGERS(None))


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """`array[at : at + LANES]`."""

    def emit(context: Any, builder: Any, *call: Any) -> Any:
        pointer = builder.bitcast(_pointer(context, builder, *call), FLOATS.as_pointer())
        return builder.load(pointer, align=4)

    return _vector(array, types.intp), emit


@intrinsic
def broadcast(_: Any, array: Any, at: Any) -> Any:
    """`array[at]` in every lane."""

    def emit(context: Any, builder: Any, *call: Any) -> Any:
        return _repeated(builder, builder.load(_pointer(context, builder, *call)))

    return _vector(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    """`array[at : at + LANES] = vector`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _pointer(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(pointer, FLOATS.as_pointer()), align=4)

    return types.void(array, types.intp, _vector), emit


@intrinsic
def filled(_: Any, number: Any) -> Any:
    """`number` in every lane."""
    return _vector(types.float32), lambda _, builder, __, values: _repeated(builder, *values)


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(_: Any, builder: Any, __: Any, vectors: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), FLOATS])
        add = get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{LANES}f32")
        return builder.call(add, [ir.FloatType()(-0.0), *vectors], fastmath=("reassoc",))

    return types.float32(_vector), emit


def _binary(emit: Callable[..., Any]) -> Any:
    """A function of two vectors, from one that is given LLVM's builder and both."""

    def typed(_: Any, left: Any, right: Any) -> Any:
        return _vector(_vector, _vector), lambda _, builder, __, pair: emit(builder, *pair)

    return intrinsic(typed)


def _define(symbol: Any, instruction: str) -> None:
    apply = _binary(lambda builder, *pair: getattr(builder, instruction)(*pair, flags=["contract"]))

    @overload(symbol)
    def _(left, right):  # type: ignore[no-untyped-def]
        return (lambda left, right: apply(left, right)) if left == right == _vector else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


@intrinsic
def where_less(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where left < right."""

    def emit(_: Any, builder: Any, __: Any, vectors: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *vectors[:2]), *vectors[2:])

    return _vector(*[_vector] * 4), emit


@_binary
def maximum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


@njit(forceinline=True)
def minimum(left: Vector, right: Vector) -> Vector:
    return where_less(left, right, left, right)


def _unary(name: str) -> Any:
    """One of LLVM's own functions, lane by lane."""

    def emit(_: Any, builder: Any, __: Any, vectors: Any) -> Any:
        kind, symbol = ir.FunctionType(FLOATS, [FLOATS]), f"llvm.{name}.v{LANES}f32"
        return builder.call(get_or_insert_function(builder.module, kind, symbol), vectors)

    def typed(_: Any, vector: Any) -> Any:
        return _vector(_vector), emit

    return intrinsic(typed)


absolute, sqrt = _unary("fabs"), _unary("sqrt")


@_binary
def _scaled(builder: Any, vector: Any, rounded: Any) -> Any:
    """vector × 2^n, where `rounded` is n + ROUNDER."""
    power = builder.shl(builder.bitcast(rounded, INTEGERS), INTEGERS(MANTISSA_BITS))
    return builder.bitcast(builder.add(builder.bitcast(vector, INTEGERS), power), FLOATS)


@intrinsic
def _split(_: Any, vector: Any) -> Any:
    """m and n, where vector = m × 2^n and m lies within √2 of 1."""

    def emit(context: Any, builder: Any, signature: Any, vectors: Any) -> Any:
        bits, shift = builder.bitcast(vectors[0], INTEGERS), INTEGERS(MANTISSA_BITS)
        power = builder.ashr(builder.sub(bits, INTEGERS(ROOT_OF_HALF)), shift)
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(power, shift)), FLOATS)
        parts = [mantissa, builder.sitofp(power, FLOATS)]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(_vector, 2)(_vector), emit


@njit(forceinline=True)
def _polynomial(coefficients: tuple[float, ...], x: Vector) -> Vector:
    value = filled(coefficients[0])
    for coefficient in coefficients[1:]:
        value = value * x + filled(coefficient)
    return value


@njit(forceinline=True)
def exp2(x: Vector) -> Vector:
    """2^x, for x of at most 0."""
    x = maximum(x, filled(LEAST_POWER))
    rounded = x + filled(ROUNDER)
    return _scaled(_polynomial(EXP2, x - (rounded - filled(ROUNDER))), rounded)


@njit(forceinline=True)
def log(x: Vector) -> Vector:
    """The natural logarithm of a positive x."""
    mantissa, power = _split(x)
    s = (mantissa - filled(1)) / (mantissa + filled(1))
    return s * _polynomial(LOG, s * s) + power * filled(math.log(2))

"""WIDTH float32 values as one numba type, which LLVM maps to two of the processor's vector registers.

A loop over plain floats vectorises too, but its running sums live in memory. Sums of vectors stay in registers.
Indices count from the start of a C-contiguous array, and `count` is how many values are left from there.
In plain numpy, with n = clip(count, 0, WIDTH):

    zeros()                             np.zeros(WIDTH, np.float32)
    filled(value)                       np.full(WIDTH, value, np.float32)
    add_scaled(total, weight, values)   total + weight * values
    add_squares(total, values)          total + values**2
    divided(values, divisors)           values / divisors
    exponential(values)                 np.exp(np.maximum(values, -60)), to 1e-5, for values of at most 0
    maximum(a, b), minimum(a, b)        np.maximum(a, b), np.minimum(a, b)
    load(array, index, count)           np.pad(array.flat[index : index + n], (0, WIDTH - n))
    store(array, index, count, values)  array.flat[index : index + n] = values[:n]
    prefetch(array, index)              nothing
"""

from typing import Any

from llvmlite import binding, ir
from numba import extending, types
from numba.core.cgutils import get_or_insert_function
from numba.extending import models, register_model

intrinsic: Any = extending.intrinsic  # numba supplies the first argument, which its type stubs do not say

WIDTH = 32 if binding.get_host_cpu_features().get("avx512f") else 16
_VECTOR, _INT32 = ir.VectorType(ir.FloatType(), WIDTH), ir.IntType(32)
_INTEGERS = ir.VectorType(_INT32, WIDTH)


class Vector(types.Type):
    def __init__(self) -> None:
        super().__init__("Vector")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, _VECTOR)


@intrinsic
def zeros(typing: Any) -> Any:
    return Vector()(), lambda *_: ir.Constant(_VECTOR, None)


@intrinsic
def filled(typing: Any, value: Any) -> Any:
    return Vector()(types.float32), lambda _, builder, __, arguments: _repeated(builder, arguments[0])


@intrinsic
def add_scaled(typing: Any, total: Any, weight: Any, values: Any) -> Any:
    """total + weight * values"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, weight, values = arguments
        return _multiply_add(builder, _repeated(builder, weight), values, total)

    return Vector()(total, types.float32, values), generate


@intrinsic
def add_squares(typing: Any, total: Any, values: Any) -> Any:
    return Vector()(total, values), lambda _, builder, __, a: _multiply_add(builder, a[1], a[1], a[0])


@intrinsic
def divided(typing: Any, values: Any, divisors: Any) -> Any:
    return Vector()(values, divisors), lambda _, builder, __, arguments: builder.fdiv(*arguments)


@intrinsic
def exponential(typing: Any, values: Any) -> Any:
    """It stops at exp(-60), well short of denormals."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (values,), floor, rounder = arguments, _constant(-60), _constant(1.5 * 2**23 + 127)
        values = builder.select(builder.fcmp_ordered(">", values, floor), values, floor)
        power = builder.fmul(values, _constant(1.44269504))
        shifted = builder.fadd(
            power, rounder
        )  # its low bits now hold the nearest whole power, with the exponent's bias
        rest, series = builder.fsub(power, builder.fsub(shifted, rounder)), _constant(0.0095701)
        for coefficient in (0.05591786, 0.24024745, 0.69312181, 0.99999926):
            series = _multiply_add(builder, rest, series, _constant(coefficient))
        whole = builder.shl(builder.bitcast(shifted, _INTEGERS), ir.Constant(_INTEGERS, [23] * WIDTH))
        return builder.fmul(builder.bitcast(whole, _VECTOR), series)

    return Vector()(values), generate


def _choosing(comparison: str) -> Any:
    def choose(typing: Any, first: Any, second: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.select(builder.fcmp_ordered(comparison, *arguments), *arguments)

        return Vector()(first, second), generate

    return intrinsic(choose)


maximum, minimum = _choosing(">"), _choosing("<")


@intrinsic
def load(typing: Any, array: Any, index: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, mask, whole = _locate(context, builder, array, *arguments)
        with builder.if_else(whole, likely=True) as (all_of_them, some):
            with all_of_them:
                first = builder.load(address, align=4), builder.block
            with some:
                name, blank = f"llvm.masked.load.v{WIDTH}f32.p0", ir.Constant(_VECTOR, None)
                second = _call(builder, name, _VECTOR, address, _INT32(4), mask, blank), builder.block
        result = builder.phi(_VECTOR)
        result.add_incoming(*first)
        result.add_incoming(*second)
        return result

    return Vector()(array, types.int64, types.int64), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, count: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, mask, whole = _locate(context, builder, array, *arguments[:3])
        with builder.if_else(whole, likely=True) as (all_of_them, some):
            with all_of_them:
                builder.store(arguments[3], address, align=4)
            with some:
                _call(
                    builder, f"llvm.masked.store.v{WIDTH}f32.p0", ir.VoidType(), arguments[3], address, _INT32(4), mask
                )

    return types.void(array, types.int64, types.int64, values), generate


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start fetching a value that will be needed soon. An index past the end is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT32(0), _INT32(3), _INT32(1))

    return types.void(array, types.int64), generate


def _locate(context: Any, builder: Any, kind: Any, array: Any, index: Any, count: Any) -> tuple[Any, Any, Any]:
    if kind.dtype != types.float32 or kind.layout != "C":
        raise TypeError(f"Vectors need a C-contiguous float32 array, not {kind}.")
    start = builder.gep(context.make_array(kind)(context, builder, array).data, [index])
    counts = _repeated(builder, builder.trunc(count, _INT32))
    mask = builder.icmp_signed("<", ir.Constant(counts.type, list(range(WIDTH))), counts)
    return builder.bitcast(start, _VECTOR.as_pointer()), mask, builder.icmp_signed(">=", count, count.type(WIDTH))


def _constant(value: float) -> Any:
    return ir.Constant(_VECTOR, [float(value)] * WIDTH)


def _multiply_add(builder: Any, first: Any, second: Any, total: Any) -> Any:
    return _call(builder, f"llvm.fmuladd.v{WIDTH}f32", _VECTOR, first, second, total)


def _repeated(builder: Any, value: Any) -> Any:
    one = builder.insert_element(ir.Constant(ir.VectorType(value.type, WIDTH), None), value, _INT32(0))
    return builder.shuffle_vector(one, one, ir.Constant(ir.VectorType(_INT32, WIDTH), None))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(get_or_insert_function(builder.module, signature, name), arguments)

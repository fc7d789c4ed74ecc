"""Sixteen float32 values as one numba type, which LLVM maps to the processor's vector registers.

A loop over plain floats vectorises too, but its running sums live in memory. Sums of lanes stay in registers.
Indices count from the start of a C-contiguous array, and `count` is how many values are left from there.
In plain numpy, with n = clip(count, 0, 16):

    zeros()                             np.zeros(16, np.float32)
    add_scaled(total, weight, values)   total + weight * values
    maximum(a, b), minimum(a, b)        np.maximum(a, b), np.minimum(a, b)
    load(array, index, count)           np.pad(array.flat[index : index + n], (0, 16 - n))
    store(array, index, count, values)  array.flat[index : index + n] = values[:n]
    prefetch(array, index)              nothing
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core.cgutils import get_or_insert_function
from numba.extending import models, register_model

intrinsic: Any = extending.intrinsic  # numba supplies the first argument, which its type stubs do not say

WIDTH = 16
_VECTOR, _INT32 = ir.VectorType(ir.FloatType(), WIDTH), ir.IntType(32)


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
def add_scaled(typing: Any, total: Any, weight: Any, values: Any) -> Any:
    """total + weight * values"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, weight, values = arguments
        return _call(builder, "llvm.fmuladd.v16f32", _VECTOR, _repeated(builder, weight), values, total)

    return Vector()(total, types.float32, values), generate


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
                name, blank = "llvm.masked.load.v16f32.p0", ir.Constant(_VECTOR, None)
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
                _call(builder, "llvm.masked.store.v16f32.p0", ir.VoidType(), arguments[3], address, _INT32(4), mask)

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


def _repeated(builder: Any, value: Any) -> Any:
    one = builder.insert_element(ir.Constant(ir.VectorType(value.type, WIDTH), None), value, _INT32(0))
    return builder.shuffle_vector(one, one, ir.Constant(ir.VectorType(_INT32, WIDTH), None))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(get_or_insert_function(builder.module, signature, name), arguments)

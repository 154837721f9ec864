"""Sixteen float32 numbers as one Numba value, which LLVM maps to the processor's vector registers.

A loop over 50 topics is too short for the compiler's own vectoriser, whose set-up costs more than the
arithmetic. Inside a kernel, lanes support `+`, `-`, `*`, `/` and `max`. Nothing checks bounds: the last axis
of an array must be a multiple of `WIDTH`, as `zeros` makes it.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_CACHE_LINE = 64


def zeros(rows: int, columns: int) -> np.ndarray:
    """Return a float32 matrix with `columns` rounded up to whole lanes, and each row on a cache line."""
    columns = -(-columns // WIDTH) * WIDTH
    buffer = np.zeros(rows * columns + WIDTH, np.float32)
    offset = -buffer.ctypes.data % _CACHE_LINE // buffer.itemsize
    return buffer[offset : offset + rows * columns].reshape(rows, columns)


def padded(matrix: np.ndarray) -> np.ndarray:
    """Copy a matrix into the layout of `zeros`."""
    result = zeros(*matrix.shape)
    result[:, : matrix.shape[1]] = matrix
    return result


class _Lanes(types.Type):
    pass


_lanes = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _instruction(definition: Callable[..., Any]) -> Any:
    """Numba supplies a definition's first argument itself, which type checkers cannot know."""
    return intrinsic(definition)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    if (kind.dtype, kind.ndim, kind.layout) != (types.float32, 2, "C"):
        raise TypeError(f"lanes need a contiguous float32 matrix, not {kind}")
    matrix = context.make_array(kind)(context, builder, arguments[0])
    pointer = cgutils.get_item_pointer(context, builder, kind, matrix, arguments[1:3])
    return builder.bitcast(pointer, _VECTOR.as_pointer())


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order))


@_instruction
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column : column + WIDTH]"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), typ=_VECTOR, align=4)

    return _lanes(matrix, types.intp, types.intp), generate


@_instruction
def store(_: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    """matrix[row, column : column + WIDTH] = value"""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=4)

    return types.void(matrix, types.intp, types.intp, _lanes), generate


@_instruction
def prefetch(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Start to bring the lanes that `load` would return into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # For reading, into every level of the cache, as data.
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])

    return types.void(matrix, types.intp, types.intp), generate


@_instruction
def fill(_: Any, number: Any) -> Any:
    """The same number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return _shuffle(builder, first, [0] * WIDTH)

    return _lanes(types.float32), generate


@_instruction
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes, added by halves in a fixed order."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0]
        while (size := vector.type.count) > 1:
            lanes = list(range(size))
            halves = _shuffle(builder, vector, lanes[: size // 2]), _shuffle(builder, vector, lanes[size // 2 :])
            vector = builder.fadd(*halves)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float32(_lanes), generate


def _define(operation: Callable[..., Any], build: Callable[[Any, Any, Any], Any]) -> None:
    type_callable(operation)(lambda _: lambda left, right: _lanes if left == right == _lanes else None)
    lower_builtin(operation, _lanes, _lanes)(lambda context, builder, signature, pair: build(builder, *pair))


_FUSE = ("contract",)
_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FUSE))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FUSE))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FUSE))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))

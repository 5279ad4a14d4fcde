"""Four float64 numbers as one value in a kernel, which the processor adds in one instruction.

numba vectorises long loops by itself, but not the four sums of one histogram bin.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.extending import intrinsic, models, register_model

LANES = 4
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_FLAGS = ir.IntType(LANES)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("lanes")


_TYPE = _Lanes()
register_model(_Lanes)(lambda manager, own: models.PrimitiveModel(manager, own, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.bitcast(builder.gep(array.data, [args[1]]), _VECTOR.as_pointer())


def _zeros(_: Any) -> Any:
    """Four zeros."""
    return _TYPE(), lambda *_: _VECTOR([0.0] * LANES)


def _load(_: Any, array: Any, at: Any) -> Any:
    """``array.flat[at : at + 4]``"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=8)

    return _TYPE(array, types.intp), generate


def _store(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    """``array.flat[at : at + 4] = lanes``"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=8)

    return types.void(array, types.intp, _TYPE), generate


def _plus(_: Any, first: Any, second: Any) -> Any:
    """``first + second``, lane by lane."""
    return _TYPE(_TYPE, _TYPE), lambda context, builder, signature, args: builder.fadd(*args)


def _negated(_: Any, lanes: Any) -> Any:
    """``-lanes``"""
    return _TYPE(_TYPE), lambda context, builder, signature, args: builder.fneg(*args)


def _is_zero(_: Any, lanes: Any) -> Any:
    """``not lanes.any()``"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flags = builder.fcmp_unordered("!=", *args, _VECTOR([0.0] * LANES))
        return builder.icmp_unsigned("==", builder.bitcast(flags, _FLAGS), _FLAGS(0))

    return types.boolean(_TYPE), generate


def _bits(_: Any, number: Any) -> Any:
    """A float64's bits as an integer. Positive ones rank alike, and their maximum vectorises."""
    integer = ir.IntType(64)
    return types.int64(types.float64), lambda _, builder, __, args: builder.bitcast(*args, integer)


def _in_python(compiled: Callable[..., Any], plain: Callable[..., Any]) -> Any:
    """An intrinsic cannot run as Python, so `plain` stands in under NUMBA_DISABLE_JIT=1."""
    settings: Any = config
    return plain if settings.DISABLE_JIT else intrinsic(compiled)


is_zero = _in_python(_is_zero, lambda lanes: not lanes.any())
bits = _in_python(_bits, lambda number: np.float64(number).view(np.int64))
zeros = _in_python(_zeros, lambda: np.zeros(LANES))
load = _in_python(_load, lambda array, at: array.flat[int(at) + np.arange(LANES)])
store = _in_python(_store, lambda array, at, lanes: array.put(int(at) + np.arange(LANES), lanes))
plus = _in_python(_plus, np.add)
negated = _in_python(_negated, np.negative)

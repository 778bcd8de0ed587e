"""Ask the processor for an array's item before a kernel needs it."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic


def _prefetch(context: Any, array: Any, index: Any) -> Any:
    """`prefetch(array, index)`, for a flat contiguous array. Any index is harmless."""

    def emit(target: Any, builder: Any, _: Any, args: Any) -> None:
        item = builder.gep(target.make_array(array)(target, builder, args[0]).data, [args[1]])
        flags = [cgutils.int32_t(flag) for flag in (1, 3, 1)]  # to write; keep cached; data
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        builder.call(function, [builder.bitcast(item, cgutils.voidptr_t), *flags])

    return types.void(array, types.int64), emit


prefetch: Any = intrinsic(_prefetch)

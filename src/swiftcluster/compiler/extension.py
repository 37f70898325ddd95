"""Teaches Numba the types of kernels (vectors, flat arrays, records) and the `simd` operations."""

import functools
import inspect
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import lower_builtin, lower_getattr_generic
from numba.core.typing import templates
from numba.extending import models, register_model

from swiftcluster.compiler import emit, memory, simd, target
from swiftcluster.compiler.emit import F32, F64, I8, I32, I64, Builder, Value
from swiftcluster.compiler.kinds import ANY, RecordKind
from swiftcluster.compiler.memory import Span

_BYTES = I8.as_pointer()
_SPAN = ir.LiteralStructType([_BYTES, I64, I64, I64])
_NUMBERS = {emit.BIT: types.boolean, I64: types.int64, F32: types.float32, F64: types.float64}
# A slot points past Python's header, where NumPy's C struct has: data, ndim, shape, strides.
_DATA, _DIMENSIONS, _SHAPE, _STRIDES = range(0, 32, 8)


class KernelType(types.Type):
    def __init__(self, detail: Any, representation: Any) -> None:
        self.detail, self.representation = detail, representation
        super().__init__(f"{type(self).__name__}({detail})")


class VectorType(KernelType):
    def __init__(self, vector: ir.VectorType) -> None:
        super().__init__(vector, vector)


def _is_whole(element: Any) -> bool:
    """Whether a span is passed as more than its pointer."""
    return target.CHECKED or element is ANY


class SpanType(KernelType):
    def __init__(self, element: Any) -> None:
        super().__init__(element, _SPAN if _is_whole(element) else _BYTES)


class RecordType(KernelType):
    def __init__(self, kind_of_record: RecordKind) -> None:
        super().__init__(kind_of_record, I64)


@register_model(VectorType)
@register_model(SpanType)
@register_model(RecordType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: KernelType) -> None:
        super().__init__(manager, kind, kind.representation)


def type_of(kind: Any) -> types.Type:
    """The Numba type for a kind from `variants`."""
    if isinstance(kind, RecordKind):
        return RecordType(kind)
    if kind in ("int", "float"):
        return types.int64 if kind == "int" else types.float64
    if kind[0].isalpha():
        return SpanType(ANY if kind == ANY else np.dtype(kind))
    return types.literal(int(kind))


def _fixed(b: Builder, address: Value, offset: int, kind: Any = I64) -> Value:
    """Reads memory that no kernel writes, so that LLVM can lift the read out of loops."""
    value = b.load(b.inttoptr(b.add(address, I64(offset)), kind.as_pointer()))
    value.set_metadata("invariant.load", b.module.add_metadata([]))
    return value


def _extent(b: Builder, array: Value, itemsize: Value) -> tuple[Value, Value]:
    """The lowest flat index of a NumPy array, and one past the highest."""
    start, stop = (cgutils.alloca_once_value(b, I64(first)) for first in (0, 1))
    with cgutils.for_range(b, b.sext(_fixed(b, array, _DIMENSIONS, I32), I64)) as axis:
        length, stride = (
            _fixed(b, b.add(_fixed(b, array, field), b.mul(axis.index, I64(8))), 0)
            for field in (_SHAPE, _STRIDES)
        )
        step = b.sdiv(stride, itemsize)
        end = b.select(b.icmp_signed("<", step, I64(0)), start, stop)
        b.store(b.add(b.load(end), b.mul(step, b.sub(length, I64(1)))), end)
    return b.load(start), b.load(stop)


def read_slot(b: Builder, slots: Value, index: int, kind: Any, code_index: int = 0) -> Value:
    """`code_index` is the slot that tells the type of an array of any type."""
    wanted = type_of(kind)
    if isinstance(wanted, types.IntegerLiteral):
        return I64(wanted.literal_value)
    slot = _fixed(b, slots, 8 * index, F64 if kind == "float" else I64)
    if not isinstance(wanted, SpanType):
        return slot
    span = Span(wanted.detail, _fixed(b, slot, _DATA, _BYTES), I64(0), I64(0))
    if kind == ANY:
        span = span._replace(code=_fixed(b, slots, 8 * code_index))
    if target.CHECKED:
        start, stop = _extent(b, slot, memory.item_size(b, span))
        span = span._replace(start=start, stop=stop)
    return _to_numba(b, span)[1]


@templates.infer_getattr
class _Fields(templates.AttributeTemplate):
    key = RecordType

    def generic_resolve(self, record: RecordType, name: str) -> types.Type | None:
        kind = dict(zip(record.detail.record.fields, record.detail.kinds, strict=True)).get(name)
        return None if kind is None else type_of(kind)


@lower_getattr_generic(RecordType)
def _read_field(_: Any, b: Builder, record: RecordType, slots: Value, name: str) -> Value:
    fields, any_arrays = record.detail.record.fields, record.detail.record.any_arrays
    code_index = len(fields) + any_arrays.index(name) if name in any_arrays else 0
    index = fields.index(name)
    return read_slot(b, slots, index, record.detail.kinds[index], code_index)


def _from_numba(b: Builder, kind: types.Type, value: Value) -> Any:
    if isinstance(kind, types.IntegerLiteral):
        return kind.literal_value
    if not isinstance(kind, SpanType):
        return value
    if _is_whole(kind.detail):
        return Span(kind.detail, *(b.extract_value(value, index) for index in range(4)))
    return Span(kind.detail, value, None, None)


def _to_numba(b: Builder, result: Any) -> tuple[types.Type, Value]:
    if result is None:
        return types.none, _BYTES(None)
    if isinstance(result, Span):
        whole = _is_whole(result.element)
        value = cgutils.make_anonymous_struct(b, result[1:]) if whole else result.pointer
        return SpanType(result.element), value
    vector = isinstance(result.type, ir.VectorType)
    return VectorType(result.type) if vector else _NUMBERS[result.type], result


def define(
    function: Any,
    signature: Callable[[Any, tuple[types.Type, ...]], Any],
    lower: Callable[..., Value],
    patterns: Sequence[tuple[Any, ...]] = ((types.VarArg(types.Any),),),
) -> None:
    """Gives Numba the type of a call to `function`, and its code."""

    class Template(templates.AbstractTemplate):
        key = function
        prefer_literal = True

        def generic(self, arguments: tuple[types.Type, ...], _: Any) -> Any:
            return signature(self.context, tuple(arguments))  # Numba may pass a list.

    templates.infer_global(function)(Template)
    for pattern in patterns:
        lower_builtin(function, *pattern)(lower)


def _operation(function: Any, emitter: Any, patterns: Sequence[tuple[Any, ...]] = ()) -> None:
    def run(b: Builder, kinds: Sequence[types.Type], values: Sequence[Value]) -> Any:
        operands = (_from_numba(b, *pair) for pair in zip(kinds, values, strict=True))
        return _to_numba(b, emitter(b, *operands))

    @functools.cache
    def signature(_: Any, kinds: tuple[types.Type, ...]) -> Any:
        if patterns and not any(isinstance(kind, KernelType) for kind in kinds):
            return None
        # A dry run tells the result's type, so that no operation states it twice.
        from numba.core.datamodel import default_manager

        inputs = [default_manager[kind].get_value_type() for kind in kinds]
        trial = ir.Function(ir.Module(), ir.FunctionType(I64, inputs), "trial")
        return run(ir.IRBuilder(trial.append_basic_block()), kinds, trial.args)[0](*kinds)

    def lower(_: Any, b: Builder, call: Any, values: Sequence[Value]) -> Value:
        return run(b, call.args, values)[1]

    define(function, signature, lower, *([patterns] if patterns else []))


_EITHER = ((VectorType, VectorType), (VectorType, types.Any), (types.Any, VectorType))
_ARITHMETIC = {
    "add": ("add", "fadd"),
    "sub": ("sub", "fsub"),
    "mul": ("mul", "fmul"),
    "truediv": ("sdiv", "fdiv"),
    "and": ("and_", ""),
    "or": ("or_", ""),
    "xor": ("xor", ""),
    "lshift": ("shl", ""),
    "rshift": ("ashr", ""),
}
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}


def _register() -> None:
    for name, declared in inspect.getmembers(simd, inspect.isfunction):
        _operation(declared, getattr(emit if hasattr(emit, name) else memory, name))
    for name, names in _ARITHMETIC.items():
        for form in (f"__{name}__", f"__i{name}__"):
            emitter = functools.partial(emit.arithmetic, names=names)
            _operation(getattr(operator, form), emitter, _EITHER)
    for name, symbol in _COMPARISONS.items():
        _operation(getattr(operator, name), functools.partial(emit.compare, symbol=symbol), _EITHER)
    _operation(operator.invert, emit.invert, [(VectorType,)])
    _operation(abs, emit.absolute, [(VectorType,)])
    _operation(operator.getitem, memory.get_item, [(KernelType, types.Integer)])
    _operation(operator.setitem, memory.set_item, [(SpanType, types.Integer, types.Any)])


_register()

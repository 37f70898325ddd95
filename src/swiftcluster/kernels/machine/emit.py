"""The LLVM IR of each operation in `simd`, under the same name, and of the vector operators.

Arrays arrive as `Span`s, compile-time numbers as Python numbers and the rest as IR values.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from llvmlite import ir

from swiftcluster.kernels.machine import target

Builder: TypeAlias = Any
Value: TypeAlias = Any
Type: TypeAlias = Any

BIT, I8, I16, I32, I64 = (ir.IntType(bits) for bits in (1, 8, 16, 32, 64))
F32, F64 = ir.FloatType(), ir.DoubleType()


class Span(NamedTuple):
    """Memory: a NumPy dtype, or an IR type on the stack; and the valid indices, if checked."""

    element: Any
    pointer: Value
    start: Value
    stop: Value


def stored_type(element: Any) -> Type:
    if not isinstance(element, np.dtype):
        return element
    if element.kind == "f" and element.itemsize > 2:
        return F32 if element.itemsize == 4 else F64
    return ir.IntType(8 * element.itemsize)


def _is_vector(value: Any) -> bool:
    return isinstance(getattr(value, "type", None), ir.VectorType)


def _element(value: Value) -> Type:
    return value.type.element if _is_vector(value) else value.type


def _is_float(value: Value) -> bool:
    return _element(value) in (F32, F64)


def _shaped(element: Type, like: Value) -> Type:
    return ir.VectorType(element, like.type.count) if _is_vector(like) else element


def _suffix(kind: Type) -> str:
    if isinstance(kind, ir.VectorType):
        return f"v{kind.count}{kind.element.intrinsic_name}"
    return str(kind.intrinsic_name)


def _call(b: Builder, name: str, result: Type, *arguments: Value) -> Value:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = b.module.globals.get(name) or ir.Function(b.module, signature, name)
    return b.call(function, arguments)


def _shuffle(b: Builder, first: Value, second: Value, lanes: Sequence[int]) -> Value:
    return b.shuffle_vector(first, second, ir.Constant(ir.VectorType(I32, len(lanes)), list(lanes)))


def convert(b: Builder, value: Any, element: Type, lanes: int | None = None) -> Value:
    """`value` with elements of another type, spread over `lanes` if it is a number."""
    if isinstance(value, int):
        value = I64(value)
    old, new = _element(value), _shaped(element, value)
    if old == element:
        pass
    elif element in (F32, F64):
        resize = b.fpext if element == F64 else b.fptrunc
        value = (resize if _is_float(value) else b.uitofp if old == BIT else b.sitofp)(value, new)
    elif _is_float(value):
        value = b.fptosi(value, new)
    else:
        widen = b.zext if old == BIT else b.sext
        value = (widen if element.width > old.width else b.trunc)(value, new)
    if lanes is None or _is_vector(value):
        return value
    empty = ir.Constant(ir.VectorType(element, lanes), ir.Undefined)
    return _shuffle(b, b.insert_element(empty, value, I32(0)), empty, [0] * lanes)


def _alike(b: Builder, *values: Any) -> list[Value]:
    vectors = [value for value in values if _is_vector(value)]
    elements = [_element(value) for value in vectors or values if not isinstance(value, int)]
    integer, lanes = (elements[0], vectors[0].type.count) if vectors else (I64, None)
    element = F64 if F64 in elements else F32 if F32 in elements else integer
    return [convert(b, value, element, lanes) for value in values]


def arithmetic(b: Builder, first: Any, second: Any, *, names: tuple[str, str]) -> Value:
    first, second = _alike(b, first, second)
    return getattr(b, names[_is_float(first)])(first, second)


def compare(b: Builder, first: Any, second: Any, *, symbol: str) -> Value:
    first, second = _alike(b, first, second)
    if not _is_float(first):
        return b.icmp_signed(symbol, first, second)
    return (b.fcmp_unordered if symbol == "!=" else b.fcmp_ordered)(symbol, first, second)


def invert(b: Builder, vector: Value) -> Value:
    return b.xor(*_alike(b, vector, -1))


def absolute(b: Builder, vector: Value) -> Value:
    return _call(b, f"llvm.fabs.{_suffix(vector.type)}", vector.type, vector)


def floats(b: Builder, value: Any, lanes: int) -> Value:
    return convert(b, value, F32, lanes)


def doubles(b: Builder, value: Any, lanes: int) -> Value:
    return convert(b, value, F64, lanes)


def ints(b: Builder, value: Any, lanes: int) -> Value:
    return convert(b, value, I32, lanes)


def truncated(b: Builder, number: Value) -> Value:
    return convert(b, number, I64)


def lane_numbers(b: Builder, lanes: int) -> Value:
    return ir.Constant(ir.VectorType(I32, lanes), list(range(lanes)))


def bits_of(b: Builder, vector: Value) -> Value:
    return b.bitcast(vector, _shaped(I32, vector))


def from_bits(b: Builder, vector: Value) -> Value:
    return b.bitcast(vector, _shaped(F32, vector))


def _address(b: Builder, span: Span, at: Any, kind: Type, reach: Any = 1) -> Value:
    """A pointer to element `at`. A checked build stops unless `reach` elements lie there."""
    at = convert(b, at, I64)
    if target.CHECKED:
        reach = convert(b, reach, I64)
        beyond = b.icmp_signed(">", b.add(at, reach), span.stop)
        outside = b.or_(b.icmp_signed("<", at, span.start), beyond)
        with b.if_then(b.and_(outside, b.icmp_signed(">", reach, I64(0)))):
            _call(b, "llvm.trap", ir.VoidType())
    first = b.bitcast(span.pointer, stored_type(span.element).as_pointer())
    return b.bitcast(b.gep(first, [at]), kind.as_pointer())


def _from_half(b: Builder, bits: Value) -> Value:
    if target.HAS_HALF:
        return b.fpext(b.bitcast(bits, _shaped(ir.HalfType(), bits)), _shaped(F32, bits))

    def constant(number: Any, element: Type = I32) -> Value:
        return convert(b, number, element, getattr(bits.type, "count", None))

    # LLVM's own conversion would call a helper outside the C library.
    wide = b.shl(b.sext(bits, _shaped(I32, bits)), constant(13))
    scaled = b.fmul(from_bits(b, b.and_(wide, constant(0x8FFFE000))), constant(F32(2.0**112), F32))
    special = b.icmp_signed("==", b.and_(wide, constant(0x0F800000)), constant(0x0F800000))
    return b.select(special, from_bits(b, b.or_(bits_of(b, scaled), constant(0x7F800000))), scaled)


def _widened(b: Builder, element: Any, value: Value, integer: Type) -> Value:
    if not isinstance(element, np.dtype) or _is_float(value):
        return value
    if element.kind == "f":
        return _from_half(b, value)
    if _element(value).width >= integer.width:
        return value
    return (b.sext if element.kind == "i" else b.zext)(value, _shaped(integer, value))


def get_item(b: Builder, source: Any, at: Any) -> Value:
    if not isinstance(source, Span):
        lane = b.extract_element(source, convert(b, at, I32))
        return lane if _is_float(lane) else convert(b, lane, I64)
    pointer = _address(b, source, at, stored_type(source.element))
    return _widened(b, source.element, b.load(pointer, align=_alignment(source)), I64)


def set_item(b: Builder, span: Span, at: Any, value: Any) -> None:
    kind = stored_type(span.element)
    value = value if _is_vector(value) else convert(b, value, kind)
    b.store(value, _address(b, span, at, kind), align=_alignment(span))


def _alignment(span: Span) -> int | None:
    return 1 if isinstance(span.element, np.dtype) else None


def load(b: Builder, span: Span, at: Any, lanes: int) -> Value:
    kind = ir.VectorType(stored_type(span.element), lanes)
    return _widened(b, span.element, b.load(_address(b, span, at, kind, lanes), align=1), I32)


def _first_lanes(b: Builder, count: Any, lanes: int) -> tuple[Value, Value]:
    count = convert(b, count, I64)
    count = b.select(b.icmp_signed("<", count, I64(lanes)), count, I64(lanes))
    return count, compare(b, lane_numbers(b, lanes), count, symbol="<")


def _vector_of(b: Builder, values: Sequence[Value]) -> Value:
    vector = ir.Constant(ir.VectorType(values[0].type, len(values)), ir.Undefined)
    for lane, value in enumerate(values):
        vector = b.insert_element(vector, value, I32(lane))
    return vector


def _either(
    b: Builder, test: Value, usual: Callable[[], Value], other: Callable[[], Value]
) -> Value:
    outcomes = []
    with b.if_else(test, likely=True) as branches:
        for branch, emitter in zip(branches, (usual, other), strict=True):
            with branch:
                outcomes.append((emitter(), b.block))
    joined = b.phi(outcomes[0][0].type)
    for outcome in outcomes:
        joined.add_incoming(*outcome)
    return joined


def _load_spaced(b: Builder, first: Value, step: Any, lanes: int) -> Value:
    if isinstance(step, int):
        stretch = ir.VectorType(first.type.pointee, step * (lanes - 1) + 1)
        wide = b.load(b.bitcast(first, stretch.as_pointer()), align=1)
        return _shuffle(b, wide, wide, range(0, stretch.count, step))
    places = [b.gep(first, [b.mul(step, I64(lane))]) for lane in range(lanes)]
    return _vector_of(b, [b.load(place, align=1) for place in places])


def _load_masked(b: Builder, first: Value, step: Any, mask: Value) -> Value:
    lanes = mask.type.count
    kind, start = ir.VectorType(first.type.pointee, lanes), b.ptrtoint(first, I64)
    stride = b.sub(b.ptrtoint(b.gep(first, [convert(b, step, I64)]), I64), start)
    offsets = b.mul(*_alike(b, convert(b, lane_numbers(b, lanes), I64), stride))
    places = b.inttoptr(b.add(*_alike(b, offsets, start)), ir.VectorType(first.type, lanes))
    name = f"llvm.masked.gather.{_suffix(kind)}.v{lanes}p0"
    return _call(b, name, kind, places, I32(1), mask, kind(None))


def load_some(b: Builder, span: Span, at: Any, step: Any, count: Any, lanes: int) -> Value:
    element = stored_type(span.element)
    kind = ir.VectorType(element, lanes)
    count, mask = _first_lanes(b, count, lanes)
    adjacent = isinstance(step, int) and step == 1
    pointer = _address(b, span, at, element, count if adjacent else 1)

    def partial() -> Value:
        if not adjacent:
            return _load_masked(b, pointer, step, mask)
        name = f"llvm.masked.load.{_suffix(kind)}.p0"
        return _call(b, name, kind, pointer, I32(1), mask, kind(None))

    whole = b.icmp_signed("==", count, I64(lanes))
    raw = _either(b, whole, lambda: _load_spaced(b, pointer, step, lanes), partial)
    if span.element.kind == "u" and span.element.itemsize >= 4:
        return b.uitofp(raw, _shaped(F64, raw))
    lossless = np.can_cast(span.element, np.float32)
    return convert(b, _widened(b, span.element, raw, I32), F32 if lossless else F64)


def gather(b: Builder, span: Span, indices: Value, size: Any) -> Value:
    def one_by_one() -> Value:
        # Single loads match the gather instruction on current CPUs, and are checked.
        values = [
            get_item(b, span, get_item(b, indices, lane)) for lane in range(indices.type.count)
        ]
        return _vector_of(b, [v if _is_float(v) else convert(b, v, I32) for v in values])

    def from_registers() -> Value:
        low, high = load(b, span, 0, 16), load(b, span, b.sub(size, I64(16)), 16)
        name = f"llvm.x86.avx512.vpermi2var.{'ps' if _is_float(low) else 'd'}.512"
        return _call(b, name, low.type, low, indices, high)

    if not target.HAS_AVX512:
        return one_by_one()
    return _either(b, b.icmp_signed("<=", size, I64(32)), from_registers, one_by_one)


def store(b: Builder, span: Span, at: Any, vector: Value) -> None:
    vector = convert(b, vector, stored_type(span.element))
    b.store(vector, _address(b, span, at, vector.type, vector.type.count), align=1)


def store_some(b: Builder, span: Span, at: Any, vector: Value, count: Any) -> None:
    vector = convert(b, vector, stored_type(span.element))
    count, mask = _first_lanes(b, count, vector.type.count)
    pointer = _address(b, span, at, vector.type, count)
    with b.if_else(b.icmp_signed("==", count, I64(vector.type.count))) as (whole, partial):
        with whole:
            b.store(vector, pointer, align=1)
        with partial:
            name = f"llvm.masked.store.{_suffix(vector.type)}.p0"
            _call(b, name, ir.VoidType(), vector, pointer, I32(1), mask)


def store_chosen(b: Builder, span: Span, at: Any, vector: Value, mask: Value) -> Value:
    if target.HAS_AVX512:
        name = f"llvm.x86.avx512.mask.compress.{_suffix(vector.type)}"
        store(b, span, at, _call(b, name, vector.type, vector, vector, mask))
        return _call(b, "llvm.ctpop.i64", I64, mask_bits(b, mask))
    count, chosen = I64(0), mask_bits(b, mask)
    for lane in range(vector.type.count):
        set_item(b, span, b.add(convert(b, at, I64), count), get_item(b, vector, lane))
        count = b.add(count, b.and_(b.lshr(chosen, I64(lane)), I64(1)))
    return count


def prefetch(b: Builder, span: Span, at: Any) -> None:
    pointer = _address(b, span, at, I8, reach=0)
    _call(b, "llvm.prefetch.p0", ir.VoidType(), pointer, I32(0), I32(3), I32(1))


def local(b: Builder, example: Any, count: int) -> Span:
    kind = I64 if isinstance(example, int) else example.type
    with b.goto_entry_block():
        room = b.alloca(ir.ArrayType(kind, count))
    room.align = 64
    return Span(kind, b.bitcast(room, I8.as_pointer()), I64(0), I64(count))


def local_ints(b: Builder, count: int) -> Span:
    return local(b, I32(0), count)._replace(element=np.dtype(np.int32))


def local_floats(b: Builder, count: int) -> Span:
    return local(b, F32(0), count)._replace(element=np.dtype(np.float32))


def select(b: Builder, mask: Value, chosen: Any, otherwise: Any) -> Value:
    return b.select(mask, *_alike(b, chosen, otherwise))


def minimum(b: Builder, first: Value, second: Any) -> Value:
    return select(b, compare(b, first, second, symbol="<"), first, second)


def maximum(b: Builder, first: Value, second: Any) -> Value:
    return select(b, compare(b, first, second, symbol=">"), first, second)


def root(b: Builder, value: Value) -> Value:
    return _call(b, f"llvm.sqrt.{_suffix(value.type)}", value.type, value)


def multiply_add(b: Builder, first: Value, second: Any, addend: Any) -> Value:
    values = _alike(b, first, second, addend)
    return _call(b, f"llvm.fmuladd.{_suffix(values[0].type)}", values[0].type, *values)


def _reduce(b: Builder, vector: Value, combine: Any) -> Value:
    while (lanes := vector.type.count) > 1:
        low = _shuffle(b, vector, vector, range(lanes // 2))
        vector = combine(low, _shuffle(b, vector, vector, range(lanes // 2, lanes)))
    return get_item(b, vector, 0)


def total(b: Builder, vector: Value) -> Value:
    return _reduce(b, vector, b.fadd if _is_float(vector) else b.add)


def smallest(b: Builder, vector: Value) -> Value:
    return _reduce(b, vector, lambda low, high: minimum(b, low, high))


def evens(b: Builder, first: Value, second: Value) -> Value:
    return _shuffle(b, first, second, range(0, 2 * first.type.count, 2))


def odds(b: Builder, first: Value, second: Value) -> Value:
    return _shuffle(b, first, second, range(1, 2 * first.type.count, 2))


def mask_bits(b: Builder, mask: Value) -> Value:
    return b.zext(b.bitcast(mask, ir.IntType(mask.type.count)), I64)


def lowest_bit(b: Builder, number: Value) -> Value:
    return b.cttz(number, BIT(0))


def shift_right(b: Builder, number: Value, places: Any) -> Value:
    return b.lshr(number, convert(b, places, I64))


def narrowed(b: Builder, vector: Value, bits: int) -> Value:
    words = ir.VectorType(I32, vector.type.count * bits // 32)
    return b.bitcast(convert(b, vector, ir.IntType(bits)), words)


def dot_step(b: Builder, totals: Value, word: Any, words: Value, bits: int) -> Value:
    lanes = totals.type.count
    spread = ints(b, word, lanes)
    if target.HAS_VNNI:
        # This is the older signature, which newer versions of LLVM upgrade as they read it.
        name = f"llvm.x86.avx512.{'vpdpbusd' if bits == 8 else 'vpdpwssd'}.{32 * lanes}"
        return _call(b, name, totals.type, totals, spread, words)
    if bits != 16:
        raise NotImplementedError("8-bit dot products need VNNI")
    # LLVM knows this shape as x86's pmaddwd and Arm's smull.
    halves = ir.VectorType(I16, 2 * lanes)
    products = b.mul(*(convert(b, b.bitcast(packed, halves), I32) for packed in (spread, words)))
    pairs = (_shuffle(b, products, products, range(first, 2 * lanes, 2)) for first in (0, 1))
    return b.add(totals, b.add(*pairs))


def atomic_add(b: Builder, span: Span, at: Any, amount: Any) -> Value:
    return b.atomic_rmw("add", _address(b, span, at, I64), convert(b, amount, I64), "seq_cst")


def atomic_load(b: Builder, span: Span, at: Any) -> Value:
    return b.load_atomic(_address(b, span, at, I64), "acquire", 8)


def atomic_swap(b: Builder, span: Span, at: Any, expected: Any, value: Any) -> Value:
    values = convert(b, expected, I64), convert(b, value, I64)
    return b.extract_value(b.cmpxchg(_address(b, span, at, I64), *values, "seq_cst"), 1)


def pause(b: Builder) -> None:
    if "avx2" in target.FEATURES:
        _call(b, "llvm.x86.sse2.pause", ir.VoidType())


ENTRY = ir.FunctionType(I64, [I64, I64, I64])


def run_entry(b: Builder, entry: Value, *arguments: Any) -> None:
    b.call(b.inttoptr(entry, ENTRY.as_pointer()), [convert(b, value, I64) for value in arguments])

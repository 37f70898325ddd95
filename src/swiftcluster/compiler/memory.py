"""The LLVM IR of the operations in `simd` that touch arrays, which arrive as `Span`s."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from swiftcluster.compiler import target
from swiftcluster.compiler.emit import (
    BIT,
    F32,
    F64,
    I8,
    I32,
    I64,
    Builder,
    Type,
    Value,
    alike,
    bits_of,
    compare,
    convert,
    doubles,
    element_of,
    from_bits,
    intrinsic,
    is_float,
    is_vector,
    lane_numbers,
    lane_of,
    mask_bits,
    minimum,
    shaped,
    shuffle,
    suffix,
)
from swiftcluster.compiler.kinds import ANY, ELEMENT_CODES

_WIDEST_READER = 16
_LANES_OF_BITS = bytearray(
    lane for byte in range(256) for lane in sorted(range(8), key=lambda lane: ~byte >> lane & 1)
)


class Span(NamedTuple):
    """Memory: a NumPy dtype, ANY, or an IR type on the stack; and the valid indices, if checked."""

    element: Any
    pointer: Value
    start: Value
    stop: Value
    code: Value = I64(0)  # For ANY, one of `ELEMENT_CODES`.


def item_size(b: Builder, span: Span) -> Value:
    return b.and_(span.code, I64(15)) if span.element is ANY else I64(span.element.itemsize)


def stored_type(element: Any) -> Type:
    if not isinstance(element, np.dtype):
        return element
    if element.kind == "f" and element.itemsize > 2:
        return F32 if element.itemsize == 4 else F64
    return ir.IntType(8 * element.itemsize)


def _address(b: Builder, span: Span, at: Any, kind: Type, reach: Any = 1) -> Value:
    """A pointer to element `at`. A checked build stops unless `reach` elements lie there."""
    at = convert(b, at, I64)
    if target.CHECKED:
        reach = convert(b, reach, I64)
        beyond = b.icmp_signed(">", b.add(at, reach), span.stop)
        outside = b.or_(b.icmp_signed("<", at, span.start), beyond)
        with b.if_then(b.and_(outside, b.icmp_signed(">", reach, I64(0)))):
            intrinsic(b, "llvm.trap", ir.VoidType())
    if span.element is ANY:
        return b.bitcast(b.gep(span.pointer, [b.mul(at, item_size(b, span))]), kind.as_pointer())
    first = b.bitcast(span.pointer, stored_type(span.element).as_pointer())
    return b.bitcast(b.gep(first, [at]), kind.as_pointer())


def _from_half(b: Builder, bits: Value) -> Value:
    if target.HAS_HALF:
        return b.fpext(b.bitcast(bits, shaped(ir.HalfType(), bits)), shaped(F32, bits))

    def constant(number: Any, element: Type = I32) -> Value:
        return convert(b, number, element, getattr(bits.type, "count", None))

    # LLVM's own conversion would call a helper outside the C library.
    wide = b.shl(b.sext(bits, shaped(I32, bits)), constant(13))
    scaled = b.fmul(from_bits(b, b.and_(wide, constant(0x8FFFE000))), constant(F32(2.0**112), F32))
    special = b.icmp_signed("==", b.and_(wide, constant(0x0F800000)), constant(0x0F800000))
    return b.select(special, from_bits(b, b.or_(bits_of(b, scaled), constant(0x7F800000))), scaled)


def _widened(b: Builder, element: Any, value: Value, integer: Type) -> Value:
    if not isinstance(element, np.dtype) or is_float(value):
        return value
    if element.kind == "f":
        return _from_half(b, value)
    if element_of(value).width >= integer.width:
        return value
    return (b.sext if element.kind == "i" else b.zext)(value, shaped(integer, value))


def get_item(b: Builder, source: Any, at: Any) -> Value:
    if not isinstance(source, Span):
        return lane_of(b, source, at)
    if source.element is ANY:
        return lane_of(b, load_some(b, source, at, 1, 1, 1), 0)
    pointer = _address(b, source, at, stored_type(source.element))
    return _widened(b, source.element, b.load(pointer, align=_alignment(source)), I64)


def set_item(b: Builder, span: Span, at: Any, value: Any) -> None:
    kind = stored_type(span.element)
    value = value if is_vector(value) else convert(b, value, kind)
    b.store(value, _address(b, span, at, kind), align=_alignment(span))


def _alignment(span: Span) -> int | None:
    return 1 if isinstance(span.element, np.dtype) else None


def load(b: Builder, span: Span, at: Any, lanes: int) -> Value:
    if span.element is ANY:
        return load_some(b, span, at, 1, lanes, lanes)
    kind = ir.VectorType(stored_type(span.element), lanes)
    return _widened(b, span.element, b.load(_address(b, span, at, kind, lanes), align=1), I32)


def load_packed(b: Builder, span: Span, at: Any, bits: int, lanes: int) -> Value:
    words = load(b, span, at, lanes * bits // 32)
    return convert(b, b.bitcast(words, ir.VectorType(ir.IntType(bits), lanes)), I32)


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
        return shuffle(b, wide, wide, range(0, stretch.count, step))
    places = [b.gep(first, [b.mul(step, I64(lane))]) for lane in range(lanes)]
    return _vector_of(b, [b.load(place, align=1) for place in places])


def _load_masked(b: Builder, first: Value, step: Any, mask: Value) -> Value:
    lanes = mask.type.count
    kind, start = ir.VectorType(first.type.pointee, lanes), b.ptrtoint(first, I64)
    stride = b.sub(b.ptrtoint(b.gep(first, [convert(b, step, I64)]), I64), start)
    offsets = b.mul(*alike(b, convert(b, lane_numbers(b, lanes), I64), stride))
    places = b.inttoptr(b.add(*alike(b, offsets, start)), ir.VectorType(first.type, lanes))
    name = f"llvm.masked.gather.{suffix(kind)}.v{lanes}p0"
    return intrinsic(b, name, kind, places, I32(1), mask, kind(None))


def _as_floats(b: Builder, element: np.dtype, raw: Value, wide: bool) -> Value:
    if element.kind == "u" and element.itemsize >= 4:
        return b.uitofp(raw, shaped(F64, raw))
    return convert(b, _widened(b, element, raw, I32), F64 if wide else F32)


def _reader(module: ir.Module, lanes: int) -> ir.Function:
    """`load_some` in float64 for any type. It stays a function, so that kernels stay small."""
    name, result = f"read_any_{lanes}", ir.VectorType(F64, lanes)
    if name in module.globals:
        return module.globals[name]
    function = ir.Function(module, ir.FunctionType(result, [I8.as_pointer(), I64, I64, I64]), name)
    function.linkage = "linkonce_odr"
    for attribute in "noinline", "optsize":  # The second keeps its loops rolled.
        function.attributes.add(attribute)
    first, code, step, count = function.args
    entry, nothing, adjacent, spaced = (function.append_basic_block() for _ in range(4))
    b = ir.IRBuilder(entry)
    with b.if_then(b.icmp_signed("<=", count, I64(0))):
        b.branch(nothing)
    whole = b.and_(b.icmp_signed("==", step, I64(1)), b.icmp_signed(">=", count, I64(lanes)))
    b.cbranch(whole if lanes > 1 else BIT(1), adjacent, spaced)
    at_once, one_by_one = (ir.IRBuilder(at).switch(code, nothing) for at in (adjacent, spaced))
    ir.IRBuilder(nothing).ret(result(None))

    def read(element: np.dtype, at: Value, width: int) -> Value:
        place = b.gep(b.bitcast(first, stored_type(element).as_pointer()), [at])
        kind = ir.VectorType(stored_type(element), width)
        return _as_floats(b, element, b.load(b.bitcast(place, kind.as_pointer()), align=1), True)

    for element, number in ELEMENT_CODES.items():
        b.position_at_end(function.append_basic_block())
        at_once.add_case(I64(number), b.block)
        b.ret(read(element, I64(0), lanes))
        b.position_at_end(loop := function.append_basic_block())
        one_by_one.add_case(I64(number), loop)
        lane, before = b.phi(I64), b.phi(result)
        value = doubles(b, lane_of(b, read(element, b.mul(lane, step), 1), 0), lanes)
        here = compare(b, convert(b, lane_numbers(b, lanes), I64), lane, symbol="==")
        after, following = b.select(here, value, before), b.add(lane, I64(1))
        for phi, start, step_on in (lane, I64(0), following), (before, result(None), after):
            phi.add_incoming(start, spaced)
            phi.add_incoming(step_on, loop)
        done = function.append_basic_block()
        b.cbranch(b.icmp_signed("<", following, count), loop, done)
        ir.IRBuilder(done).ret(after)
    return function


def _load_any(b: Builder, span: Span, at: Any, step: Any, count: Any, lanes: int) -> Value:
    at, step, count = (convert(b, number, I64) for number in (at, step, count))
    if lanes > _WIDEST_READER:
        half = I64(lanes // 2)
        low = _load_any(b, span, at, step, count, lanes // 2)
        high = _load_any(
            b, span, b.add(at, b.mul(half, step)), step, b.sub(count, half), lanes // 2
        )
        return shuffle(b, low, high, range(lanes))
    count = _first_lanes(b, count, lanes)[0]
    if target.CHECKED:
        _address(b, span, b.add(at, b.mul(b.sub(count, I64(1)), step)), I8, minimum(b, count, 1))
    first = _address(b, span, at, I8, minimum(b, count, 1))
    return b.call(_reader(b.module, lanes), [first, span.code, step, count])


def load_some(b: Builder, span: Span, at: Any, step: Any, count: Any, lanes: int) -> Value:
    if span.element is ANY:
        return _load_any(b, span, at, step, count, lanes)
    element = stored_type(span.element)
    kind = ir.VectorType(element, lanes)
    count, mask = _first_lanes(b, count, lanes)
    adjacent = isinstance(step, int) and step == 1
    pointer = _address(b, span, at, element, count if adjacent else 1)

    def partial() -> Value:
        if not adjacent:
            return _load_masked(b, pointer, step, mask)
        name = f"llvm.masked.load.{suffix(kind)}.p0"
        return intrinsic(b, name, kind, pointer, I32(1), mask, kind(None))

    whole = b.icmp_signed("==", count, I64(lanes))
    raw = _either(b, whole, lambda: _load_spaced(b, pointer, step, lanes), partial)
    return _as_floats(b, span.element, raw, not np.can_cast(span.element, np.float32))


def gather(b: Builder, span: Span, indices: Value, size: Any) -> Value:
    def one_by_one() -> Value:
        # Single loads match the gather instruction on current CPUs, and are checked.
        values = [
            get_item(b, span, get_item(b, indices, lane)) for lane in range(indices.type.count)
        ]
        return _vector_of(b, [v if is_float(v) else convert(b, v, I32) for v in values])

    def from_registers() -> Value:
        low, high = load(b, span, 0, 16), load(b, span, b.sub(size, I64(16)), 16)
        name = f"llvm.x86.avx512.vpermi2var.{'ps' if is_float(low) else 'd'}.512"
        return intrinsic(b, name, low.type, low, indices, high)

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
            name = f"llvm.masked.store.{suffix(vector.type)}.p0"
            intrinsic(b, name, ir.VoidType(), vector, pointer, I32(1), mask)


def store_where(b: Builder, span: Span, at: Any, vector: Value, mask: Value) -> None:
    before = load(b, span, at, vector.type.count)
    if target.HAS_AVX2 and not target.HAS_AVX512:
        # Hides where they came from, or LLVM makes a masked store, which is very slow on AMD.
        before = b.asm(ir.FunctionType(before.type, [before.type]), "", "=x,0", [before], False)
    store(b, span, at, b.select(mask, *alike(b, vector, before)))


def _lanes_of_bits(b: Builder, bits: Value) -> Value:
    """The places of the bits that are set in a byte, from a table."""
    table = b.module.globals.get("lanes_of_bits")
    if table is None:
        table = ir.GlobalVariable(b.module, ir.ArrayType(I8, len(_LANES_OF_BITS)), "lanes_of_bits")
        table.linkage, table.global_constant = "linkonce_odr", True
        table.initializer = table.value_type(_LANES_OF_BITS)
    line = b.gep(b.bitcast(table, ir.VectorType(I8, 8).as_pointer()), [bits])
    return convert(b, b.load(line, align=1), I32)


def store_chosen(b: Builder, span: Span, at: Any, vector: Value, mask: Value) -> Value:
    if target.HAS_AVX2:
        if target.HAS_AVX512:
            name = f"llvm.x86.avx512.mask.compress.{suffix(vector.type)}"
            operands = [vector, vector, mask]
        else:
            name = f"llvm.x86.avx2.perm{'ps' if is_float(vector) else 'd'}"
            operands = [vector, _lanes_of_bits(b, mask_bits(b, mask))]
        store(b, span, at, intrinsic(b, name, vector.type, *operands))
        return intrinsic(b, "llvm.ctpop.i64", I64, mask_bits(b, mask))
    count, chosen = I64(0), mask_bits(b, mask)
    for lane in range(vector.type.count):
        set_item(b, span, b.add(convert(b, at, I64), count), get_item(b, vector, lane))
        count = b.add(count, b.and_(b.lshr(chosen, I64(lane)), I64(1)))
    return count


def prefetch(b: Builder, span: Span, at: Any) -> None:
    pointer = _address(b, span, at, I8, reach=0)
    intrinsic(b, "llvm.prefetch.p0", ir.VoidType(), pointer, I32(0), I32(3), I32(1))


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


def atomic_add(b: Builder, span: Span, at: Any, amount: Any) -> Value:
    return b.atomic_rmw("add", _address(b, span, at, I64), convert(b, amount, I64), "seq_cst")


def atomic_load(b: Builder, span: Span, at: Any) -> Value:
    return b.load_atomic(_address(b, span, at, I64), "acquire", 8)


def atomic_swap(b: Builder, span: Span, at: Any, expected: Any, value: Any) -> Value:
    values = convert(b, expected, I64), convert(b, value, I64)
    return b.extract_value(b.cmpxchg(_address(b, span, at, I64), *values, "seq_cst"), 1)

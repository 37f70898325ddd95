"""The LLVM IR of the vector operators, and of the operations in `simd` that touch no array.

Each has its name from `simd`. Compile-time numbers arrive as Python numbers, the rest as IR values.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

from llvmlite import ir

from swiftcluster.compiler import target

Builder: TypeAlias = Any
Value: TypeAlias = Any
Type: TypeAlias = Any

BIT, I8, I16, I32, I64 = (ir.IntType(bits) for bits in (1, 8, 16, 32, 64))
F32, F64 = ir.FloatType(), ir.DoubleType()


def is_vector(value: Any) -> bool:
    return isinstance(getattr(value, "type", None), ir.VectorType)


def element_of(value: Value) -> Type:
    return value.type.element if is_vector(value) else value.type


def is_float(value: Value) -> bool:
    return element_of(value) in (F32, F64)


def shaped(element: Type, like: Value) -> Type:
    return ir.VectorType(element, like.type.count) if is_vector(like) else element


def suffix(kind: Type) -> str:
    if isinstance(kind, ir.VectorType):
        return f"v{kind.count}{kind.element.intrinsic_name}"
    return str(kind.intrinsic_name)


def intrinsic(b: Builder, name: str, result: Type, *arguments: Value) -> Value:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = b.module.globals.get(name) or ir.Function(b.module, signature, name)
    return b.call(function, arguments)


def shuffle(b: Builder, first: Value, second: Value, lanes: Sequence[int]) -> Value:
    return b.shuffle_vector(first, second, ir.Constant(ir.VectorType(I32, len(lanes)), list(lanes)))


def convert(b: Builder, value: Any, element: Type, lanes: int | None = None) -> Value:
    """`value` with elements of another type, spread over `lanes` if it is a number."""
    if isinstance(value, int):
        value = I64(value)
    old, new = element_of(value), shaped(element, value)
    if old == element:
        pass
    elif element in (F32, F64):
        resize = b.fpext if element == F64 else b.fptrunc
        value = (resize if is_float(value) else b.uitofp if old == BIT else b.sitofp)(value, new)
    elif is_float(value):
        value = b.fptosi(value, new)
    else:
        widen = b.zext if old == BIT else b.sext
        value = (widen if element.width > old.width else b.trunc)(value, new)
    if lanes is None or is_vector(value):
        return value
    empty = ir.Constant(ir.VectorType(element, lanes), ir.Undefined)
    return shuffle(b, b.insert_element(empty, value, I32(0)), empty, [0] * lanes)


def alike(b: Builder, *values: Any) -> list[Value]:
    vectors = [value for value in values if is_vector(value)]
    elements = [element_of(value) for value in vectors or values if not isinstance(value, int)]
    integer, lanes = (elements[0], vectors[0].type.count) if vectors else (I64, None)
    element = F64 if F64 in elements else F32 if F32 in elements else integer
    return [convert(b, value, element, lanes) for value in values]


def lane_of(b: Builder, vector: Value, at: Any) -> Value:
    lane = b.extract_element(vector, convert(b, at, I32))
    return lane if is_float(lane) else convert(b, lane, I64)


def arithmetic(b: Builder, first: Any, second: Any, *, names: tuple[str, str]) -> Value:
    first, second = alike(b, first, second)
    return getattr(b, names[is_float(first)])(first, second)


def compare(b: Builder, first: Any, second: Any, *, symbol: str) -> Value:
    first, second = alike(b, first, second)
    if not is_float(first):
        return b.icmp_signed(symbol, first, second)
    return (b.fcmp_unordered if symbol == "!=" else b.fcmp_ordered)(symbol, first, second)


def invert(b: Builder, vector: Value) -> Value:
    return b.xor(*alike(b, vector, -1))


def absolute(b: Builder, vector: Value) -> Value:
    return intrinsic(b, f"llvm.fabs.{suffix(vector.type)}", vector.type, vector)


def floats(b: Builder, value: Any, lanes: int) -> Value:
    return convert(b, value, F32, lanes)


def doubles(b: Builder, value: Any, lanes: int) -> Value:
    return convert(b, value, F64, lanes)


def ints(b: Builder, value: Any, lanes: int) -> Value:
    return convert(b, value, I32, lanes)


def like(b: Builder, vector: Value, example: Value) -> Value:
    return convert(b, vector, element_of(example))


def truncated(b: Builder, number: Value) -> Value:
    return convert(b, number, I64)


def lane_numbers(b: Builder, lanes: int) -> Value:
    return ir.Constant(ir.VectorType(I32, lanes), list(range(lanes)))


def bits_of(b: Builder, vector: Value) -> Value:
    return b.bitcast(vector, shaped(I32, vector))


def from_bits(b: Builder, vector: Value) -> Value:
    return b.bitcast(vector, shaped(F32, vector))


def select(b: Builder, mask: Value, chosen: Any, otherwise: Any) -> Value:
    return b.select(mask, *alike(b, chosen, otherwise))


def minimum(b: Builder, first: Value, second: Any) -> Value:
    return select(b, compare(b, first, second, symbol="<"), first, second)


def maximum(b: Builder, first: Value, second: Any) -> Value:
    return select(b, compare(b, first, second, symbol=">"), first, second)


def root(b: Builder, value: Value) -> Value:
    return intrinsic(b, f"llvm.sqrt.{suffix(value.type)}", value.type, value)


def multiply_add(b: Builder, first: Value, second: Any, addend: Any) -> Value:
    values = alike(b, first, second, addend)
    return intrinsic(b, f"llvm.fmuladd.{suffix(values[0].type)}", values[0].type, *values)


def _reduce(b: Builder, vector: Value, combine: Any) -> Value:
    while (lanes := vector.type.count) > 1:
        low = shuffle(b, vector, vector, range(lanes // 2))
        vector = combine(low, shuffle(b, vector, vector, range(lanes // 2, lanes)))
    return lane_of(b, vector, 0)


def total(b: Builder, vector: Value) -> Value:
    return _reduce(b, vector, b.fadd if is_float(vector) else b.add)


def smallest(b: Builder, vector: Value) -> Value:
    return _reduce(b, vector, lambda low, high: minimum(b, low, high))


def evens(b: Builder, first: Value, second: Value) -> Value:
    return shuffle(b, first, second, range(0, 2 * first.type.count, 2))


def odds(b: Builder, first: Value, second: Value) -> Value:
    return shuffle(b, first, second, range(1, 2 * first.type.count, 2))


def mask_bits(b: Builder, mask: Value) -> Value:
    return b.zext(b.bitcast(mask, ir.IntType(mask.type.count)), I64)


def lowest_bit(b: Builder, number: Value) -> Value:
    return b.cttz(convert(b, number, I64), BIT(0))


def shift_right(b: Builder, number: Value, places: Any) -> Value:
    return b.lshr(number, convert(b, places, I64))


def narrowed(b: Builder, vector: Value, bits: int) -> Value:
    words = ir.VectorType(I32, vector.type.count * bits // 32)
    return b.bitcast(convert(b, vector, ir.IntType(bits)), words)


def _byte_pairs(b: Builder, totals: Value, first: Value, second: Value) -> Value:
    halves, as_bytes = ir.VectorType(I16, 16), ir.VectorType(I8, 32)
    operands = b.bitcast(first, as_bytes), b.bitcast(second, as_bytes)
    pairs = intrinsic(b, "llvm.x86.avx2.pmadd.ub.sw", halves, *operands)
    return b.bitcast(b.add(b.bitcast(totals, halves), pairs), totals.type)


def _signed_bytes(b: Builder, totals: Value, first: Value, second: Value) -> Value:
    def half(lanes: range) -> Value:
        sums, *words = (shuffle(b, value, value, lanes) for value in (totals, first, second))
        operands = (b.bitcast(word, ir.VectorType(I8, 16)) for word in words)
        return intrinsic(b, "llvm.aarch64.neon.sdot.v4i32.v16i8", sums.type, sums, *operands)

    return shuffle(b, half(range(4)), half(range(4, 8)), range(8))


def dot_step(b: Builder, totals: Value, word: Any, words: Value, bits: int) -> Value:
    lanes = totals.type.count
    spread = ints(b, word, lanes)
    if target.HAS_VNNI:
        # This is the older signature, which newer versions of LLVM upgrade as they read it.
        name = f"llvm.x86.avx512.{'vpdpbusd' if bits == 8 else 'vpdpwssd'}.{32 * lanes}"
        return intrinsic(b, name, totals.type, totals, spread, words)
    if bits == 8:
        return (_byte_pairs if target.HAS_AVX2 else _signed_bytes)(b, totals, spread, words)
    # LLVM knows this shape as x86's pmaddwd and Arm's smull.
    halves = ir.VectorType(I16, 2 * lanes)
    products = b.mul(*(convert(b, b.bitcast(packed, halves), I32) for packed in (spread, words)))
    pairs = (shuffle(b, products, products, range(first, 2 * lanes, 2)) for first in (0, 1))
    return b.add(totals, b.add(*pairs))


def pause(b: Builder) -> None:
    if target.ARCHITECTURE == "x86_64":
        intrinsic(b, "llvm.x86.sse2.pause", ir.VoidType())
    else:  # Arm's `yield` does nothing on most cores, whereas this barrier takes some nanoseconds.
        intrinsic(b, "llvm.aarch64.isb", ir.VoidType(), I32(15))


ENTRY = ir.FunctionType(I64, [I64, I64, I64])


def run_entry(b: Builder, entry: Value, *arguments: Any) -> None:
    b.call(b.inttoptr(entry, ENTRY.as_pointer()), [convert(b, value, I64) for value in arguments])

"""The vector operations that kernels use. `emit` and `memory` give them their bodies.

Vectors also take Python's arithmetic, comparison and bit operators, `abs` and `vector[lane]`.
A number beside a vector stands for that number in every lane. Comparisons give masks.
"""

# mypy: disable-error-code="empty-body"

from typing import Any

from swiftcluster.numeric import Array

Vector = Any


def floats(value: Any, lanes: int) -> Vector:
    """A number in every float32 lane, or a vector converted to float32."""


def doubles(value: Any, lanes: int) -> Vector:
    """The same for float64."""


def ints(value: Any, lanes: int) -> Vector:
    """The same for int32."""


def like(vector: Vector, example: Vector) -> Vector:
    """A vector converted to the type of another."""


def truncated(number: float) -> int:
    """What `int` means in a kernel."""


def lane_numbers(lanes: int) -> Vector:
    """0, 1, 2 and so on."""


def bits_of(vector: Vector) -> Vector:
    """The bits of float32 lanes as int32, which keeps the order of positive numbers."""


def from_bits(vector: Vector) -> Vector:
    """The reverse of `bits_of`."""


def load(array: Array, at: int, lanes: int) -> Vector:
    """Adjacent elements. Narrow types widen to int32 or float32."""


def load_some(array: Array, at: int, step: int, count: int, lanes: int) -> Vector:
    """Up to `count` elements, `step` apart, then zeros; float32 if lossless, else float64.

    An `AnyArray` whose type is not compiled in is always read as float64.
    """


def load_packed(array: Array, at: int, bits: int, lanes: int) -> Vector:
    """Signed values of 8 or 16 bits as int32, from the word `at` on. It undoes `narrowed`."""


def gather(array: Array, indices: Vector, size: int) -> Vector:
    """The element at each index. The array has `size` 32-bit elements, in whole vectors."""


def store(array: Array, at: int, vector: Vector) -> None:
    """Writes every lane, converted to the array's type."""


def store_some(array: Array, at: int, vector: Vector, count: int) -> None:
    """Writes at most `count` lanes."""


def store_where(array: Array, at: int, vector: Vector, mask: Vector) -> None:
    """Changes the chosen lanes. It may write the others back as they were."""


def store_chosen(array: Array, at: int, vector: Vector, mask: Vector) -> int:
    """Writes the chosen lanes side by side and counts them. It may spoil a whole vector's room."""


def prefetch(array: Array, at: int) -> None:
    """Starts fetching an element's cache line. The index need not be valid."""


def local(example: Any, count: int) -> Any:
    """Stack room, or registers, for `count` values like `example` until the caller returns."""


def local_ints(count: int) -> Array:
    """An int32 array on the stack."""


def local_floats(count: int) -> Array:
    """A float32 array on the stack."""


def select(mask: Vector, chosen: Any, otherwise: Any) -> Vector:
    """Lane by lane, `chosen if mask else otherwise`."""


def minimum(first: Vector, second: Any) -> Vector:
    """Lane by lane; `second` where either is NaN."""


def maximum(first: Vector, second: Any) -> Vector:
    """Lane by lane; `second` where either is NaN."""


def root(value: Any) -> Any:
    """The square root of a number or of each lane."""


def multiply_add(first: Vector, second: Any, addend: Any) -> Vector:
    """`first * second + addend`, fused where the CPU can. Plain operators never fuse."""


def total(vector: Vector) -> Any:
    """The sum of the lanes."""


def smallest(vector: Vector) -> Any:
    """The least lane."""


def evens(first: Vector, second: Vector) -> Vector:
    """Lanes 0, 2, 4 and so on of two vectors laid end to end."""


def odds(first: Vector, second: Vector) -> Vector:
    """Lanes 1, 3, 5 and so on of two vectors laid end to end."""


def mask_bits(mask: Vector) -> int:
    """A mask as a number, with lane 0 in the lowest bit."""


def lowest_bit(number: int) -> int:
    """The position of the lowest bit that is set."""


def shift_right(number: int, places: int) -> int:
    """A shift that fills with zeros."""


def narrowed(vector: Vector, bits: int) -> Vector:
    """The low 8 or 16 bits of each lane, packed into int32 words."""


def dot_step(totals: Vector, word: int, words: Vector, bits: int) -> Vector:
    """Adds to each lane the dot product of the values packed in `word` and in that lane of `words`.

    Values are signed, but for 8-bit ones in `word` on x86. 8 bits need VNNI, AVX2 or Arm's dot
    products. AVX2 adds each pair of bytes' products to one half of the lane, modulo 2**16.
    """


def atomic_add(array: Array, at: int, amount: int) -> int:
    """Adds as one step that all threads see, and gives the value before."""


def atomic_load(array: Array, at: int) -> int:
    """Reads what another thread wrote."""


def atomic_swap(array: Array, at: int, expected: int, value: int) -> bool:
    """Writes `value` if `expected` is still there."""


def pause() -> None:
    """Tells the CPU that this thread is only waiting."""


def run_entry(entry: int, slots: int, part: int, worker: int) -> None:
    """Runs the kernel whose machine code is at `entry`."""

"""Counting a picture's colours, painting its pixels, and error diffusion."""

from swiftcluster.kernels.machine.language import Array, Kernel, Record, inline
from swiftcluster.kernels.machine.simd import (
    Vector,
    floats,
    ints,
    lane_numbers,
    load,
    maximum,
    minimum,
    multiply_add,
    prefetch,
    select,
    shift_right,
    smallest,
    store,
)
from swiftcluster.kernels.machine.target import LANES
from swiftcluster.kernels.rows import INFINITY

CHANNELS = 4
_AHEAD = 16  # Pixels between asking for a slot and reading it.
_NO_ENTRY = (1 << 31) - 1


class Register(Record):
    """Colours, numbered as they first appear. A colour is an RGBA word, alpha in the top byte."""

    slots: Array  # A hash table of a colour's number plus one, or 0.
    bits: int  # There are 2**bits slots.
    colors: Array
    counts: Array
    size: Array  # The number of colours so far.


@inline
def _slot(register: Register, color: int) -> int:
    return shift_right(color * -0x61C8864680B583EB, 64 - register.bits)


@Kernel
def number_colors(register: Register, pixels: Array, count: int, numbers: Array) -> None:
    """Counts pixels and writes their colours' numbers. There must be room for `count` new ones."""
    size, last_slot = register.size[0], (1 << register.bits) - 1
    for at in range(count):
        prefetch(register.slots, _slot(register, pixels[min(at + _AHEAD, count - 1)]))
        color = pixels[at] if pixels[at] >> 24 else 0  # What alpha 0 hides does not count.
        slot = _slot(register, color)
        number = register.slots[slot] - 1
        while number >= 0 and register.colors[number] != color:
            slot = (slot + 1) & last_slot
            number = register.slots[slot] - 1
        if number < 0:
            number = size
            size += 1
            register.slots[slot], register.colors[number] = size, color
        register.counts[number] += 1
        numbers[at] = number
    register.size[0] = size


@Kernel
def look_up(numbers: Array, table: Array, out: Array, count: int, size: int, part: int) -> None:
    for at in range(part * size, min(count, (part + 1) * size)):
        out[at] = table[numbers[at]]


class Diffusion(Record):
    """What Floyd-Steinberg dithering needs. Points have `CHANNELS` float32 coordinates."""

    points: Array  # Of each distinct colour.
    choices: Array  # How many of the first entries a colour may become; 0 keeps its own.
    labels: Array  # Each colour's own entry.
    reaches: Array  # The most error that a colour takes on, in any channel.
    entries: Array  # The palette's points.
    by_channel: Array  # The same transposed, `room` to a channel.
    room: int
    strength: float


@inline
def _nearest_entry(diffusion: Diffusion, wanted: Vector, count: int) -> int:
    least, winners = floats(INFINITY, LANES), ints(0, LANES)
    for first in range(0, count, LANES):
        names = lane_numbers(LANES) + first
        squares = select(names < count, floats(0, LANES), INFINITY)
        for channel in range(CHANNELS):
            at = channel * diffusion.room + first
            offset = load(diffusion.by_channel, at, LANES) - wanted[channel]
            squares = multiply_add(offset, offset, squares)
        winners, least = select(squares < least, names, winners), minimum(squares, least)
    return smallest(select(least == smallest(least), winners, _NO_ENTRY))


@Kernel
def diffuse(
    diffusion: Diffusion,
    numbers: Array,
    width: int,
    first_row: int,
    last_row: int,
    errors: Array,
    out: Array,
) -> None:
    """Writes each pixel's entry, along rows in alternate directions.

    `errors` holds what each column hands down to the next row, with a spare column on each side.
    """
    for row in range(first_row, last_row):
        step = 1 - 2 * (row & 1)
        column = (row & 1) * (width - 1)
        # The last pixel's error, and what is owed so far to the pixel below it.
        previous = below = floats(0, CHANNELS)
        for _ in range(width):
            number = numbers[row * width + column]
            owed = load(errors, (column + 1) * CHANNELS, CHANNELS) + previous * (7 / 16)
            reach = diffusion.reaches[number]
            wanted = load(diffusion.points, number * CHANNELS, CHANNELS)
            wanted += minimum(maximum(owed, -reach), reach)
            entry = diffusion.labels[number]
            if diffusion.choices[number]:
                entry = _nearest_entry(diffusion, wanted, diffusion.choices[number])
            out[(row - first_row) * width + column] = entry
            shown = load(diffusion.entries, entry * CHANNELS, CHANNELS)
            error = (wanted - shown) * diffusion.strength
            store(errors, (column + 1 - step) * CHANNELS, below + error * (3 / 16))
            previous, below = error, error * (5 / 16) + previous * (1 / 16)
            column += step
        store(errors, (column + 1 - step) * CHANNELS, below)

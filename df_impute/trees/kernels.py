"""The histogram kernels that all trees share. `growing` allocates what they fill.

Local rows are the donors followed by the recipients. A histogram is flat: the lanes of bin b of
predictor f start at ``(offsets[f] + b) * width``.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from df_impute.arrays import Floats, Ints, Mask
from df_impute.compiling import lean_kernel

LANES = 4


class Scratch(NamedTuple):
    """Working room. `every` counts up through the predictors, and `goes_left` goes by bin."""

    every: Ints
    goes_left: Mask
    sequence: Ints
    keys: Floats
    sums: Floats
    totals: Floats
    spare: Ints
    waiting: Ints


def _add_lanes(_: Any, into: Any, at: Any, source: Any, start: Any) -> Any:
    """``into.flat[at : at + 4] += source.flat[start : start + 4]``, as one vector instruction."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), LANES)

        def pointer(argument: int) -> Any:
            array = context.make_array(signature.args[argument])(context, builder, args[argument])
            return builder.bitcast(
                builder.gep(array.data, [args[argument + 1]]), vector.as_pointer()
            )

        target, addend = pointer(0), pointer(2)
        total = builder.fadd(builder.load(target, align=8), builder.load(addend, align=8))
        builder.store(total, target, align=8)

    return types.void(into, types.intp, source, types.intp), generate


add_lanes: Any = intrinsic(_add_lanes)


@lean_kernel
def fill_lanes(outputs: Floats, weights: Floats, lanes: Floats, squares: Floats) -> None:
    for row in range(len(weights)):
        lanes[row, 0], lanes[row, 1] = 1.0, weights[row]
        for output in range(len(outputs)):
            lanes[row, 2 + output] = weights[row] * outputs[output, row]
            squares[row] += weights[row] * outputs[output, row] * outputs[output, row]


@lean_kernel
def gather(bins: Ints, rows: Ints, predictors: Ints, local: Ints) -> None:
    for i in range(len(rows)):
        row = np.uintp(rows[i])
        for f in range(len(predictors)):
            local[i, f] = bins[row, np.uintp(predictors[f])]


@lean_kernel
def count(
    bins: Ints, offsets: Ints, among: Ints, members: Ints, lanes: Floats, into: Floats
) -> None:
    """Fill the histograms of these predictors from these donors."""
    width = lanes.shape[1]
    for f in among:
        for i in range(np.uintp(offsets[f] * width), np.uintp(offsets[f + 1] * width)):
            into[i] = 0.0
    every = len(among) == bins.shape[1]
    for lane in range(0, width, LANES):
        for member in members:
            row, start = np.uintp(member), member * width + lane
            for k in range(np.uintp(len(among))):
                f = k if every else np.uintp(among[k])
                add_lanes(into, (offsets[f] + bins[row, f]) * width + lane, lanes, start)


@lean_kernel
def scan(
    cells: Floats,
    sequence: Ints,
    length: int,
    totals: Floats,
    min_leaf: int,
    best: float,
    sums: Floats,
) -> tuple[float, int]:
    """The best cut in this sequence of bins that beats `best`: its gain and last bin on the left.

    `totals` holds the node's count, its weight, and the mean of each output.
    """
    width = np.uintp(len(totals))
    size = weight = first = second = 0.0
    for lane in range(np.uintp(LANES), width):
        sums[lane] = 0.0
    cut, bar = -1, best / totals[1]
    for i in range(length - 1):
        at = np.uintp(sequence[i]) * width
        size += cells[at]
        if size > totals[0] - min_leaf:
            break
        added = cells[at + np.uintp(1)]
        weight += added
        first += cells[at + np.uintp(2)] - added * totals[2]
        second += cells[at + np.uintp(3)] - added * totals[3]
        between = first * first + second * second
        for lane in range(np.uintp(LANES), width):
            sums[lane] += cells[at + lane] - added * totals[lane]
            between += sums[lane] * sums[lane]
        sides = weight * (totals[1] - weight)
        if between > bar * sides and size >= min_leaf and sides > 0:
            # The margin lets the first of two equal cuts win, whatever the rounding.
            cut, bar = i, between / sides * (1 + 1e-9)
    return bar * totals[1], cut


@lean_kernel
def sort(keys: Floats, sequence: Ints, length: int) -> None:
    """Sort the start of both arrays by the keys."""
    gap = length
    while gap > 1:  # Shell's sort: numpy's takes seconds to compile
        gap = max(gap // 3, 1)
        for i in range(gap, length):
            key, item, j = keys[i], sequence[i], i
            while j >= gap and keys[j - gap] > key:
                keys[j], sequence[j] = keys[j - gap], sequence[j - gap]
                j -= gap
            keys[j], sequence[j] = key, item


@lean_kernel
def _rank_levels(
    cells: Floats, sequence: Ints, length: int, totals: Floats, keys: Floats, axis: Floats
) -> None:
    """Sort levels by their means along the direction in which they differ most.

    For one output or two classes, the best of all subsets is a cut in this order.
    """
    width = len(totals)
    largest = -1.0
    for i in range(length):
        at, spread = sequence[i] * width, 0.0
        for lane in range(2, width):
            deviation = cells[at + lane] - cells[at + 1] * totals[lane]
            spread += deviation * deviation
        if spread > largest * cells[at + 1]:
            largest = spread / cells[at + 1]
            for lane in range(2, width):
                axis[lane] = cells[at + lane] - cells[at + 1] * totals[lane]
    for refined in range(2):
        for i in range(length):
            at, along = sequence[i] * width, 0.0
            for lane in range(2, width):
                along += axis[lane] * (cells[at + lane] - cells[at + 1] * totals[lane])
            keys[i] = along / cells[at + 1]
        if refined or (width == LANES and totals[3] == 0):
            break
        for lane in range(2, width):  # one power step toward the first principal axis
            axis[lane] = 0.0
            for i in range(length):
                at = sequence[i] * width
                axis[lane] += keys[i] * (cells[at + lane] - cells[at + 1] * totals[lane])
    sort(keys, sequence, length)


@lean_kernel
def best_split(
    histogram: Floats,
    offsets: Ints,
    unordered: Mask,
    among: Ints,
    totals: Floats,
    min_leaf: int,
    best: float,
    scratch: Scratch,
) -> tuple[float, int]:
    """The gain and the predictor of the best split that beats `best`, and where each bin goes."""
    width, chosen = len(totals), -1
    goes_left, sequence, keys, sums = (
        scratch.goes_left,
        scratch.sequence,
        scratch.keys,
        scratch.sums,
    )
    for f in among:
        cells = histogram[offsets[f] * width : offsets[f + 1] * width]
        null = offsets[f + 1] - offsets[f] - 1
        length = 0
        for b in range(null + 1):
            sequence[np.uintp(length)] = b
            length += cells[np.uintp(b * width)] > 0.5
        if length < 2:
            continue
        if unordered[f] and length > 2:
            _rank_levels(cells, sequence, length, totals, keys, sums)
        # Among ordered bins, null may go to either end.
        for attempt in range(2 if cells[null * width] > 0.5 and not unordered[f] else 1):
            if attempt:
                for i in range(length - 1, 0, -1):
                    sequence[i] = sequence[i - 1]
                sequence[0] = null
            gain, cut = scan(cells, sequence, length, totals, min_leaf, best, sums)
            if cut < 0:
                continue
            best, chosen, on_left = gain, f, 0.0
            for i in range(cut + 1):
                on_left += cells[sequence[i] * width]
            # A bin without donors goes to the nearer side if it has an order, else to the larger.
            by_order = not unordered[f] and sequence[cut] != null and sequence[cut + 1] != null
            for b in range(null + 1):
                if by_order and b != null:
                    goes_left[b] = 2 * b <= sequence[cut] + sequence[cut + 1]
                elif unordered[f] or b == null:
                    goes_left[b] = 2 * on_left >= totals[0]
                else:
                    goes_left[b] = sequence[cut] != null
            for i in range(length):
                goes_left[sequence[i]] = i <= cut
    return best, chosen


@lean_kernel
def partition(members: Ints, bins: Ints, f: int, goes_left: Mask, spare: Ints) -> int:
    """Move the rows that go left to the front, keeping their order, and count them."""
    n_left = n_right = 0
    for member in members:
        left = goes_left[bins[np.uintp(member), np.uintp(f)]]
        members[np.uintp(n_left)] = spare[np.uintp(n_right)] = member
        n_left += left
        n_right += 1 - left
    for i in range(n_right):
        members[n_left + i] = spare[i]
    return n_left


@lean_kernel
def zoom(
    bins: Ints, f: int, null: int, numbers: Floats, rows: Ints, donors: Ints, recipients: Ints
) -> None:
    """Spread the bins of a predictor evenly over the range that a node's donors span."""
    low, high = np.inf, -np.inf
    for member in donors:
        if bins[member, f] != null:
            low, high = min(low, numbers[rows[member]]), max(high, numbers[rows[member]])
    if high > low:
        for members in (donors, recipients):
            for member in members:
                if bins[member, f] != null:
                    place = (numbers[rows[member]] - low) / (high - low) * null
                    bins[member, f] = int(min(max(place, 0.0), null - 1.0))

"""The histogram kernels that all trees share. `growing` allocates what they fill.

Local rows are the donors followed by the recipients. Each donor has `width` lanes: a count of 1,
its weight, its weighted outputs, and zeros up to a multiple of `LANES`. A histogram sums them by
bin, and is flat: the lanes of bin b of predictor f start at ``(offsets[f] + b) * width``. Each
predictor's last bin holds its nulls.

A node's `totals` are (width,): its count, its weight, and the mean of each output.

Indices are cast to `np.uintp` in hot loops, which spares numba's check for a negative index.
"""

from typing import NamedTuple

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._numerics.trees.lanes import LANES, bits, is_zero, load, negated, plus, store, zeros
from df_impute._runtime.compiling import kernel, lean_kernel, variable

# The lanes of a donor or a bin.
COUNT = 0
WEIGHT = 1
FIRST_OUTPUT = 2

HALF_A_ROW = 0.5  # counts are floats: a bin is occupied if its count is above this
# A later split must beat an earlier one by this factor, so that rounding cannot break a tie.
TIE_FACTOR = 1 + 1e-9
_MARGIN = 1 << 22  # about the same, in the last bits of a float


class Scratch(NamedTuple):
    """Working room.

    Attributes
    ----------
    every : int array
        Counts up through the predictors, and through the bins of any one.
    goes_left : (bins,) bool
        The side of each bin under the latest split.
    sequence, keys : (room,) int and float
        The bins of one predictor in the order in which they are cut, and what they are sorted by.
    axis : (width,) float
        The direction among the outputs along which levels are ranked.
    sums : (width / LANES, cuts * LANES) float
        The lanes of the left side of each cut on trial.
    gains : (cuts,) float
    ends : (2 * predictors,) int
        Where the cuts of each predictor end: those with null last, and those with null first.
    totals : (width,) float
    spare : (local rows,) int
        Holds the rows that go right during a `partition`.
    waiting : int array
        The stack of nodes that are still to be grown.
    """

    every: Ints
    goes_left: Mask
    sequence: Ints
    keys: Floats
    axis: Floats
    sums: Floats
    gains: Floats
    ends: Ints
    totals: Floats
    spare: Ints
    waiting: Ints


@lean_kernel
def add_row(into: Floats, cell: int, lanes: Floats, row: int) -> None:
    """Add one donor's lanes to a cell of the flat (cells * width,) array."""
    width = lanes.shape[1]
    for lane in range(0, width, LANES):
        at = cell * width + lane
        store(into, at, plus(load(into, at), load(lanes, row * width + lane)))


@lean_kernel
def add_up(totals: Floats, source: Floats, rows: Ints) -> None:
    """The sum of these rows of lanes."""
    for lane in range(0, len(totals), LANES):
        sums = zeros()
        for i in range(len(rows)):
            sums = plus(sums, load(source, rows[i] * len(totals) + lane))
        store(totals, lane, sums)


@kernel
def gather(bins: Ints, rows: Ints, predictors: Ints) -> Ints:
    """``bins[rows][:, predictors]``, copied in runs of adjacent predictors."""
    local = np.empty((len(rows), len(predictors)), np.uint16)
    ends = np.empty(len(predictors), np.intp)
    n_runs = 0
    for f in range(len(predictors)):
        ends[n_runs] = f + 1
        n_runs += f + 1 == len(predictors) or predictors[f + 1] != predictors[f] + 1

    for i in range(len(rows)):
        row = np.uintp(rows[i])
        start = 0
        for run in range(n_runs):
            first = predictors[start]
            for k in range(ends[run] - start):
                local[i, np.uintp(start + k)] = bins[row, np.uintp(first + k)]
            start = ends[run]
    return local


@lean_kernel
def count(
    bins: Ints, offsets: Ints, among: Ints, members: Ints, lanes: Floats, into: Floats, out: bool
) -> None:
    """Fill the histograms of these predictors from these donors, or take the donors `out`."""
    width = lanes.shape[1]
    every = len(among) == bins.shape[1]
    if not out:
        # The histograms of all predictors are adjacent, and are cleared in one stretch.
        n_stretches = 1 if every else len(among)
        for k in range(n_stretches):
            if every:
                start = offsets[0]
                stop = offsets[len(among)]
            else:
                start = offsets[among[k]]
                stop = offsets[among[k] + 1]
            for i in range(np.uintp(start * width), np.uintp(stop * width)):
                into[i] = 0.0

    for lane in range(0, width, LANES):
        for i in range(len(members)):
            row = np.uintp(members[i])
            own = load(lanes, members[i] * width + lane)
            if lane and is_zero(own):  # as most class indicators are
                continue
            if out:
                own = negated(own)
            for k in range(np.uintp(len(among))):
                f = k if every else np.uintp(among[k])
                at = (offsets[f] + bins[row, f]) * width + lane
                store(into, at, plus(load(into, at), own))


@lean_kernel
def accumulate(
    cells: Floats, first: int, sequence: Ints, length: int, sums: Floats, n_cuts: int
) -> int:
    """Put a cut on trial between each two bins of the sequence, and count all cuts so far."""
    width = len(sums) * LANES
    for group in range(len(sums)):
        running = zeros()
        out = group * sums.shape[1] + n_cuts * LANES
        for i in range(length - 1):
            at = (first + sequence[np.uintp(i)]) * width + group * LANES
            running = plus(running, load(cells, at))
            store(sums, out + i * LANES, running)
    return n_cuts + max(length - 1, 0)


@lean_kernel
def best_cut(
    scratch: Scratch, n_cuts: int, totals: Floats, min_leaf: int, best: float
) -> tuple[float, int]:
    """The gain and the number of the best cut on trial, if it beats `best`; or else -1.

    With weights W on the left and T in all, and the left side's sums S about the node's means, the
    sum of squares falls by ``|S|**2 * T / (W * (T - W))``. All loops vectorise.
    """
    gains = scratch.gains

    # The first group of lanes has room for two outputs. Start with any others, four at a time.
    first_group = scratch.sums[0]
    wide = len(totals) > LANES
    if wide:
        for cut in range(n_cuts):
            gains[cut] = 0.0
    for group in range(1, len(totals) // LANES):
        sums = scratch.sums[group]
        means = totals[group * LANES :]
        mean_0 = means[0]
        mean_1 = means[1]
        mean_2 = means[2]
        mean_3 = means[3]
        for cut in range(n_cuts):
            at = cut * LANES
            weight = first_group[at + WEIGHT]
            gains[cut] += (
                (sums[at] - weight * mean_0) ** 2
                + (sums[at + 1] - weight * mean_1) ** 2
                + (sums[at + 2] - weight * mean_2) ** 2
                + (sums[at + 3] - weight * mean_3) ** 2
            )

    # Add the first two outputs, and turn the squares into gains.
    most = totals[COUNT] - min_leaf
    total = totals[WEIGHT]
    mean_0 = totals[FIRST_OUTPUT]
    mean_1 = totals[FIRST_OUTPUT + 1]
    top = 0
    for cut in range(n_cuts):
        at = cut * LANES
        size = first_group[at + COUNT]
        weight = first_group[at + WEIGHT]
        between = (first_group[at + FIRST_OUTPUT] - weight * mean_0) ** 2
        between += (first_group[at + FIRST_OUTPUT + 1] - weight * mean_1) ** 2
        between += gains[cut] if wide else 0.0
        sides = weight * (total - weight)
        allowed = (size >= min_leaf) & (size <= most) & (sides > 0)
        gain = between * total / sides if allowed else 0.0
        gains[cut] = gain
        top = max(top, bits(gain))
    if top <= bits(best):
        return best, -1

    # The margin lets the first of equal cuts win, whatever the rounding.
    first = n_cuts
    for cut in range(n_cuts):
        is_best = bits(gains[cut]) >= top - _MARGIN
        first = min(first, cut if is_best else n_cuts)
    return gains[first] * TIE_FACTOR, first


@lean_kernel
def sort(keys: Floats, sequence: Ints, length: int) -> None:
    """Sort the start of both arrays by the keys."""
    gap = length
    while gap > 1:  # Shell's sort: numpy's takes seconds to compile
        gap = max(gap // 3, 1)
        for i in range(gap, length):
            key = keys[i]
            item = sequence[i]
            j = i
            while j >= gap and keys[j - gap] > key:
                keys[j] = keys[j - gap]
                sequence[j] = sequence[j - gap]
                j -= gap
            keys[j] = key
            sequence[j] = item


@lean_kernel
def _rank_levels(cells: Floats, length: int, totals: Floats, scratch: Scratch) -> None:
    """Set `keys` to the levels' means along the direction in which they differ most.

    For one output or two classes, the best of all subsets is a cut in this order.
    """
    width = len(totals)
    sequence = scratch.sequence
    keys = scratch.keys
    axis = scratch.axis

    # Start along the level that stands out most.
    largest = -1.0
    for i in range(length):
        at = np.uintp(sequence[i] * width)
        spread = 0.0
        own = cells[at:]
        weight = cells[at + np.uintp(WEIGHT)]
        for lane in range(FIRST_OUTPUT, width):
            spread += (own[lane] - weight * totals[lane]) ** 2
        if spread > largest * weight:
            largest = spread / weight
            for lane in range(FIRST_OUTPUT, width):
                axis[lane] = own[lane] - weight * totals[lane]

    for refined in range(2):
        # Project each level's centred mean on the axis.
        for i in range(length):
            own = cells[np.uintp(sequence[i] * width) :]
            along = 0.0
            for lane in range(FIRST_OUTPUT, width):
                along += axis[lane] * (own[lane] - own[WEIGHT] * totals[lane])
            keys[i] = along / own[WEIGHT]
        if refined:
            break
        # Take one power step toward the first principal axis.
        for lane in range(FIRST_OUTPUT, width):
            axis[lane] = 0.0
        for i in range(length):
            own = cells[np.uintp(sequence[i] * width) :]
            for lane in range(FIRST_OUTPUT, width):
                axis[lane] += keys[i] * (own[lane] - own[WEIGHT] * totals[lane])


@lean_kernel
def _line_up(
    cells: Floats, unordered: bool, null_first: bool, totals: Floats, scratch: Scratch
) -> int:
    """List the occupied bins in the order in which they may be cut, and count them."""
    width = len(totals)
    sequence = scratch.sequence
    length = variable(0)
    n_bins = len(cells) // width
    for i in range(n_bins):
        b = i
        if null_first:  # the last bin, and then the others
            b = (i if i else n_bins) - 1
        # No branch: an empty bin is written too, and the next one overwrites it.
        sequence[np.uintp(length)] = b
        length += cells[np.uintp(b * width)] > HALF_A_ROW
    if unordered and length > 2:
        if width == LANES and totals[FIRST_OUTPUT + 1] == 0:  # a single output: sort by its mean
            for i in range(length):
                at = sequence[i] * LANES
                scratch.keys[i] = cells[np.uintp(at + FIRST_OUTPUT)] / cells[np.uintp(at + WEIGHT)]
        else:
            _rank_levels(cells, length, totals, scratch)
        sort(scratch.keys, sequence, length)
    return length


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
    """The gain and the predictor of the best split that beats `best`; or else -1.

    The side of each of that predictor's bins is left in ``scratch.goes_left``.
    """
    width = len(totals)
    sums = scratch.sums
    ends = scratch.ends

    # Put the cuts of all predictors on trial together, so that one long loop judges them.
    n_cuts = variable(0)
    for k in range(len(among)):
        f = np.uintp(among[k])
        first = offsets[f]
        end = offsets[f + np.uintp(1)]
        has_null = histogram[np.uintp((end - 1) * width)] > HALF_A_ROW
        in_order = not unordered[f] or end - first <= 3  # two levels and null need no ranking
        if in_order and not has_null:
            # An empty bin only repeats the cut before it, which costs less than to skip it.
            n_cuts = accumulate(histogram, first, scratch.every, end - first - 1, sums, n_cuts)
            ends[2 * k] = ends[2 * k + 1] = n_cuts
            continue
        cells = histogram[first * width : end * width]
        for line in range(2):  # among ordered bins, null may go to either end
            if line == 0 or not unordered[f]:
                length = _line_up(cells, unordered[f], line == 1, totals, scratch)
                n_cuts = accumulate(histogram, first, scratch.sequence, length, sums, n_cuts)
            ends[2 * k + line] = n_cuts

    best, cut = best_cut(scratch, n_cuts, totals, min_leaf, best)
    if cut < 0:
        return best, -1

    # Find the line of bins that the winning cut came from, and lay it out again.
    line = 0
    while ends[line] <= cut:
        line += 1
    chosen = among[line // 2]
    cells = histogram[offsets[chosen] * width : offsets[chosen + 1] * width]
    length = _line_up(cells, unordered[chosen], line % 2 == 1, totals, scratch)
    sequence = scratch.sequence[:length]
    on_left = sums[0, cut * LANES + COUNT]
    _mark_bins(cells, sequence, unordered[chosen], on_left, totals, scratch.goes_left)
    return best, chosen


@lean_kernel
def _mark_bins(
    cells: Floats, sequence: Ints, unordered: bool, on_left: float, totals: Floats, goes_left: Mask
) -> None:
    """Send the first bins of the sequence left, as many as hold `on_left` donors."""
    width = len(totals)
    cut = -1
    sent = 0.0
    null = len(cells) // width - 1
    while sent < on_left - HALF_A_ROW:
        cut += 1
        sent += cells[sequence[cut] * width]

    # A bin without donors goes to the nearer side if it has an order, else to the larger.
    last = sequence[cut]
    following = sequence[cut + 1]
    by_order = not unordered and last != null and following != null
    for b in range(null + 1):
        if by_order and b != null:
            goes_left[b] = 2 * b <= last + following
        elif unordered or b == null:
            goes_left[b] = 2 * on_left >= totals[COUNT]
        else:  # the split parts the nulls from all else
            goes_left[b] = last != null
    for i in range(len(sequence)):
        goes_left[sequence[i]] = i <= cut


@lean_kernel
def partition(members: Ints, bins: Ints, f: int, goes_left: Mask, spare: Ints) -> int:
    """Move the rows that go left to the front, keeping their order, and count them."""
    n_left = n_right = 0
    for i in range(len(members)):
        member = members[i]
        left = goes_left[bins[np.uintp(member), np.uintp(f)]]
        # No branch: write the row to both sides, and advance only on its own.
        members[np.uintp(n_left)] = spare[np.uintp(n_right)] = member
        n_left += left
        n_right += 1 - left
    right = members[n_left:]
    for i in range(n_right):
        right[i] = spare[i]
    return n_left


@lean_kernel
def zoom(
    bins: Ints, f: int, null: int, numbers: Floats, rows: Ints, donors: Ints, recipients: Ints
) -> None:
    """Spread the bins of a predictor evenly over the range that a node's donors span."""
    low = np.inf
    high = -np.inf
    for member in donors:
        if bins[member, f] != null:
            low = min(low, numbers[rows[member]])
            high = max(high, numbers[rows[member]])
    if high > low:
        for members in (donors, recipients):
            for member in members:
                if bins[member, f] != null:
                    place = (numbers[rows[member]] - low) / (high - low) * null
                    bins[member, f] = int(min(max(place, 0.0), null - 1.0))

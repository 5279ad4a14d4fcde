"""The histogram kernels that all trees share. `growing` allocates what they fill.

Local rows are the donors followed by the recipients. A histogram is flat: the lanes of bin b of
predictor f start at ``(offsets[f] + b) * width``.
"""

from typing import NamedTuple

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._numerics.trees.lanes import LANES, bits, is_zero, load, negated, plus, store, zeros
from df_impute._runtime.compiling import kernel, lean_kernel, variable

_MARGIN = 1 << 22  # in the last bits of a float: a relative 1e-9


class Scratch(NamedTuple):
    """Working room.

    Attributes
    ----------
    every : int array
        Counts up through the predictors, and through the bins of any one.
    goes_left : (bins,) bool
    sums : (width / LANES, cuts * LANES) float
        The lanes of the left side of each cut on trial.
    gains : (cuts,) float
    ends : (2 * predictors,) int
        Where the cuts of each predictor end: those with null last, and those with null first.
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
    ends, n_runs = np.empty(len(predictors), np.intp), 0
    for f in range(len(predictors)):
        ends[n_runs] = f + 1
        n_runs += f + 1 == len(predictors) or predictors[f + 1] != predictors[f] + 1
    for i in range(len(rows)):
        row, start = np.uintp(rows[i]), 0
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
    width, every = lanes.shape[1], len(among) == bins.shape[1]
    for k in range(0 if out else 1 if every else len(among)):
        first, end = (0, len(among)) if every else (among[k], among[k] + 1)
        for i in range(np.uintp(offsets[first] * width), np.uintp(offsets[end] * width)):
            into[i] = 0.0
    for lane in range(0, width, LANES):
        for i in range(len(members)):
            row, own = np.uintp(members[i]), load(lanes, members[i] * width + lane)
            if lane and is_zero(own):  # as most class indicators are
                continue
            own = negated(own) if out else own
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
        running, out = zeros(), group * sums.shape[1] + n_cuts * LANES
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

    `totals` holds the node's count, its weight, and the mean of each output. All loops vectorise.
    """
    gains, sizes, wide = scratch.gains, scratch.sums[0], len(totals) > LANES
    for cut in range(n_cuts if wide else 0):
        gains[cut] = 0.0
    for group in range(1, len(totals) // LANES):
        sums, means = scratch.sums[group], totals[group * LANES :]
        a, b, c, d = means[0], means[1], means[2], means[3]
        for cut in range(n_cuts):
            at = cut * LANES
            weight = sizes[at + 1]
            gains[cut] += (
                (sums[at] - weight * a) ** 2
                + (sums[at + 1] - weight * b) ** 2
                + (sums[at + 2] - weight * c) ** 2
                + (sums[at + 3] - weight * d) ** 2
            )
    most, total, a, b, top = totals[0] - min_leaf, totals[1], totals[2], totals[3], 0
    for cut in range(n_cuts):
        at = cut * LANES
        size, weight = sizes[at], sizes[at + 1]
        between = (sizes[at + 2] - weight * a) ** 2 + (sizes[at + 3] - weight * b) ** 2
        between += gains[cut] if wide else 0.0
        sides = weight * (total - weight)
        allowed = (size >= min_leaf) & (size <= most) & (sides > 0)
        gains[cut] = gain = between * total / sides if allowed else 0.0
        top = max(top, bits(gain))
    if top <= bits(best):
        return best, -1
    first = n_cuts
    for cut in range(n_cuts):  # the margin lets the first of equal cuts win, whatever the rounding
        first = min(first, cut if bits(gains[cut]) >= top - _MARGIN else n_cuts)
    return gains[first] * (1 + 1e-9), first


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
def _rank_levels(cells: Floats, length: int, totals: Floats, scratch: Scratch) -> None:
    """Sort levels by their means along the direction in which they differ most.

    For one output or two classes, the best of all subsets is a cut in this order.
    """
    width, sequence, keys, axis = len(totals), scratch.sequence, scratch.keys, scratch.axis
    largest = -1.0
    for i in range(length):  # start along the level that stands out most
        at, spread = np.uintp(sequence[i] * width), 0.0
        own, weight = cells[at:], cells[at + np.uintp(1)]
        for lane in range(2, width):
            spread += (own[lane] - weight * totals[lane]) ** 2
        if spread > largest * weight:
            largest = spread / weight
            for lane in range(2, width):
                axis[lane] = own[lane] - weight * totals[lane]
    for refined in range(2):
        for i in range(length):
            own, along = cells[np.uintp(sequence[i] * width) :], 0.0
            for lane in range(2, width):
                along += axis[lane] * (own[lane] - own[1] * totals[lane])
            keys[i] = along / own[1]
        if refined:
            break
        for lane in range(2, width):  # one power step toward the first principal axis
            axis[lane] = 0.0
        for i in range(length):
            own = cells[np.uintp(sequence[i] * width) :]
            for lane in range(2, width):
                axis[lane] += keys[i] * (own[lane] - own[1] * totals[lane])


@lean_kernel
def _line_up(
    cells: Floats, unordered: bool, null_first: bool, totals: Floats, scratch: Scratch
) -> int:
    """List the occupied bins in the order in which they may be cut, and count them."""
    width, sequence, length = len(totals), scratch.sequence, variable(0)
    n_bins = len(cells) // width
    for i in range(n_bins):
        b = (i if i else n_bins) - 1 if null_first else i
        sequence[np.uintp(length)] = b
        length += cells[np.uintp(b * width)] > 0.5
    if unordered and length > 2:
        if width == LANES and totals[3] == 0:  # a single output
            for i in range(length):
                at = sequence[i] * LANES
                scratch.keys[i] = cells[np.uintp(at + 2)] / cells[np.uintp(at + 1)]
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
    """The gain and the predictor of the best split that beats `best`, and where each bin goes."""
    width, sums, ends, n_cuts = len(totals), scratch.sums, scratch.ends, variable(0)
    for k in range(len(among)):
        f = np.uintp(among[k])
        first, end = offsets[f], offsets[f + np.uintp(1)]
        has_null = histogram[np.uintp((end - 1) * width)] > 0.5
        if not has_null and (not unordered[f] or end - first <= 3):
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
    line = 0
    while ends[line] <= cut:
        line += 1
    chosen = among[line // 2]
    cells = histogram[offsets[chosen] * width : offsets[chosen + 1] * width]
    length = _line_up(cells, unordered[chosen], line % 2 == 1, totals, scratch)
    sequence, on_left = scratch.sequence[:length], sums[0, cut * LANES]
    _mark_bins(cells, sequence, unordered[chosen], on_left, totals, scratch.goes_left)
    return best, chosen


@lean_kernel
def _mark_bins(
    cells: Floats, sequence: Ints, unordered: bool, on_left: float, totals: Floats, goes_left: Mask
) -> None:
    """Send the first bins of the sequence left, as many as hold `on_left` donors."""
    width, cut, sent = len(totals), -1, 0.0
    null = len(cells) // width - 1
    while sent < on_left - 0.5:
        cut += 1
        sent += cells[sequence[cut] * width]
    # A bin without donors goes to the nearer side if it has an order, else to the larger.
    last, following = sequence[cut], sequence[cut + 1]
    by_order = not unordered and last != null and following != null
    for b in range(null + 1):
        if by_order and b != null:
            goes_left[b] = 2 * b <= last + following
        elif unordered or b == null:
            goes_left[b] = 2 * on_left >= totals[0]
        else:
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

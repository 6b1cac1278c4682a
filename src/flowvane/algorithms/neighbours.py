"""Exact nearest neighbours in each class, and how each feature differs from theirs.

Each class's distinct rows are split, as in a k-d tree, into compact blocks. Three ever finer lower
bounds discard most pairs: from block to block, from row to block, and from row to row in single
precision. What is left is measured in double precision, so the neighbours are the true ones. No
distance matrix is ever held.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowvane.algorithms.blocks import Floats, over_spans
from flowvane.algorithms.learner import Codes, Matrix
from flowvane.jit import kernel

Indices = NDArray[np.intp]

#: Rows in a block: few enough that one stays in the nearest cache while many are compared with it.
BLOCK = 128
_ONE, _ZERO = np.float32(1), np.float32(0)


class Index(NamedTuple):
    rows: Matrix
    #: How many rows of the input each one stands for.
    copies: Indices
    #: For each nominal feature, the difference when a value is missing; NaN for the numeric ones.
    if_missing: Matrix
    #: Each block's first row, and each class's first block. Both end with the total.
    block_starts: Indices
    class_starts: Indices
    #: Single-precision copies of the rows, whose distances never exceed the true ones:
    #: (block, feature, row).
    blocks: Floats
    lows: Floats  # (block, feature)
    highs: Floats


def weighted_differences(
    rows: Matrix,
    codes: Codes,
    nominal: NDArray[np.bool_],
    row_weights: Matrix,
    class_weights: Matrix,
    k: int,
) -> Matrix:
    """For each feature, the sum over rows r and classes c of r's mean difference from its `k`
    nearest in c, times `row_weights[r] * class_weights[class of r, c]`.

    The rows are those of `to_unit_range`.
    """
    index, places = _build_index(rows, codes, nominal)
    weights = np.bincount(places, row_weights).astype(np.float64)
    owners = np.repeat(np.arange(len(class_weights)), np.diff(index.class_starts))

    def work(block: int, _: int) -> Matrix:
        return _block_sums(index, block, weights, class_weights[owners[block]], k)

    return np.sum(over_spans(work, len(owners), span=1), axis=0)


def _build_index(rows: Matrix, codes: Codes, nominal: NDArray[np.bool_]) -> tuple[Index, Indices]:
    """The index, and the place in it of each row."""
    firsts, twins = _distinct(rows, codes)
    missing = np.isnan(rows)
    # A missing number becomes 0.5, which never overstates a distance. Codes have no such value.
    rough = np.where(missing, 0.5, rows)[firsts].astype(np.float32)
    rough[:, nominal & missing.any(axis=0)] = 0
    rough = np.pad(rough, [(0, 0), (0, -rows.shape[1] % 4)])
    classes = [_split(rough, np.flatnonzero(codes[firsts] == c)) for c in range(codes.max() + 1)]
    groups = [group for blocks in classes for group in blocks]
    order = np.concatenate(groups)
    blocks = _aligned(len(groups), rough.shape[1])
    np.stack([rough[np.resize(group, BLOCK)].T for group in groups], out=blocks)
    n_values = np.nan_to_num(np.fmax.reduce(rows)) + 1
    index = Index(
        rows[firsts[order]],
        np.bincount(twins)[order],
        np.where(nominal, 1 - 1 / n_values, np.nan),
        np.cumsum([0, *map(len, groups)]),
        np.cumsum([0, *map(len, classes)]),
        blocks,
        blocks.min(axis=2),
        blocks.max(axis=2),
    )
    return index, np.argsort(order)[twins]


def _distinct(rows: Matrix, codes: Codes) -> tuple[Indices, Indices]:
    """The first of each set of equal rows of one class, and the set of each row."""
    labelled = np.column_stack([rows, codes])
    records = labelled.view(f"V{labelled[0].nbytes}").ravel()
    return np.unique(records, return_index=True, return_inverse=True)[1:]


def _split(rough: Floats, members: Indices) -> list[Indices]:
    """Halve along the feature that varies most, until the parts fit in blocks."""
    if len(members) <= BLOCK:
        return [members]
    sample = rough[members[:: len(members) // BLOCK]]
    widest = np.minimum(np.abs(sample - sample.mean(axis=0)), 0.5).sum(axis=0).argmax()
    ordered = members[np.argsort(rough[members, widest], kind="stable")]
    half = -(-len(members) // (2 * BLOCK)) * BLOCK
    return _split(rough, ordered[:half]) + _split(rough, ordered[half:])


@kernel
def _block_sums(index: Index, own: int, weights: Matrix, class_weights: Matrix, k: int) -> Matrix:
    """`weighted_differences`, for the rows of one block."""
    first = index.block_starts[own]
    weights = weights[first : index.block_starts[own + 1]]
    sums = np.zeros(index.rows.shape[1])
    for code in range(len(class_weights)):
        neighbours = _search(index, own, weights, code, k)
        for at in range(len(weights)):
            found = 0
            while found < k and neighbours[at, found] >= 0:
                found += 1
            for rank in range(found):
                weight = weights[at] * class_weights[code] / found
                row, other = index.rows[first + at], index.rows[neighbours[at, rank]]
                for j in range(len(sums)):
                    sums[j] += weight * _difference(row[j], other[j], index.if_missing[j])
    return sums


@kernel
def _search(index: Index, own: int, weights: Matrix, code: int, k: int) -> Indices:
    """For each row of a block that has weight, its `k` nearest of one class, or -1."""
    neighbours, distances = np.full((len(weights), k), -1), np.full((len(weights), k), np.inf)
    queries, first_block = index.blocks[own], index.class_starts[code]
    to_box, to_rows = _aligned(1, 1)[0, 0], _aligned(1, 1)[0, 0]
    slack = 1 + 1e-7 * (len(queries) + 8), 2e-7 * len(queries)  # covers single-precision rounding
    # A row's limit is the distance that a neighbour has to beat, or -1 once none can.
    limits = np.empty(len(weights), np.float32)
    for at, weight in enumerate(weights):
        limits[at] = np.inf if weight else -1
    gaps = _gaps(index, own, first_block, index.class_starts[code + 1])
    for _ in range(len(gaps)):
        nearest = gaps.argmin()
        if gaps[nearest] > limits.max():
            break
        gaps[nearest], other = np.inf, first_block + nearest
        _distances_to_box(queries, index.lows[other], index.highs[other], to_box)
        block = index.blocks[other]
        start, stop = index.block_starts[other], index.block_starts[other + 1]
        for at in range(len(weights)):
            if to_box[at] > limits[at]:
                continue
            _distances_to_rows(block, queries, at, to_rows)
            first, last = _span_within(to_rows, limits[at])
            row = index.block_starts[own] + at
            for candidate in range(start + first, min(start + last + 1, stop)):
                if to_rows[candidate - start] <= limits[at]:
                    worst = _offer(index, row, candidate, neighbours[at], distances[at])
                    limits[at] = worst * slack[0] + slack[1] if worst else -1
    return neighbours


@kernel(forceinline=True, _nrt=False)
def _offer(index: Index, row: int, candidate: int, neighbours: Indices, distances: Matrix) -> float:
    """Put each copy of a candidate in its place among the nearest. Gives the last distance."""
    distance = _distance(index.rows[row], index.rows[candidate], index.if_missing)
    for _ in range(index.copies[candidate] - (candidate == row)):
        rank = len(distances) - 1
        if distance >= distances[rank]:
            break
        while rank and distances[rank - 1] > distance:
            distances[rank], neighbours[rank] = distances[rank - 1], neighbours[rank - 1]
            rank -= 1
        distances[rank], neighbours[rank] = distance, candidate
    return distances[-1]


@kernel(fastmath={"reassoc", "nsz"}, forceinline=True, _nrt=False)
def _distance(row: Matrix, other: Matrix, if_missing: Matrix) -> float:
    total = 0.0
    for j in range(len(row)):
        gap = abs(row[j] - other[j])
        total += 1.0 if gap > 1 else gap
    if total == total:  # nothing was missing
        return total
    total = 0.0
    for j in range(len(row)):
        total += _difference(row[j], other[j], if_missing[j])
    return total


@kernel(forceinline=True, _nrt=False)
def _difference(a: float, b: float, if_missing: float) -> float:
    """As in Weka: a missing number is as far away as it could be."""
    known = b if a != a else a
    furthest = 1.0 if known != known else 0.5 + abs(known - 0.5)
    unknown = furthest if if_missing != if_missing else if_missing
    gap = abs(a - b)
    return unknown if gap != gap else min(gap, 1.0)


@kernel(fastmath=True)
def _gaps(index: Index, own: int, start: int, stop: int) -> Floats:
    """The least distance from one block's bounding box to each of some others'."""
    gaps, lows, highs = np.empty(stop - start, np.float32), index.lows, index.highs
    for other in range(start, stop):
        total = _ZERO
        for j in range(lows.shape[1]):
            gap = max(lows[other, j] - highs[own, j], lows[own, j] - highs[other, j])
            total += min(max(gap, _ZERO), _ONE)
        gaps[other - start] = total
    return gaps


@kernel(fastmath=True)
def _distances_to_box(queries: Floats, lows: Floats, highs: Floats, out: Floats) -> None:
    for at in range(BLOCK):
        out[at] = 0
    for j in range(len(queries)):
        low, high = lows[j], highs[j]
        for at in range(BLOCK):
            out[at] += min(max(low - queries[j, at], queries[j, at] - high, _ZERO), _ONE)


@kernel
def _aligned(n_blocks: int, n_features: int) -> Floats:
    """Room for blocks whose lines start on cache lines, which halves the time to read them."""
    size = n_blocks * n_features * BLOCK
    spare = np.empty(size + 16, np.float32)
    skip = -(np.int64(spare.ctypes.data) // 4) % 16
    return spare[skip : skip + size].reshape(n_blocks, n_features, BLOCK)


@kernel(fastmath={"nnan", "nsz", "reassoc"}, forceinline=True, _nrt=False)
def _distances_to_rows(block: Floats, queries: Floats, query: int, out: Floats) -> None:
    """Measure from one row to a whole block. Four features a pass spare loads and stores."""
    for at in range(BLOCK):
        out[at] = 0
    for j in range(0, len(block), 4):
        q0, q1 = queries[j, query], queries[j + 1, query]
        q2, q3 = queries[j + 2, query], queries[j + 3, query]
        x0, x1, x2, x3 = block[j], block[j + 1], block[j + 2], block[j + 3]
        for at in range(BLOCK):
            near = min(abs(x0[at] - q0), _ONE) + min(abs(x1[at] - q1), _ONE)
            out[at] += near + min(abs(x2[at] - q2), _ONE) + min(abs(x3[at] - q3), _ONE)


@kernel(forceinline=True, _nrt=False)
def _span_within(distances: Floats, limit: float) -> tuple[np.int32, np.int32]:
    """The first and the last place within the limit. It vectorises, and usually finds none."""
    first, last = np.int32(BLOCK), np.int32(0)
    for at in range(BLOCK):
        first = min(first, np.int32(at) if distances[at] <= limit else np.int32(BLOCK))
        last = max(last, np.int32(at) if distances[at] <= limit else np.int32(0))
    return first, last

"""The latest rows of a stream, as the rounded sums that are enough to date a change.

The older a change is when it raises an alarm, the fainter it is, and the less exactly it can be
dated. So older rows are summed in longer blocks. A block starts at a multiple of its length, and so
is made of whole blocks of any earlier time. That is why a saved detector, which holds only these
sums, gives the same onsets as one that still has the rows.
"""

from __future__ import annotations

import numpy as np

from shiftgauge._base.types import Doubles, Floats, Indices
from shiftgauge._stream.detector.model import Memory

_BLOCKS_IN_AGE = 4  # A block is at most this share of the rows that came after it, or one row.
_JOINT_STEP, _MARGINAL_STEP = 1 / 16, 1 / 2
_GOLDEN = (5**0.5 - 1) / 2
_PERIOD = 2**20


def blocks(memory: Memory, since: int, n_joint: int) -> tuple[Indices, Doubles]:
    """Return the first row of each block from `since` on, and its features' sums, newest first."""
    seen, (held, n_features) = int(memory.seen[0]), memory.recent.shape
    starts, stop = [], seen
    while stop > since:
        length = 1
        while stop % (2 * length) == 0 and 2 * length * _BLOCKS_IN_AGE <= seen - stop:
            length *= 2
        stop = max(stop - length, since)
        if stop < seen - held:
            break
        starts.append(stop)
    if not starts:
        return np.zeros(0, np.int64), np.zeros((0, n_features))
    firsts = np.array(starts[::-1])
    positions = np.arange(firsts[0], seen)
    steps = np.where(np.arange(n_features) < n_joint, _JOINT_STEP, _MARGINAL_STEP)
    # Each row is rounded up from another point, so that the errors cancel in a long sum.
    offsets = (positions % _PERIOD * _GOLDEN % 1).astype(np.float32)[:, None]
    counts = np.floor(memory.recent[positions % held] / steps + offsets)
    return firsts[::-1], (np.add.reduceat(counts, firsts - firsts[0]) * steps)[::-1]


def summarised(memory: Memory, since: int, n_joint: int) -> Floats:
    """Return `memory.recent` with each block's sums in its first row, and nothing else."""
    firsts, sums = blocks(memory, since, n_joint)
    summary = np.zeros_like(memory.recent)
    summary[firsts % len(summary)] = sums
    return summary

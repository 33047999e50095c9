"""An alarm, and what the latest rows say of its cause.

The latest rows are kept as rounded sums, which are enough to date a change.
The older a change is when it raises an alarm, the fainter it is, and the less exactly it can be
dated. So older rows are summed in longer blocks. A block starts at a multiple of its length, and so
is made of whole blocks of any earlier time. That is why a saved detector, which holds only these
sums, gives the same onsets as one that still has the rows.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from shiftgauge import _core
from shiftgauge._base.result import Result
from shiftgauge._base.types import Doubles, Floats, Indices
from shiftgauge._stream.detector.model import Memory, Model

_JOINT, _MARGINAL = 0, 1  # the places of the two forms among an average's statistics
# A column is named if it has come this near to its limit, and this near to the first column.
_LEAST_DEPARTURE, _LEAST_SHARE = 0.6, 0.75

_BLOCKS_IN_AGE = 4  # A block is at most this share of the rows that came after it, or one row.
_JOINT_STEP, _MARGINAL_STEP = 1 / 16, 1 / 2
_GOLDEN = (5**0.5 - 1) / 2
_PERIOD = 2**20


@dataclass(frozen=True, repr=False, kw_only=True)
class Alarm(Result):
    """Holds what `Detector.update` found. Positions count all the rows seen, from 0."""

    position: int
    """The row that raised the alarm."""
    onset: int
    """An estimate of the first row after the change. It is never later than `position`."""
    columns: tuple[Hashable, ...]
    """The columns that have moved most on their own, the clearest first.

    They are a hint and no test, and may be none. An array's columns are named by their numbers.
    """


def raised(
    statistic: int, model: Model, memory: Memory, since: int, names: Sequence[Hashable]
) -> Alarm:
    """Return the alarm that this statistic has raised on the latest row.

    `since` is the position of the last reset, and `names` has a name for each encoded column.
    """
    seen, n_joint = int(memory.seen[0]), model.map.n_joint
    onsets, sums = blocks(memory, since, n_joint)
    sizes = seen - onsets
    features = sums.cumsum(axis=0) - sizes[:, None] * model.mean
    departures = model.averaging.departures(memory.averages[:, n_joint:])

    # The onset is where the rows since then depart most, in the direction that raised the alarm.
    average, form = divmod(statistic, model.thresholds.shape[1])
    direction = memory.averages[average].astype(np.float64)
    if form == _JOINT:
        along = np.einsum("ij,j->i", features[:, :n_joint], direction[:n_joint])
    else:
        feature = n_joint + departures[average].argmax()
        along = features[:, feature] * direction[feature]
    onset = int(onsets[(along / np.sqrt(sizes)).argmax()])

    # Each departure is a share of its threshold, so the feature that raised the alarm is above 1.
    shares = (departures / np.sqrt(model.thresholds[:, _MARGINAL, None])).max(axis=0)
    by_column = shares[: _core.marginal_features * len(names)].reshape(len(names), -1).max(axis=1)
    return Alarm(position=seen - 1, onset=onset, columns=_clearest(by_column, names))


def _clearest(departures: Floats, names: Sequence[Hashable]) -> tuple[Hashable, ...]:
    """Return the names of the columns that stand out, each once, the furthest first."""
    least = max(_LEAST_DEPARTURE, _LEAST_SHARE * min(departures.max(), 1))
    falling = np.argsort(-departures, kind="stable")
    return tuple(dict.fromkeys(names[place] for place in falling if departures[place] >= least))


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

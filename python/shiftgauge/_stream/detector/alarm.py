"""An alarm, and what the latest rows say of its cause."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from shiftgauge import _core
from shiftgauge._base.result import Result
from shiftgauge._base.types import Floats
from shiftgauge._stream.detector import recent
from shiftgauge._stream.detector.model import Memory, Model

_JOINT, _MARGINAL = 0, 1  # the places of the two forms among an average's statistics
# A column is named if it has come this near to its limit, and this near to the first column.
_LEAST_DEPARTURE, _LEAST_SHARE = 0.6, 0.75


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
    onsets, sums = recent.blocks(memory, since, n_joint)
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

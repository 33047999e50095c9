"""Ways to drive a detector, for its tests and its benchmark."""

import copy
import pickle

import numpy as np


def alarms_of(detector, batches, renewed=lambda same: same):
    """Return the alarms, with a reset after each. `renewed` is called between batches."""
    found = []
    for batch in batches:
        if alarm := detector.update(batch):
            found.append(alarm)
            detector.reset()
        detector = renewed(detector)
    return found


def run_lengths(detector, draw, count, step=500):
    """Return the rows that an unused detector takes to raise an alarm, on each of `count` streams.

    `draw(size)` returns more rows of a stream. The detector itself is left as it was.
    """
    detector, seen, lengths = copy.deepcopy(detector), 0, []
    for _ in range(count):
        start, alarm = seen, None
        while alarm is None:
            alarm = detector.update(draw(step))
            seen += step
        lengths.append(alarm.position - start + 1)
        detector.reset()
    return np.array(lengths)


def mean_run_length(detector, draw, count, step=500):
    return run_lengths(detector, draw, count, step).mean()


def stored(detector):
    """Return bytes that are equal for two detectors only if their whole states are."""
    header, arrays = detector.__getstate__()
    return repr(header).encode() + pickle.dumps([array.tobytes() for array in arrays.values()])

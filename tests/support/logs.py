"""Logs for the tests of the timeline."""

import numpy as np
import pandas as pd

STEPS = {"a": 2**0.5, "b": 3**0.5, "c": 7**0.5}


def day(number, size=60, **shifts):
    """Return one day's rows, counted from Monday 2024-03-04, with some columns' means moved.

    The rows fill a cube more evenly than random ones, so an unshifted day raises no false alarm.
    """
    counter = np.arange(size) + 1000 * number
    columns = {name: counter * step % 1 + shifts.get(name, 0) for name, step in STEPS.items()}
    times = pd.Timestamp("2024-03-04") + pd.to_timedelta(number + np.arange(size) / size, "D")
    return pd.DataFrame({"ts": times.floor("s"), **columns})


def with_emails(table):
    """Return the table with addresses that repeat, which a reference leaves out."""
    users = table["b"].to_numpy()[np.arange(len(table)) * 3 // 4]
    return table.assign(email=[f"user{user * 1e9:.0f}@example.com" for user in users])


TRAINING = day(-9, 150)

"""The peers' side of streams.py, which runs it as `run_streams.py TASK INPUTS.npz`.

It imports no shiftgauge, and prints one line of JSON.
"""

from __future__ import annotations

import json
import sys
import time
from typing import Any

import numpy as np


def online_mmd(reference: np.ndarray, stated: int, window: int) -> Any:
    """Return alibi-detect's detector, with its default kernel and number of bootstraps."""
    import torch
    from alibi_detect.cd import MMDDriftOnline

    torch.manual_seed(0)
    rows = reference.astype(np.float32)
    return MMDDriftOnline(rows, stated, window, backend="pytorch", device="cpu", verbose=False)


def rows_to_alarm(detector: Any, rows: np.ndarray) -> int | None:
    detector.reset_state()
    for count, row in enumerate(rows.astype(np.float32), 1):
        if detector.predict(row, return_test_stat=False)["data"]["is_drift"]:
            return count
    return None


def delays(inputs: Any) -> Any:
    detector = online_mmd(inputs["reference"], int(inputs["stated"]), int(inputs["window"]))
    quiet, gaps = inputs["quiet"], []
    while gap := rows_to_alarm(detector, quiet[sum(gaps) :]):
        gaps.append(gap)
    found = [[rows_to_alarm(detector, x) or len(x) for x in own] for own in inputs["changed"]]
    return {"gaps": gaps, "delays": found}


def speed(inputs: Any) -> Any:
    online_mmd(inputs["reference"][:100], 10, 2)  # This keeps the imports out of the times.
    found, rows = {}, inputs["rows"].astype(np.float32)
    for window in (10, 50, 200):
        start = time.perf_counter()
        detector = online_mmd(inputs["reference"], 200, window)
        ready = time.perf_counter()
        for row in rows:
            detector.predict(row, return_test_stat=False)
        found[window] = ready - start, len(rows) / (time.perf_counter() - ready)
    return found


def changes(inputs: Any) -> Any:
    from ruptures import KernelCPD

    start, positions = time.perf_counter(), []
    for rows in inputs["series"]:
        search = KernelCPD(kernel="rbf", min_size=5).fit(rows)
        found = (search.predict(pen=penalty)[:-1] for penalty in inputs["penalties"])
        positions.append([list(map(int, own)) for own in found])
    return {"positions": positions, "seconds": time.perf_counter() - start}


if __name__ == "__main__":
    task = {"delays": delays, "speed": speed, "changes": changes}[sys.argv[1]]
    print(json.dumps(task(np.load(sys.argv[2]))))

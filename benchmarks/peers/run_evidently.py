"""Evidently's verdicts on the batches that `faults.py --keep FOLDER` saved.

Run it in an environment that has evidently and pyarrow: python run_evidently.py FOLDER [CLEAN],
where CLEAN is how many clean batches of each table and size to judge. A preset raises an alarm if
any of its default tests fails, or if it cannot run on the batch.
"""

import os
import sys
import warnings
from pathlib import Path

os.environ["DO_NOT_TRACK"] = os.environ["EVIDENTLY_DISABLE_TELEMETRY"] = "1"

import pandas as pd
from evidently import Report
from evidently.presets import DataDriftPreset, DataSummaryPreset


def alarms(preset: type, source: pd.DataFrame, batch: pd.DataFrame) -> bool:
    try:
        tests = Report([preset()], include_tests=True).run(batch, source).tests_results
    except (AttributeError, KeyError, ValueError):
        return True
    return any(test.status.value in ("FAIL", "ERROR") for test in tests)


def main(folder: str, n_clean: str = "10") -> None:
    warnings.simplefilter("ignore")
    for case in sorted(Path(folder).iterdir()):
        source = pd.read_parquet(case / "source.parquet")
        for path in sorted(case.glob("clean*"))[: int(n_clean)] + sorted(case.glob("fault*")):
            batch = pd.read_parquet(path)
            verdicts = [
                alarms(each, source, batch) for each in (DataDriftPreset, DataSummaryPreset)
            ]
            print(case.name, path.stem, *verdicts, sep="\t", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

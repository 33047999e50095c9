"""Writes NannyML's estimates for each study in a folder. It runs in NannyML's own environment."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import Any

os.environ.update(NML_DISABLE_USAGE_LOGGING="1", NML_DISABLE_USER_ANALYTICS="1")

import nannyml
import pandas as pd


def estimates(table: pd.DataFrame, study: dict[str, Any]) -> dict[str, list[list[float]]]:
    """Return each metric's value and band for each batch, from CBPE or DLE at their defaults."""
    prediction, common = study["prediction"], {"y_true": "label", "metrics": study["metrics"]}
    if "mae" in study["metrics"]:
        table["label"] = table["label"].astype(float)
        estimator = nannyml.DLE(study["features"], y_pred=prediction, chunk_number=1, **common)
    else:
        if isinstance(prediction, dict):
            table["label"], problem = table["label"].astype(str), "multiclass"
            table["predicted"] = (
                table[list(prediction.values())].idxmax(axis=1).str.split("_").str[1]
            )
        else:
            table["predicted"], problem = (table[prediction] >= 0.5).astype(int), "binary"
        estimator = nannyml.CBPE(
            y_pred_proba=prediction,
            y_pred="predicted",
            problem_type=f"classification_{problem}",
            chunk_number=1,
            **common,
        )
    reference, *batches = (
        rows.drop(columns="batch").reset_index(drop=True) for _, rows in table.groupby("batch")
    )
    estimator.fit(reference)
    rows = [estimator.estimate(batch.drop(columns="label")).to_df().iloc[-1] for batch in batches]
    fields = "value", "lower_confidence_boundary", "upper_confidence_boundary"
    return {
        m: [[float(row[m, field]) for field in fields] for row in rows] for m in study["metrics"]
    }


if __name__ == "__main__":
    for path in Path(sys.argv[1]).glob("*.study"):
        if not path.with_suffix(".json").exists():
            found = estimates(
                pd.read_parquet(path.with_suffix(".pq")), json.loads(path.read_text())
            )
            path.with_suffix(".json").write_text(json.dumps(found))

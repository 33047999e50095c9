"""All that earlier releases stored, turned into what this one stores.

Each function takes plain values and returns plain values, so no other module knows an old format.
One thing cannot be converted: `_drift/faults/inferred.py` bounds what old calibrations have shown.
"""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

Plain = dict[str, Any]


def reference(header: Plain, arrays: Plain) -> Plain:
    """Return a reference's header in format 3. A pickle has no version, so the keys tell."""
    if "faults" in header:
        return header
    options = header["options"] | {"run_length": header["options"]["run_length"] or "auto"}
    # Columns of format 1 change here, so the means that were cached for them are stale.
    own_means = {} if options.pop("format_1", False) else header.get("own_means", {})
    columns = [_column(own, arrays.get(f"codes{i}")) for i, own in enumerate(header["columns"])]
    lacking = {"numbered": False, "volumes": [], "span": None, "faults": None}
    return lacking | header | {"options": options, "own_means": own_means, "columns": columns}


def _column(described: Plain, codes: Any) -> Plain:
    from shiftgauge._tables import records, spellings  # They import Arrow.

    if "kind" not in described:
        return described | {"unfit": records.without_keys(described["unfit"])}
    kind, column = described["kind"], {"markers": [], "typed": False, "written": None} | described
    if not column["markers"] and kind in ("text", "categorical") and codes.min() < 0:
        # Format 1 took every marker for a missing value, and did not record which it had met.
        column["markers"] = list(spellings.MISSING)
    if kind == "categorical" and "typed" not in described:
        column |= _short_numerals(described["levels"])
    return column


def _short_numerals(labels: list[str]) -> Plain:
    """Return new fields for categories of format 1, which wrote float32's 0.1 in 17 digits."""
    from shiftgauge._tables import numbers
    from shiftgauge._tables.column import Column

    try:
        values = np.array(labels, object).astype(np.float64)
    except ValueError:
        return {}
    if not labels or (dtype := numbers.narrowest(values)) == np.float64:
        return {}
    printed = Column(None, "numeric", None, numbers.as_printed(values.astype(dtype)))
    return {"levels": printed.labels(), "typed": True, "unit": "", "oddity": ""}


def detector(header: Plain) -> Plain:
    """Return a detector's header in format 2, which lists each column's markers.

    Format 1 read words such as "unknown" as missing cells, unless one of them was a label.
    """
    if header["version"] > 1 or header["table"] is None:
        return header
    from shiftgauge._tables.spellings import MISSING_WORDS

    def migrated(book: Plain) -> Plain:
        if book["kind"] != "categories":
            return book
        has_word = any(label.strip().lower() in MISSING_WORDS for label in book["levels"])
        are_labels = book["declared"] or book["exact"] or has_word
        return book | {"markers": [] if are_labels else list(MISSING_WORDS)}

    books = list(map(migrated, header["table"]["codebooks"]))
    return header | {"table": header["table"] | {"codebooks": books}}


def history(header: Plain, arrays: Plain) -> Plain:
    """Return a history's header in format 2. Each period becomes a part, with no fingerprint."""
    if header["version"] > 1:
        return header
    is_by_rows, counts, parts = header["cutting"].endswith(" rows"), Counter[str](), []
    for stored, row in zip(header["periods"], arrays["gaps"].tolist(), strict=True):
        key, period = stored["key"], stored["period"]
        if not period["n_rows"] and isinstance(period["start"], str):
            continue  # Each run now finds the calendar's empty periods anew.
        counts[key] += 1
        gaps = [pair for pair in zip(header["columns"], row, strict=True) if not np.isnan(pair[1])]
        parts.append(
            {
                "key": key.rpartition(", from row ")[0] if is_by_rows else key,
                "entries": [stored | {"gaps": gaps}],
                "extent": stored["extent"],
                "number": counts[key],
            }
        )
    zone = header["cutting"].partition(" in ")[2]
    references = [{"digest": header["reference"], "is_of_format_1": True}]
    return header | {
        "parts": parts,
        "references": references,
        "zone": zone if "/" in zone else None,
    }


def findings_of_report(state: Plain) -> list[Plain]:
    """Return findings for a pickled report that has none. They give the verdict that it had."""
    pvalue, calibration = state["pvalue"], state["calibration"]
    least = max(pvalue, calibration.pvalue) if calibration and calibration.n_as_large else pvalue

    def finding(kind: str, column: Any, text: str, own: float) -> Plain:
        found = {"kind": kind, "column": column, "text": text, "pvalue": max(pvalue, own)}
        return found | {"fails": max(least, own) <= 0.05, "_least_alpha": max(least, own)}

    found = []
    for feature in state["features"]:
        name = feature.name if isinstance(feature.name, str) else f"x[{feature.name}]"
        text = f"{name} has shifted: {feature.change}"
        found.append(finding("column", feature.name, text, feature.pvalue))
    return [*found, finding("shift", None, "the rows as a whole have shifted", pvalue)]

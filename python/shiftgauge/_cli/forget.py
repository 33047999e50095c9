"""The forget command."""

from __future__ import annotations

import argparse
import os

from shiftgauge._base.result import paragraphs, printable
from shiftgauge._drift.timeline import history, recording
from shiftgauge._report.chronicle import listed


def run(given: argparse.Namespace) -> int:
    """Set periods aside, and return the exit status. If one is unknown, nothing changes."""
    os.stat(given.history)  # A mistyped name should leave no lock behind.
    with history.locked(given.history) as kept:
        found = [each for label in given.periods for each in recording.forget(kept, label)]
        kept.save()
    done = f"Set aside: {listed(found)}." if found else "That is set aside already."
    print(paragraphs(f"{done} The results stay in {printable(given.history)}."))
    return 0

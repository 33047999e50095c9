"""What reading and pairing did to the columns, wherever that could hide a change."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Literal, NamedTuple


class Remark(NamedTuple):
    """Holds one thing that was merged, reinterpreted or left out. A report makes it a finding."""

    kind: Literal["type", "respelled", "unchecked", "absent", "added"]
    """What happened to the column.

    - "type": the target has cells that are not of the source's type. They count as missing, or the
      column is left out, and the rest is compared. This must fail a verdict.
    - "respelled": the tables spell some label or missing value differently, and it counts as one.
    - "unchecked": a guess left the column out, or would have if the target had it.
    - "absent": only the source has the column, which would have been compared. This must fail too.
    - "added": only the target has it.
    """
    column: Hashable
    text: str
    """A clause that begins with the column's name, and has no full stop."""

"""The kinds of finding. The command's help lists them, so this module imports nothing."""

KINDS = (
    *("shift", "column", "dependence", "missing", "new-value", "range", "constant", "duplicates"),
    *("volume", "absent", "type", "added", "respelled", "unchecked"),
)

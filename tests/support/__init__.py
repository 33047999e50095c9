"""What the tests and the benchmarks share: slow reference formulas, data, and mocks."""

from pathlib import Path

SAVED = Path(__file__).parent.parent / "saved"
"""The files that each release wrote. They are never rewritten."""

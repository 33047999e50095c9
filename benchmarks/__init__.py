"""Run each script from the repository's root, as in `python -m benchmarks.quality.level`."""

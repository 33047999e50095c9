"""The statistics that a comparison watches, which all share one set of resamples."""

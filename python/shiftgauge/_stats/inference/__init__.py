"""Is a shift real, and where is it: tests, intervals and rankings."""

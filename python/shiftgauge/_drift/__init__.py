"""The whole answer for two tables."""

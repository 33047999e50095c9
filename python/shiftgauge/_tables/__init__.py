"""From tables with mixed columns to pairs of typed columns, and to numeric matrices."""

"""Removing a shift: projections, and losses with their gradients."""

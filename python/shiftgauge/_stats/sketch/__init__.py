"""Sums that stand in for the whole kernel matrix, at a fixed amount of work for each row.

- `landmarks` sum a kernel between the rows and a few of them. They see wide shifts.
- `cells` sum a kernel exactly, but only between neighbours. They see local shifts.
- `moments` sum the rows and their outer products. They see means and dependence at any width.

Nothing here may depend on a row's sample or position, or a test on these sums would lose its exact
level. So every choice of rows is uniform over the pool, and random keys break the ties.
"""

"""Faults: changes that are gross, and have no precedent in their own column's record.

Drift competes for one bar, which the most volatile column sets. A fault does not, so nothing in
another column can excuse it. `survey`, `segments` and `links` measure a batch, `record` keeps the
worst that the ordinary batches showed, `rules` says what is gross, and `wording` words it.
"""

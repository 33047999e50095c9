"""The sums of an MMD in less than quadratic time, to the accuracy of the sums over all pairs.

At the usual bandwidths nearly all of a kernel is a low polynomial, its *head*. The head's sum over
all pairs needs only each sample's moments. The rest, the *tail*, is summed over random blocks of
rows, unless it is provably too small to matter. docs/theory.md has the derivation.

`heads` has the polynomials, and `passes` the two passes over the rows. `errors` says how far off
some blocks can be, and `sums` chooses the blocks and puts the parts together.
"""

"""Gram matrices, the MMD, and the sums that the tests share with it."""

"""Tests of many groups against one control.

`screen` takes every group's MMD^2 from a few passes, and a p-value for each. Small groups share the
null of `null`. The others, and groups in strata, are permuted by themselves in `own`. `tails` turns
any of those draws into p-values.
"""

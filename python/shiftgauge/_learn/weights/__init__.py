"""Weights under which the source's rows resemble the target's.

`importance` reads the arguments and gathers the result. `matching` minimises the weighted MMD, by
way of the smaller problem that `simplex` solves. `support` finds the target rows that no weights
can reach. `bound` turns the weights into a limit on a classifier's error.
"""

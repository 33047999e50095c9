"""The GPU back end: the primitives as Triton kernels.

`core` packs a job and launches its tasks. A task is one program of a kernel in `reducers`: a few
rows against a run of columns, which it takes one square patch at a time. `backend` and `device`
load without Triton, since a client needs none to send a job to its cluster's GPUs.
"""

"""Jobs that are cut into tiles, to stream from files, resume from a checkpoint, or run on Dask.

A pass cuts the rows into stripes, and a tile is a pair of stripes: one task, and one step of a
checkpoint. A task cuts its stripes again, into chunks that fit the memory setting, and hands each
pair of chunks to another back end. Results are added in the grid's order at both levels, so it
makes no difference where or when a tile was computed.
"""

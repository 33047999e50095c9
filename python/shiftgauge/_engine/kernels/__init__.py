"""The kernels, their one registry, and their bandwidths."""

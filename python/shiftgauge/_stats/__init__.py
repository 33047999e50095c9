"""Statistics that are sums of a kernel: the MMD, its tests, and embeddings."""

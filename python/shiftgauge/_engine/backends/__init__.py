"""What computes the primitives: the CPU, a GPU, or a batch job that wraps either."""

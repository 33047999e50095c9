"""Elements of a kernel's function space, and operators between two such spaces."""

"""Files of vectors, opened as matrices that stay on disk."""

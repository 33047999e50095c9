"""A path that the pickles of one release name. Nothing else uses it."""

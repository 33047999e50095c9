"""What a shift can cost a model: limits on its error."""

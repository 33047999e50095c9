"""All that fits a model: divergences, bounds, adaptation, weights and performance."""

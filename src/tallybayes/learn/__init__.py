"""From counts to a model: kinds, smoothing, weights and joins."""

"""How good predictions are, where the true classes are known."""

"""The values that every other layer shares, the counting loop and the scorer."""

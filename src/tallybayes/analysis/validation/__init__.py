"""Training on some rows and testing on the others."""

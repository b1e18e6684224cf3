"""Judging and explaining a model. Everything here returns values and prints nothing."""

"""The command that writes a model as SQL."""

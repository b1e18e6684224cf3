"""Tables and charts, drawn once for the terminal, the notebook, the report and the app."""

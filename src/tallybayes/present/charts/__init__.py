"""Charts as SVG, drawn with matplotlib for the notebook, the report and the app."""

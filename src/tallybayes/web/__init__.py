"""The app in the browser. It calls the Python interface and draws the results, and does no arithmetic."""

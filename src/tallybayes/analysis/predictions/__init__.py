"""From a row's scores to its class, and the reasons for it."""

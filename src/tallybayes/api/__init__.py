"""What users call. This is the only place that wires the other layers together."""

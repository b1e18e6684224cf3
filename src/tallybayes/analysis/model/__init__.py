"""What a fitted model holds, in a form that a person can read."""

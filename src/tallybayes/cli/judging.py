"""Commands that judge a table or a method."""

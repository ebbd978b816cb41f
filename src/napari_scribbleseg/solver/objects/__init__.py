"""Clean-up and measurement of finished labels, in which 0 is the background."""

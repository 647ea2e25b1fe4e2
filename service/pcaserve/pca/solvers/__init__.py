"""Ways to find the principal axes of a summary, one a file."""

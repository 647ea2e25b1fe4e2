"""One module a section. Each has `measure(run)`, which yields tables and targets."""

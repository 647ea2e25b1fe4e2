"""One module a body format. Each has a function from an `Upload` to a `Source`."""

"""Rows from a pipe, answered as they come."""

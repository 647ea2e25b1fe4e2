"""Bytes to a table, and results back to bytes."""

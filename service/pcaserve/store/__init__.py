"""Versions, aliases, history and jobs in SQL."""

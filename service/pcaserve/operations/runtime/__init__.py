"""Processes, jobs and temporary files: where long work runs."""

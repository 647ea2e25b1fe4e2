"""Flagging rows: how a detector is learned from a sample, and how it scores."""

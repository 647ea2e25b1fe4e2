"""Versions that leave the service, and those that come from elsewhere."""

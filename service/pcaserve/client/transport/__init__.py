"""Requests on their way: blocking or async, with retries."""

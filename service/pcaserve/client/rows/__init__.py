"""The caller's rows as request bodies, and results in the caller's kind of table."""

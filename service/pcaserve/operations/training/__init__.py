"""From an upload, or a cluster's files, to a new version."""

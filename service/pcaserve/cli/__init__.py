"""The `pcaserve` command."""

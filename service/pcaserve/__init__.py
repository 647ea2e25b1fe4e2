"""PCA as a service: fit, version and score over HTTP."""

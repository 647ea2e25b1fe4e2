"""HTTP only: routes, schemas, problems, keys and metrics."""

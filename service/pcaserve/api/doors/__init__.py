"""The scoring routes, which skip FastAPI: REST, the inference protocol and the WebSocket."""

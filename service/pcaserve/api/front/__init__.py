"""What happens on a connection before ASGI, and instead of it."""

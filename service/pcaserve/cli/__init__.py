"""The command line: the server, and the commands that call it."""

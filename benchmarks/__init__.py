"""Speed, memory and detection figures, measured beside other software. See README.md."""

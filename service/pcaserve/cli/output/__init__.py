"""What commands write, for people and for programs."""

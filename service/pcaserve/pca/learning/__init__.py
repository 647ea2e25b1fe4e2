"""Learning a detector from a bounded sample of the training rows; not needed for scoring."""

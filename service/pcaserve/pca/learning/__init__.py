"""Learning a detector from a bounded sample of the training rows. Scoring never imports this."""

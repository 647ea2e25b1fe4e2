"""What kernel and sparse models share: they flag on the reconstruction error alone."""

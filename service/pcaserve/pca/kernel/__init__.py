"""Kernel PCA: linear PCA of the rows' images in a feature space."""

"""Linear PCA of a sparse matrix, which is centred without being made dense."""

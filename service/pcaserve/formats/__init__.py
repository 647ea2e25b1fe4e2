"""Bytes to a table, and results back to bytes.

readers/    a body to a `Source`, the table as it was sent; `media.open_source` picks the reader
batch.py    a source to rows for a model to score
training/   a source to rows for a fit
replies/    results to bytes

The other modules are what these share: the body and its limits, and the rules for cells, names
and columns.
"""

"""A body as rows for a fit."""

from pcaserve.formats.training.table import Reading, TrainingTable, read_training

__all__ = ["Reading", "TrainingTable", "read_training"]

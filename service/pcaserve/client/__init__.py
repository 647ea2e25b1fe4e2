"""A client for the service. It needs only httpx and NumPy; docs/client.md is its manual."""

from pcaserve.client.client import AsyncClient, Client
from pcaserve.client.errors import (
    AccessDenied,
    Conflict,
    ConnectionFailed,
    Error,
    InvalidRequest,
    JobCancelled,
    NotFound,
    Problem,
    Unavailable,
)
from pcaserve.client.replies import (
    Alias,
    Description,
    DryRun,
    Event,
    Job,
    ModelEntry,
    Parameters,
    Sample,
    ServiceInfo,
)
from pcaserve.client.rows.bodies import File
from pcaserve.client.scores import Scores
from pcaserve.client.series import Series

__all__ = [
    "AccessDenied",
    "Alias",
    "AsyncClient",
    "Client",
    "Conflict",
    "ConnectionFailed",
    "Description",
    "DryRun",
    "Error",
    "Event",
    "File",
    "InvalidRequest",
    "Job",
    "JobCancelled",
    "ModelEntry",
    "NotFound",
    "Parameters",
    "Problem",
    "Sample",
    "Scores",
    "Series",
    "ServiceInfo",
    "Unavailable",
]

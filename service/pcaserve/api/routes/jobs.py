"""Routes that report and cancel jobs."""

import re
from datetime import datetime
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Depends, Response
from pydantic import BaseModel, Field

from pcaserve.api.context import TheService, documented_path, json_reply
from pcaserve.api.exchange import Exchange
from pcaserve.api.reference.documentation import documented
from pcaserve.api.reference.schemas import Problem
from pcaserve.store.jobs import ID_PATTERN, no_such_job
from pcaserve.store.records import JobRecord, JobStatus

router = APIRouter(tags=["jobs"])

_RESPOND_ASYNC = re.compile(r"(^|,)\s*respond-async\s*($|[,;])", re.IGNORECASE)


class Job(BaseModel):
    id: str
    model: str
    status: JobStatus
    progress: float = Field(ge=0, le=1)
    created_at: datetime
    updated_at: datetime
    result: dict[str, Any] | None = Field(description="The reply that the request would have had.")
    error: Problem | None


async def _job_id(
    id: Annotated[str, documented_path("From the 202 reply.", f"^{ID_PATTERN}$", "0" * 32)],
) -> str:
    if not re.fullmatch(ID_PATTERN, id):
        raise no_such_job()
    return id


_JobId = Annotated[str, Depends(_job_id)]


@router.get("/v1/jobs/{id}", **documented({200: Job}))
async def get_job(job_id: _JobId, service: TheService) -> Response:
    """The job's status and progress, and its result or error once it has ended."""
    await service.directory.require_database()
    return json_reply(_job(await service.jobs.report(job_id)))


@router.delete("/v1/jobs/{id}", **documented({200: Job}, errors=(409,)))
async def cancel_job(job_id: _JobId, service: TheService) -> Response:
    """Cancel the job. Once this has answered, the job stores nothing."""
    await service.directory.require_database()
    return json_reply(_job(await service.jobs.cancel(job_id)))


def wants_job(exchange: Exchange) -> bool:
    return bool(_RESPOND_ASYNC.search(exchange.header(b"prefer") or ""))


def accepted(record: JobRecord) -> Response:
    headers = {"Location": f"/v1/jobs/{record.id}", "Preference-Applied": "respond-async"}
    return json_reply(_job(record), 202, headers)


def _job(record: JobRecord) -> bytes:
    """The outcome is JSON already, and a map's is megabytes of it."""
    job = Job.model_validate(vars(record) | {"result": None, "error": None}).model_dump(mode="json")
    if record.outcome:
        job["error" if record.status == "failed" else "result"] = orjson.Fragment(record.outcome)
    return orjson.dumps(job)

"""Routes that make a version."""

from typing import Any

from fastapi import APIRouter, Response

from pcaserve.api.context import ModelName, ModelReference, TheExchange, TheService, json_reply
from pcaserve.api.exchange import Exchange
from pcaserve.api.reference.documentation import documented, table_body
from pcaserve.api.routes.jobs import Job, accepted, wants_job
from pcaserve.operations.description import Description, DryRun
from pcaserve.operations.options import CalibrateOptions, FitRequest, Options, UpdateOptions
from pcaserve.operations.service import Service
from pcaserve.operations.training import plans

router = APIRouter(tags=["fitting"])

VERSION_HEADERS = {
    "Prefer": "`respond-async` answers 202 with a job once the upload is in.",
    "Idempotency-Key": "A retry with the same key gives the same version.",
}


def _makes_a_version(options: type[Options], other_replies: dict[int, Any]) -> dict[str, Any]:
    replies = {201: Description, 202: Job, **other_replies}
    return documented(replies, options, table_body(), VERSION_HEADERS, errors=(409,))


@router.post("/v1/models/{name}/versions", **_makes_a_version(FitRequest, {200: DryRun}))
async def fit(name: ModelName, exchange: TheExchange, service: TheService) -> Response:
    """Fit the body as the model's next version."""
    options = exchange.options(FitRequest)
    plan = plans.plan_fit(name, options)
    if options.dry_run:
        incoming = exchange.incoming(service.settings.max_body_bytes)
        return json_reply(await service.trainer.dry_run(name, options, incoming))
    return await carry_out(plan, exchange, service)


@router.post("/v1/models/{ref}/update", **_makes_a_version(UpdateOptions, {}))
async def update(reference: ModelReference, exchange: TheExchange, service: TheService) -> Response:
    """Make a version from this version's rows plus the body."""
    plan = await plans.plan_update(service.registry, reference, exchange.options(UpdateOptions))
    return await carry_out(plan, exchange, service)


@router.post("/v1/models/{ref}/calibrate", **_makes_a_version(CalibrateOptions, {}))
async def calibrate(
    reference: ModelReference, exchange: TheExchange, service: TheService
) -> Response:
    """Make a version with the same components, and limits set from the body's normal rows."""
    options = exchange.options(CalibrateOptions)
    plan = await plans.plan_calibration(service.registry, reference, options)
    return await carry_out(plan, exchange, service)


async def carry_out(plan: plans.Plan, exchange: Exchange, service: Service) -> Response:
    incoming = exchange.incoming(service.settings.max_body_bytes)
    key = exchange.header(b"idempotency-key")
    if wants_job(exchange):
        return accepted(await service.trainer.start(plan, incoming, key))
    made = await service.trainer.run(plan, incoming, key)
    return json_reply(made, 201, {"Location": f"/v1/models/{made.model}@{made.version}"})

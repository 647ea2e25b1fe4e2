"""The route that lays rows out in the plane."""

from fastapi import APIRouter, Response

from pcaserve.api.context import ModelReference, TheExchange, TheService, version_headers
from pcaserve.api.reference.documentation import BINARY, documented, table_body
from pcaserve.api.reference.schemas import MapReply
from pcaserve.api.routes.jobs import Job, accepted, wants_job
from pcaserve.formats.media import ARROW, CSV, NPY
from pcaserve.formats.replies import negotiate
from pcaserve.operations.options import MapOptions
from pcaserve.operations.scoring.maps import MAX_WAITED_ROWS, draw_map

router = APIRouter(tags=["scoring"])

_REPLY = {"model": MapReply, "content": dict.fromkeys((CSV, ARROW, NPY), BINARY)}
_HEADERS = {
    "Prefer": f"`respond-async` answers 202 with a job, as over {MAX_WAITED_ROWS:,} rows always do."
}


@router.post(
    "/v1/models/{ref}/map",
    name="map",
    **documented({200: _REPLY, 202: Job}, MapOptions, table_body(), _HEADERS, (406, 501)),
)
async def lay_out(
    reference: ModelReference, exchange: TheExchange, service: TheService
) -> Response:
    """A t-SNE or UMAP layout of the rows' leading scores. Cluster sizes and gaps mean little."""
    options, as_job = exchange.options(MapOptions), wants_job(exchange)
    reply_type = negotiate(exchange.header(b"accept") or "")
    incoming = exchange.incoming(service.settings.max_body_bytes)
    served, outcome = await draw_map(service, reference, options, incoming, reply_type, as_job)
    if isinstance(outcome, bytes):
        return Response(outcome, headers=version_headers(served), media_type=reply_type)
    reply = accepted(outcome)
    if not as_job:
        del reply.headers["Preference-Applied"]
    return reply

"""Routes that describe and delete versions."""

import re
from typing import Annotated

from fastapi import APIRouter, Response

from pcaserve.api.context import (
    ModelName,
    ModelReference,
    TheExchange,
    TheService,
    documented_path,
    json_reply,
)
from pcaserve.api.reference.documentation import documented
from pcaserve.api.reference.schemas import Parameters, Sample
from pcaserve.errors import Invalid, quote
from pcaserve.operations.description import Description
from pcaserve.operations.options import ParameterOptions
from pcaserve.operations.references import NAME_PATTERN, VERSION_PATTERN, check_name

router = APIRouter(tags=["models"])


@router.get("/v1/models/{ref}", **documented({200: Description}))
async def describe(reference: ModelReference, service: TheService) -> Response:
    """The version's options, size, limits and warnings, and what the fit found in its data."""
    return json_reply(await service.registry.describe(reference))


@router.get(
    "/v1/models/{ref}/parameters", **documented({200: Parameters}, ParameterOptions, errors=(413,))
)
async def parameters(
    reference: ModelReference, exchange: TheExchange, service: TheService
) -> Response:
    """The scaler, the components and the spectrum."""
    return json_reply(await service.parameters(reference, exchange.options(ParameterOptions)))


@router.get("/v1/models/{ref}/sample", **documented({200: Sample}))
async def sample(reference: ModelReference, service: TheService) -> Response:
    """A bounded sample of the training scores, for plots. It needs a write key."""
    return json_reply(await service.sample(reference))


# OpenAPI allows one name for a path's parameter, so this is `ref` although it takes only a name.
@router.delete("/v1/models/{ref}", **documented({204: None}, errors=(409,)))
async def delete_model(
    ref: Annotated[str, documented_path("The model's bare name.", f"^{NAME_PATTERN}$", "old-pump")],
    service: TheService,
) -> None:
    """Delete every version. The history stays, and no version number is used again."""
    await service.registry.delete(check_name(ref))


@router.delete("/v1/models/{name}/versions/{version}", **documented({204: None}, errors=(409,)))
async def delete_version(
    name: ModelName,
    version: Annotated[str, documented_path("The version's number.", f"^{VERSION_PATTERN}$", "2")],
    service: TheService,
) -> None:
    """Delete one version, unless an alias points to it."""
    if not re.fullmatch(VERSION_PATTERN, version):
        raise Invalid("invalid_name", f"{quote(version)} is not a version. Give its number.")
    await service.registry.delete(name, int(version))

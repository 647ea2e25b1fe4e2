"""The routes that FastAPI serves: everything but scoring."""

from fastapi.routing import APIRoute

from pcaserve.api.routes import (
    aliases,
    fits,
    health,
    inference,
    jobs,
    lists,
    maps,
    models,
    portable,
)

ROUTES = [
    route
    for module in (fits, lists, models, aliases, maps, portable, jobs, inference, health)
    for route in module.router.routes
    if isinstance(route, APIRoute)
]

"""The routes that FastAPI serves: everything but scoring."""

from fastapi.routing import APIRoute

from pcaserve.api.routes import aliases, fits, health, jobs, lists, models

ROUTES = [
    route
    for module in (fits, lists, models, aliases, jobs, health)
    for route in module.router.routes
    if isinstance(route, APIRoute)
]

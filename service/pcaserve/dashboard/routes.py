"""Serves the dashboard's files, the sample data and the chart library."""

from importlib.metadata import distribution
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Message, Receive, Scope, Send

_STATIC = Path(__file__).with_name("static")
_SAMPLES = Path(__file__).parents[1] / "samples"
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' data:",  # Plotly paints a heat map as a data: image.
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    # Browsers check the ETag on each use, so an upgrade never leaves old and new modules mixed.
    "Cache-Control": "no-cache",
}


def dashboard_routes() -> list[BaseRoute]:
    # Found through the package's metadata, as importing Plotly would slow start-up for nothing.
    plotly = Path(str(distribution("plotly").locate_file("plotly/package_data")))
    return [
        Route("/", _OneFile(directory=_STATIC, name="index.html"), methods=["GET"]),
        Route(
            "/static/plotly.min.js",
            _OneFile(directory=plotly, name="plotly.min.js"),
            methods=["GET"],
        ),
        Mount("/static/dashboard", _Files(directory=_STATIC)),
        Mount("/static/samples", _Files(directory=_SAMPLES)),
    ]


class _Files(StaticFiles):
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await super().__call__(scope, receive, send_with_headers)


class _OneFile(_Files):
    def __init__(self, directory: Path, name: str) -> None:
        super().__init__(directory=directory)
        self._name = name

    def get_path(self, scope: Scope) -> str:
        return self._name

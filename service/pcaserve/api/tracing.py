"""A server span around each request, where OpenTelemetry is configured."""

import os

from starlette.types import ASGIApp, Receive, Scope, Send

from pcaserve.errors import MissingExtra

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")


def tracing_is_configured() -> bool:
    return any(os.environ.get(name) for name in _ENDPOINTS)


def traced(app: ASGIApp) -> ASGIApp:
    try:
        from opentelemetry import propagate, trace
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        raise MissingExtra("Tracing", "tracing") from None

    service_name = os.environ.get("OTEL_SERVICE_NAME", "pcaserve")
    provider = TracerProvider(resource=Resource.create({"service.name": service_name}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    tracer = provider.get_tracer("pcaserve")

    async def with_span(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await app(scope, receive, send)
            provider.shutdown()
            return
        headers = {
            name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]
        }
        caller = propagate.extract(headers)
        with tracer.start_as_current_span("request", caller, trace.SpanKind.SERVER) as span:
            await app(scope, receive, send)
            method, route, status, request_id = scope["outcome"]
            span.update_name(f"{method} {route}")
            span.set_attributes(
                {
                    "http.request.method": method,
                    "http.route": route,
                    "http.response.status_code": status,
                    "url.path": scope["path"],
                    "pcaserve.request_id": request_id.decode(),
                }
            )
            if status >= 500:
                span.set_status(trace.StatusCode.ERROR)

    return with_span

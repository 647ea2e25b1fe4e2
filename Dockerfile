FROM python:3.11-slim-bookworm AS build

# Extras from pyproject.toml, separated by spaces: --build-arg EXTRAS="tracing onnx maps"
ARG EXTRAS="tracing"
ENV UV_PROJECT_ENVIRONMENT=/opt/pcaserve \
    UV_CACHE_DIR=/build/cache \
    UV_LINK_MODE=copy \
    UV_COMPILE_BYTECODE=1 \
    UV_PYTHON=python \
    UV_PYTHON_DOWNLOADS=never
WORKDIR /build
RUN python -m venv tools && tools/bin/pip install --no-cache-dir uv==0.14.0

# The dependencies come first, so that a change to the source keeps their layer.
COPY pyproject.toml uv.lock ./
RUN tools/bin/uv sync --locked --no-default-groups --no-install-project \
    $(for extra in $EXTRAS; do echo --extra $extra; done)
COPY README.md ./
COPY service service
RUN tools/bin/uv sync --locked --no-default-groups --no-editable --inexact


FROM python:3.11-slim-bookworm

COPY --from=build /opt/pcaserve /opt/pcaserve
# The service writes nowhere else: /data holds the SQLite file, /scratch holds uploads.
RUN mkdir /data /scratch && chown 65534:65534 /data /scratch
VOLUME ["/data", "/scratch"]
WORKDIR /data
USER 65534:65534
# On this address it refuses to start without keys.
ENV PATH=/opt/pcaserve/bin:$PATH \
    HOME=/scratch \
    TMPDIR=/scratch \
    PCASERVE_HOST=0.0.0.0 \
    PCASERVE_PORT=8000
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["python", "-c", \
    "import http.client, os, sys; \
    service = http.client.HTTPConnection('127.0.0.1', int(os.environ['PCASERVE_PORT'])); \
    service.request('GET', '/readyz'); \
    sys.exit(service.getresponse().status != 200)"]
CMD ["pcaserve", "serve"]

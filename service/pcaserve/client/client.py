"""The two clients. They differ only in their driver."""

import json
import operator
import os
import ssl
from collections.abc import Iterable
from pathlib import Path
from types import EllipsisType
from typing import Any, BinaryIO, Generic, Literal, Self, TypeVar

import numpy as np

from pcaserve.client import batches, jobs
from pcaserve.client.batches import Envelope, Operation
from pcaserve.client.jobs import Progress
from pcaserve.client.replies import (
    Alias,
    Description,
    DryRun,
    Event,
    Job,
    ModelEntry,
    Parameters,
    Reply,
    Sample,
    ServiceInfo,
)
from pcaserve.client.rows.bodies import File, table_of, whole_body
from pcaserve.client.rows.tables import JSON, Rows
from pcaserve.client.scores import Scores
from pcaserve.client.series import Series
from pcaserve.client.transport.flows import Awaiting, Blocking, Driver, Flow, driven
from pcaserve.client.transport.session import Body, Call, Option, Session, route

DEFAULT_URL = "http://127.0.0.1:8000"
_BINARY = "application/octet-stream"

_Reply = TypeVar("_Reply", bound=Reply)


class _Calls(Generic[Driver]):
    """`rows` is an array, a frame or a list. Where all rows go in one request, a path will do.

    `options` are those of the route's query string, under the same names. A call that makes a
    version also takes an `idempotency_key`.
    """

    _driver_type: type[Driver]

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float | None = 120,
        retries: int = 3,
        **httpx_options: Any,
    ) -> None:
        """`url` and `key` default to PCASERVE_URL and PCASERVE_KEY."""
        url = url or os.environ.get("PCASERVE_URL") or DEFAULT_URL
        key = os.environ.get("PCASERVE_KEY", "") if key is None else key
        if url.startswith("http://"):
            # Loading the trusted certificates takes 20 ms. Without them, any TLS is refused.
            httpx_options.setdefault("verify", ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
        self._driver: Driver = self._driver_type(timeout=timeout, **httpx_options)
        self._session = Session(self._driver.http, url, key.strip(), retries)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._session.url!r})"

    def __deepcopy__(self, memo: object) -> Self:
        """Copies of whatever holds a client, such as scikit-learn's clones, share it."""
        return self

    @driven
    def fit(
        self, /, name: str, rows: Rows, *, progress: Progress | None = None, **options: Option
    ) -> Flow[Description]:
        """Fit the model's next version. `progress` is called with numbers from 0 to 1."""
        return self._make(name, "versions", whole_body(rows), options, progress)

    @driven
    def update(
        self, /, ref: str, rows: Rows, *, progress: Progress | None = None, **options: Option
    ) -> Flow[Description]:
        """Make a version from this version's rows and these."""
        body = whole_body((yield from batches.matched(self._session, ref, rows)))
        return (yield from self._make(ref, "update", body, options, progress))

    @driven
    def calibrate(
        self, /, ref: str, rows: Rows, *, progress: Progress | None = None, **options: Option
    ) -> Flow[Description]:
        """Make a version with the same components, and limits set from these normal rows."""
        body = whole_body((yield from batches.matched(self._session, ref, rows)))
        return (yield from self._make(ref, "calibrate", body, options, progress))

    @driven
    def dry_run(self, /, name: str, rows: Rows, **options: Option) -> Flow[DryRun]:
        """Say how `fit` would read the rows, and store nothing."""
        path, body = route("models", name, "versions"), whole_body(rows)
        return self._reply(DryRun, Call("POST", path, options | {"dry_run": True}, body))

    @driven
    def start_fit(self, /, name: str, rows: Rows, **options: Option) -> Flow[Job]:
        """Upload the rows and return while the fit goes on."""
        path = route("models", name, "versions")
        return jobs.start(self._session, path, whole_body(rows), options)

    @driven
    def job(self, job_id: str) -> Flow[Job]:
        return self._reply(Job, Call("GET", route("jobs", job_id)))

    @driven
    def wait(self, job: Job, progress: Progress | None = None) -> Flow[Description]:
        """The version that the job makes. Raises the job's error, if it fails."""
        return Description((yield from jobs.wait(self._session, job, progress)))

    @driven
    def cancel(self, job_id: str) -> Flow[Job]:
        return self._reply(Job, Call("DELETE", route("jobs", job_id)))

    @driven
    def score(
        self,
        /,
        ref: str,
        rows: Rows,
        *,
        include: Iterable[str] = (),
        state: str | None = None,
        **options: Option,
    ) -> Flow[Scores]:
        """`include` adds `scores`, `reconstruction`, `log_likelihood` or `causes`."""
        return batches.score(self._session, ref, rows, state, include, options)

    def series(self, ref: str, state: str | None = None) -> Series[Driver]:
        """A scorer for one series, which carries a temporal model's state from call to call."""
        return Series(self._driver, self._session, ref, state)

    @driven
    def project(self, ref: str, rows: Rows, *, n_components: int | None = None) -> Flow[Rows]:
        """The scores, n × k."""
        options = {"n_components": n_components}
        return batches.transform(self._session, "project", ref, rows, options)

    @driven
    def inverse(self, ref: str, scores: Rows) -> Flow[Rows]:
        """The rows that have these scores, in original units."""
        return batches.transform(self._session, "inverse", ref, scores, {})

    @driven
    def reconstruct(self, ref: str, rows: Rows) -> Flow[Rows]:
        """The rows as the model sees them, with gaps filled."""
        return batches.transform(self._session, "reconstruct", ref, rows, {})

    @driven
    def map(
        self, /, ref: str, rows: Rows, *, progress: Progress | None = None, **options: Option
    ) -> Flow[Rows]:
        """Coordinates for a plot, n × 2, by `method` tsne or umap."""
        table = table_of((yield from batches.matched(self._session, ref, rows)))
        path = route("models", ref, "map")
        reply = yield from jobs.run(self._session, path, whole_body(table), options, progress)
        return table.like(np.array(reply["coordinates"]), ["x", "y"])

    @driven
    def forward(
        self,
        /,
        operation: Operation,
        ref: str,
        source: File | Body,
        target: BinaryIO,
        *,
        accept: Literal["text/csv", "application/vnd.apache.arrow.stream"] = "text/csv",
        state: str | None = None,
        **options: Option,
    ) -> Flow[Envelope]:
        """Send a file of any size as it is, and overwrite the seekable `target` with the reply."""
        body = source.body() if isinstance(source, File) else source
        call = batches.rows_call(operation, ref, body, accept, state, options)
        return Envelope.of((yield from self._session.send(call, target)))

    @driven
    def info(self) -> Flow[ServiceInfo]:
        return self._reply(ServiceInfo, Call("GET", route()))

    @driven
    def describe(self, ref: str) -> Flow[Description]:
        return self._reply(Description, Call("GET", route("models", ref)))

    @driven
    def parameters(self, /, ref: str, **options: Option) -> Flow[Parameters]:
        return self._reply(Parameters, Call("GET", route("models", ref, "parameters"), options))

    @driven
    def sample(self, ref: str) -> Flow[Sample]:
        return self._reply(Sample, Call("GET", route("models", ref, "sample")))

    @driven
    def models(self) -> Flow[list[ModelEntry]]:
        return self._all(ModelEntry, route("models"))

    @driven
    def versions(self, name: str) -> Flow[list[Description]]:
        return self._all(Description, route("models", name, "versions"))

    @driven
    def history(self, name: str) -> Flow[list[Event]]:
        return self._all(Event, route("models", name, "history"))

    @driven
    def promote(
        self,
        name: str,
        version: int,
        alias: str = "production",
        *,
        expected_version: int | EllipsisType | None = ...,
    ) -> Flow[Alias]:
        """Point an alias at a version: if asked, only from `expected_version` (None: not set)."""
        move: dict[str, int | None] = {"version": operator.index(version)}
        if expected_version is not ...:
            move["expected_version"] = expected_version
        path, body = route("models", name, "aliases", alias), _json_body(move)
        return self._reply(Alias, Call("PUT", path, body=body, repeatable=False))

    @driven
    def delete_alias(self, name: str, alias: str) -> Flow[None]:
        return self._delete(route("models", name, "aliases", alias))

    @driven
    def delete(self, ref: str) -> Flow[None]:
        """Delete one version, `pump@3`, or with the bare name all of them."""
        name, at, version = ref.partition("@")
        return self._delete(route("models", name, *(("versions", version) if at else ())))

    @driven
    def export(self, ref: str, *, format: Literal["onnx"] | None = None) -> Flow[bytes]:
        """The version as one file: for `import_model`, or as ONNX."""
        call = Call("GET", route("models", ref, "export"), {"format": format})
        return (yield from self._session.send(call)).content

    @driven
    def import_model(
        self, /, name: str, exported: bytes | str | os.PathLike[str], **options: Option
    ) -> Flow[Description]:
        """Register an exported file, or its path, as the model's next version."""
        content = exported if isinstance(exported, bytes) else Path(exported).read_bytes()
        return self._make(name, "import", Body(_BINARY, content), options, None)

    @driven
    def from_sklearn(self, /, name: str, pipeline: Any, **options: Option) -> Flow[Description]:
        """Register a fitted PCA, alone or behind scalers. `calibrate` then gives it limits."""
        from pcaserve.client.sklearn import fitted_arrays

        return self._make(name, "import", _json_body(fitted_arrays(pipeline)), options, None)

    def _make(
        self, ref: str, how: str, body: Body, options: dict[str, Option], progress: Progress | None
    ) -> Flow[Description]:
        path = route("models", ref, how)
        return Description((yield from jobs.run(self._session, path, body, options, progress)))

    def _reply(self, kind: type[_Reply], call: Call) -> Flow[_Reply]:
        return kind((yield from self._session.json(call)))

    def _all(self, kind: type[_Reply], path: str) -> Flow[list[_Reply]]:
        items: list[_Reply] = []
        query = ""
        while True:
            page = yield from self._session.json(Call("GET", f"{path}?{query}".rstrip("?")))
            items += map(kind, page["items"])
            if not page["next"]:
                return items
            query = page["next"].partition("?")[2]

    def _delete(self, path: str) -> Flow[None]:
        yield from self._session.send(Call("DELETE", path, repeatable=False))


class Client(_Calls[Blocking]):
    """Calls the service and waits for its answer. Threads may share one."""

    _driver_type = Blocking

    def close(self) -> None:
        self._driver.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class AsyncClient(_Calls[Awaiting]):
    """The same calls as `Client`, to be awaited under asyncio."""

    _driver_type = Awaiting

    async def aclose(self) -> None:
        await self._driver.http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()


def _json_body(document: object) -> Body:
    return Body(JSON, json.dumps(document, default=lambda array: array.tolist()).encode())

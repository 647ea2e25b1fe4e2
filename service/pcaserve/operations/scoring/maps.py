"""A map of the posted rows: their leading scores first, then a layout. Both run in a worker."""

from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import numpy as np

from pcaserve.errors import MissingExtra, TooLarge
from pcaserve.formats.media import JSON
from pcaserve.formats.replies import Part, write_reply
from pcaserve.operations import compatibility
from pcaserve.operations.options import MAX_MAP_SCORES, MapOptions
from pcaserve.operations.references import Reference
from pcaserve.operations.registry.served import Served
from pcaserve.operations.runtime.jobs import RunningJob
from pcaserve.operations.runtime.uploads import Incoming, Upload
from pcaserve.operations.runtime.workers import ignore_progress
from pcaserve.operations.scoring import tasks
from pcaserve.operations.service import Service
from pcaserve.pca.rows import Progress
from pcaserve.store.records import JobRecord

MAX_ROWS = 100_000
# More rows can take longer than the minute after which proxies commonly give up.
MAX_WAITED_ROWS = 5000
_LIBRARIES = {"tsne": "openTSNE", "umap": "umap"}


async def draw_map(
    service: Service,
    reference: Reference,
    options: MapOptions,
    incoming: Incoming,
    reply_type: str,
    as_job: bool,
) -> tuple[Served, bytes | JobRecord]:
    """The reply or, if a job is asked for or the rows are many, the job that will give it."""
    compatibility.check_map(options)
    if not find_spec(_LIBRARIES[options.method]):
        raise MissingExtra("A map", "maps")
    served, pool = await service.catalog.open(reference), service.trainer.pool
    parts: list[Part] = []

    async def lay_out(reply_type: str, progress: Progress) -> bytes:
        scores = parts or await pool.run(read, progress)
        return await pool.run(
            partial(_reply, served.identity, options, scores, reply_type), progress
        )

    async def work(job: RunningJob) -> bytes:
        return await lay_out(JSON, job.progress)

    async with AsyncExitStack() as resources:
        upload = await service.trainer.receive(incoming, resources)
        read = partial(_leading_scores, served, options, upload)
        if not as_job:
            parts = await pool.run(read)
            if sum(len(part.fields["scores"]) for part in parts) <= MAX_WAITED_ROWS:
                return served, await lay_out(reply_type, ignore_progress)
        return served, await service.jobs.start(reference.model, work, resources)


def _leading_scores(
    served: Served, options: MapOptions, upload: Upload, _progress: Progress
) -> list[Part]:
    # ZCA turns the whitened scores onto all the columns, which changes no distance.
    projection = served.model.projection
    if projection.whiten == "zca":
        model = replace(served.model, projection=replace(projection, whiten=True))  # type: ignore[arg-type]
        served = replace(served, model=model)
    count = options.n_components or min(served.facts.n_components, MAX_MAP_SCORES)
    task, totals = tasks.Task("project", JSON, n_components=count), tasks.Answer({})
    room = tasks.Room(upload.limits, scratch=upload.scratch)
    batch = tasks.read_rows(served, upload.body, room)
    parts = []
    for part in tasks.results(served, task, batch, batch.state, room, totals):
        if totals.rows > MAX_ROWS:
            raise TooLarge("too_many_rows", f"A map takes up to {MAX_ROWS:,} rows. Send a sample.")
        parts.append(part)
    return parts


def _reply(
    identity: dict[str, object],
    options: MapOptions,
    parts: list[Part],
    reply_type: str,
    progress: Progress,
) -> bytes:
    from pcaserve.pca import maps

    scores = [part.fields["scores"] for part in parts]
    points = np.concatenate(scores)
    if options.method == "tsne":
        places = maps.tsne(points, options.perplexity, options.seed, progress)
    else:
        places = maps.umap(points, options.n_neighbors, options.min_dist, options.seed)
    pieces = np.split(places, np.cumsum([len(each) for each in scores[:-1]], dtype=np.int64))
    placed = [
        Part({"coordinates": piece}, part.labels) for piece, part in zip(pieces, parts, strict=True)
    ]
    reply = write_reply(
        reply_type, placed, (identity | {"method": options.method}).copy, ("x", "y")
    )
    assert isinstance(reply, bytes)
    return reply

"""A fit on a Dask cluster, whose result is imported into the service."""

from typing import Any

from pcaserve.cli.inputs import content_type
from pcaserve.cli.output.terminal import progress_bar
from pcaserve.cli.server import load_settings
from pcaserve.client import Client, Description
from pcaserve.formats.body import Body, Limits
from pcaserve.operations.options import FitOptions, parse_options
from pcaserve.operations.portable import archive
from pcaserve.operations.training import cluster
from pcaserve.operations.training.cluster_parts import find_parts


def fit_on_cluster(
    client: Client,
    name: str,
    patterns: list[str],
    input_type: str | None,
    scheduler: str,
    given: dict[str, Any],
) -> Description:
    options, limits = parse_options(FitOptions, given), Limits.of(load_settings())
    # A wrong name, address or key should show before the long part, not after it.
    client.dry_run(name, [[0.0], [1.0]])
    parts = [
        Body(path, content_type(path.name.removesuffix(".gz"), input_type) or "")
        for path in find_parts(patterns)
    ]
    with progress_bar("Connecting", "Fitting") as progress:
        contents = cluster.fit(scheduler, parts, options, limits, progress)
    notes = {"description": options.description, "tag": options.tag}
    return client.import_model(name, archive.pack(contents), **notes)

"""False alarms and detection through the HTTP API, at a nominal 1%, beside three libraries."""

from benchmarks.harness import servers
from benchmarks.harness.environments import NotInstalled, python_of
from benchmarks.sections.detection import independent, real_plants, tennessee
from benchmarks.sections.detection.judges import Judges


def measure(run):
    yield (
        "scikit-learn flags errors above the 99th percentile of the training errors, pyod runs "
        "with a contamination of 1%, and process-improve with its own 99% limits. Their gaps are "
        "filled with the column's mean, and their constant columns dropped."
    )
    try:
        with_peers = bool(python_of("analysis"))
    except NotInstalled as reason:
        with_peers = False
        yield f"The other libraries are left out. {reason}"
    with servers.pcaserve(run.folder) as server:
        judges = Judges(server, run.folder, with_peers)
        if run.data:
            yield from tennessee.measure(run, judges)
            yield from real_plants.measure(run, judges)
        else:
            yield "Tennessee Eastman, SKAB and Petrobras are left out: they need `--data FOLDER`."
        yield from independent.measure(run, judges)

"""Files of 2 GB: peak memory, growth in time, and what other requests feel meanwhile."""

import re
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from benchmarks.harness import load, servers
from benchmarks.harness.contenders import OURS
from benchmarks.harness.data import COLUMNS, CSV, JSON, NPY, PARQUET, Plant, as_table, encode
from benchmarks.harness.machine import ALL_CORES
from benchmarks.harness.report import Table, Target
from benchmarks.harness.run import timed

_TENTH_ROWS = 500_000
_READ_BYTES = 1 << 20


def measure(run):
    plant, lines = Plant(COLUMNS, run.seed), []
    rows, path = plant.rows(run.rows(_TENTH_ROWS)), run.folder / "upload"
    for kind, media_type, write in (
        ("Parquet", PARQUET, partial(_write_parquet, as_table(rows))),
        ("CSV", CSV, partial(_write_csv, encode(rows.round(4), CSV))),
    ):
        for copies in (1, 10):
            write(path, copies)
            lines.append([kind, *_fit_alone(run, plant, path, media_type)])
        (*_, tenth, _), (*_, whole, peak) = lines[-2:]
        yield Target(
            f"{kind} of {lines[-1][2]:,.0f} MB, peak memory", peak, at_most=600, unit=" MB"
        )
        yield Target(f"{kind}, time for ten times the rows", whole / tenth, at_most=11)
    yield from _scoring_meanwhile(run, plant, path)

    path.write_bytes(encode(Plant(run.rows(50_000), run.seed).rows(200), NPY))
    lines.append(["npy", *_fit_alone(run, plant, path, NPY)])
    yield Table(
        "Default options, all cores, one run each on a new server, upload included. The large "
        "files repeat the small ones ten times, and Parquet has pyarrow's default row groups. "
        "Memory is the sum of every process's own peak, so it errs on the high side.",
        ["Format", "Shape", "MB", "Time, s", "Peak memory, MB"],
        lines,
    )


def _write_parquet(table, path, copies):
    pa.parquet.write_table(pa.concat_tables([table] * copies), path)


def _write_csv(text, path, copies):
    header, newline, lines = text.partition(b"\n")
    with path.open("wb") as file:
        file.writelines([header, newline, *[lines] * copies])


def _upload(server, path, media_type):
    with path.open("rb") as file:
        pieces = iter(partial(file.read, _READ_BYTES), b"")
        length = {"Content-Length": str(path.stat().st_size)}
        return server.fit_new(pieces, media_type, headers=length)


def _fit_alone(run, plant, path, media_type):
    """Shape, megabytes, seconds and peak megabytes."""
    with servers.pcaserve(run.folder, ALL_CORES) as server, ThreadPoolExecutor(1) as thread:
        # The start of the fitting process is not to flatter the growth in time.
        server.fit_new(encode(plant.rows(500), media_type), media_type)
        fitting, peak = thread.submit(timed, partial(_upload, server, path, media_type)), 0
        while True:
            finished = wait([fitting], timeout=0.1).done
            peak = max(peak, sum(map(_peak_bytes, server.processes())))
            if finished:
                break
    took, made = fitting.result()
    shape = f"{made['n_samples']:,} × {made['n_features']:,}"
    return shape, path.stat().st_size / 1e6, took, peak / 1e6


def _peak_bytes(process):
    with suppress(OSError):
        if found := re.search(
            r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text()
        ):
            return int(found[1]) * 1024
    return 0


def _scoring_meanwhile(run, plant, path):
    request, lines = OURS.request(plant.rows(1), JSON), []
    with servers.pcaserve(run.folder, ALL_CORES) as server:
        server.fit("plant", plant.rows(5000))
        OURS.score(server, plant.rows(1), JSON)
        for connections in (1, 16):
            score = partial(load.over_http, server, *request, connections)
            idle, busy = score(), score(during=partial(_upload, server, path, CSV))
            lines.append([connections, idle.p99 * 1e3, busy.p99 * 1e3, idle.rate, busy.rate])
            name = f"One row's p99 during a fit against idle, {connections} at a time"
            yield Target(name, busy.p99 / idle.p99, at_most=10)
    yield Table(
        "Single rows while the large CSV is uploaded and fitted. Load and upload share the cores.",
        ["Connections", "Idle p99, ms", "p99 in the fit, ms", "Idle requests/s", "In the fit"],
        lines,
    )
